import { ignoreCodes } from "@longshore/core/internal";
import { operatorFor } from "@longshore/operator";
import { sharedCluster } from "@longshore/testing";
import { afterAll, describe, expect, test } from "vitest";
import { z } from "zod";
import { skippingClock } from "../../test/clock.js";
import { pages, shopKind } from "../../test/shop.js";
import { eventually, installShops } from "../../test/site.ts";

const shops = await installShops(sharedCluster());
const { admin, group } = shops;
afterAll(shops.close);

const spec = { pages: { home: "Hello" } };

// The garbage collector finds a new CRD only within 30 seconds, so these use a built-in kind where they need it.
describe.concurrent("a deletion with --cascade=orphan", () => {
  const account = { apiVersion: "v1", kind: "ServiceAccount" };

  test.for([
    ["Orphan", "Hello"],
    ["Foreground", undefined],
    ["Background", undefined],
  ])("is told from others when the operator was down: %s leaves %s", async ([propagation, left], context) => {
    const site = await shops.site(context, { labels: { shop: "yes" } });
    const { namespace } = site;
    const builder = operatorFor(admin)
      .for(account)
      .withPlugins(pages(admin))
      .withProgram(({ site: { page } }) =>
        page("home", { name: "home", namespace, labels: {}, text: "Hello" }),
      );
    const first = site.start(builder);
    await admin.create({ ...account, metadata: { name: "books", namespace, labels: { shop: "yes" } } });
    await first.next("reconciled");
    await first.stop();

    const ref = { ...account, namespace, name: "books" };
    await admin.delete(ref, { propagation });
    await eventually(async () => (await admin.get(ref)).metadata.finalizers.length === 1);
    site.start(builder);
    await eventually(async () => !(await admin.get(ref)));
    expect(await site.page("home")).toBe(left);
  });

  test("leaves the resources, which a new object of that name takes over", async (context) => {
    const site = await shops.site(context);
    const operator = site.start();
    await site.put("books", spec);
    await site.when("books");
    await admin.delete(site.ref("books"), { propagation: "Orphan" });
    await operator.next("orphaned");
    await admin.patch(site.ref("books"), { metadata: { finalizers: null } }).catch(() => undefined);
    expect(await site.page("books-home")).toBe("Hello");

    await site.put("books", {});
    await site.when("books");
    expect(await site.page("books-home")).toBeUndefined();
  });

  test("of a custom resource is noticed after its `orphan` finalizer has gone", async (context) => {
    const site = await shops.site(context);
    const operator = site.shops().withOptions(site.options).build();
    const object = await site.put("books", spec);
    await operator.reconcile(object);
    await admin.delete(site.ref("books"), { propagation: "Orphan" });
    // As the garbage collector does.
    await admin.patch(site.ref("books"), { metadata: { finalizers: [`longshore.dev/shop.${group}`] } });
    expect(await operator.reconcile(object)).toEqual({ outcome: "ignored" });
    expect([await site.get("books"), await site.page("books-home")]).toEqual([undefined, "Hello"]);
  });
});

describe.concurrent("an object that moves between shards", () => {
  const inShard = (shard) => ({ labels: { "longshore.dev/shard": shard } });

  test.for(["patch", "replace"])(
    "by a %s keeps its state, and is never run by both",
    async (verb, context) => {
      // On this clock, the grace period of a cancelled write never runs out.
      const site = await shops.site(context, { resync: Infinity, clock: skippingClock() });
      const log = [];
      let finishWrite;
      // The old shard's write cannot be cancelled, and ends only when the test says so.
      const builder = (shard) =>
        site.shops(async (action, name) => {
          log.push(`${shard} ${action} ${name}`);
          if (shard === "a" && name === "books-slow") await new Promise((resolve) => (finishWrite = resolve));
          log.push(`${shard} done`);
        });
      await site.put("books", spec, inShard("a"));
      const [a, b] = ["a", "b"].map((shard) => site.start(builder(shard), { shard }));
      await Promise.all([a.next("reconciled"), b.next("started")]);
      await site.put("books", { pages: { ...spec.pages, slow: "Slow" } }, inShard("a"));
      await eventually(() => finishWrite);

      const { apiVersion, kind, name, namespace } = site.ref("books");
      if (verb === "patch") await admin.patch(site.ref("books"), { metadata: inShard("b") });
      else {
        await eventually(async () => {
          const { metadata, spec } = await site.get("books");
          const { resourceVersion } = metadata;
          const moved = { name, namespace, resourceVersion, ...inShard("b") };
          // The run may write its progress to the status in between.
          return admin
            .replace({ apiVersion, kind, metadata: moved, spec })
            .catch(ignoreCodes("KUBE_CONFLICT"));
        });
      }
      // By the time that the new shard has run a later object, it has seen this one.
      await site.put("later", {}, inShard("b"));
      await b.next("reconciled", 1, "later");
      expect(b.events.filter(({ subject }) => subject.endsWith("/books"))).toEqual([]);

      finishWrite();
      await b.next("reconciled", 1, "books");
      await site.remove("books");
      expect(a.all("cancelled")).toHaveLength(1);
      expect(log.filter((line) => line.endsWith("books-home"))).toEqual([
        "a apply books-home",
        "b delete books-home",
      ]);
      expect(log.map((line) => line[0]).join("")).toMatch(/^a+b+$/);
    },
  );

  test("is taken from a shard that was killed", async (context) => {
    const site = await shops.site(context);
    const old = site.spawn({ shard: "a" });
    await site.put("books", spec, inShard("a"));
    await site.when("books");
    old.child.kill("SIGKILL");
    await old.ended;

    const next = site.start(site.shops(), { shard: "b" });
    await admin.patch(site.ref("books"), { metadata: inShard("b") });
    expect((await next.next("reconciled")).changes).toEqual([]);
  });

  test("to no shard at all is still destroyed when it is deleted", async (context) => {
    const site = await shops.site(context);
    site.start(site.shops(), { shard: "a" });
    await site.put("books", spec, inShard("a"));
    await site.when("books");
    await admin.patch(site.ref("books"), { metadata: inShard("none") });
    await eventually(
      async () =>
        (await site.get("books")).metadata.labels[`operator.longshore.dev/shop.${group}`] === "true",
    );
    await site.remove("books");
    expect(await site.leftovers()).toEqual([]);
  });
});

test.concurrent("an object with no spec gets the default of the whole schema", async (context) => {
  const site = await shops.site(context);
  const schema = z.object({ city: z.string() }).default({ city: "Bremen" });
  const operator = operatorFor(site.cluster)
    .for({ ...shopKind(group), schema })
    .withProgram((_scope, { spec }) => spec)
    .withOptions(site.options)
    .build();
  expect((await operator.reconcile(await site.put("books"))).outputs).toEqual({ city: "Bremen" });
  expect(operator.crd().spec.versions[0].schema.openAPIV3Schema.required).toBeUndefined();
});

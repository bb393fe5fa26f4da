import { reveal, secret } from "@longshore/core";
import { operatorFor } from "@longshore/operator";
import { sharedCluster } from "@longshore/testing";
import { afterAll, describe, expect, test } from "vitest";
import { pageRules, pages, shopKind } from "../../test/shop.js";
import { condition, eventually, installShops } from "../../test/site.ts";

const shops = await installShops(sharedCluster());
const { admin, group } = shops;
afterAll(shops.close);

const CONFIG_MAP = { apiVersion: "v1", kind: "ConfigMap" };
const deface = (site, name) =>
  admin.patch({ ...CONFIG_MAP, namespace: site.namespace, name }, { data: { text: "Defaced" } });
const repaired = (site, name) => eventually(async () => (await site.page(name)) === "Hello");

describe.concurrent("drift", () => {
  test("is repaired on a schedule, and at rest nothing is written", async (context) => {
    const site = await shops.site(context, { resync: 50 });
    const writes = [];
    const spied = { ...site.cluster };
    for (const verb of ["create", "replace", "apply", "patch", "delete"]) {
      spied[verb] = (object, ...rest) => (writes.push(object.kind), site.cluster[verb](object, ...rest));
    }
    const program = ({ site: { page } }) =>
      page("home", { name: "home", namespace: site.namespace, labels: {}, text: "Hello", note: secret("a") });
    const operator = site.start(
      operatorFor(spied).for(shopKind(group)).withPlugins(pages(spied)).withProgram(program),
    );
    await site.put("books", {});
    await operator.next("reconciled");
    expect(writes).toContain("ConfigMap");

    writes.length = 0;
    await operator.next("reconciled", operator.all("reconciled").length + 5);
    expect(writes.filter((kind) => kind !== "Lease")).toEqual([]);
    await deface(site, "home");
    await repaired(site, "home");
  });

  test("is repaired at once when a watched child is edited or deleted", async (context) => {
    const site = await shops.site(context, { resync: Infinity });
    site.start(site.shops().watches(CONFIG_MAP));
    await site.put("books", { pages: { home: "Hello" } });
    await site.when("books");

    await deface(site, "books-home");
    await repaired(site, "books-home");
    await admin.delete({ ...CONFIG_MAP, namespace: site.namespace, name: "books-home" });
    await repaired(site, "books-home");
  });

  test("`owners` maps any object to those that it concerns", async (context) => {
    const site = await shops.site(context, { resync: Infinity });
    const owners = ({ metadata: { name } }) => (name === "gate" ? [{ name: "books" }] : []);
    const operator = site.start(site.shops().watches({ ...CONFIG_MAP, owners }));
    await site.put("books", {});
    await operator.next("reconciled");
    await site.open("gate");
    expect(await operator.next("reconciled", 2)).toMatchObject({ changes: [] });
  });

  test.for(["`owners`", "its label"])(
    "a child that %s gives to another object runs the former owner too",
    async (by, context) => {
      const site = await shops.site(context, { resync: Infinity });
      const label = "longshore.dev/child-of";
      const owners = ({ metadata: { labels } }) => (labels?.for ? [{ name: labels.for }] : []);
      const operator = site.start(
        site.shops().watches({ ...CONFIG_MAP, ...(by === "`owners`" && { owners }) }),
      );
      const ran = (name, count) => operator.next("reconciled", count, name);
      const [a, b] = await Promise.all(["a", "b"].map((name) => site.put(name, {})));
      await Promise.all([ran("a", 1), ran("b", 1)]);
      const giveTo = ({ metadata: { name, uid, namespace } }, data = {}) =>
        admin.apply({
          ...CONFIG_MAP,
          metadata: { name: "gate", namespace, labels: { for: name, [label]: uid } },
          data,
        });
      await giveTo(a);
      // A new child with the label is taken for the run's own work, and only an edit of it starts a run.
      if (by === "its label") await giveTo(a, { edited: "yes" });
      await ran("a", 2);
      await giveTo(b);
      await Promise.all([ran("a", 3), ran("b", 2)]);
      await operator.stop();
      expect(operator.all("reconciled")).toHaveLength(5);
    },
  );

  test("a program can ask for an earlier run", async (context) => {
    const site = await shops.site(context, { resync: Infinity });
    const program = (_scope, _shop, { requeueAfter }) => ["1h", 10, "1m"].forEach(requeueAfter);
    const operator = site.start(operatorFor(site.cluster).for(shopKind(group)).withProgram(program));
    await site.put("books", {});
    expect(await operator.next("reconciled", 3)).toMatchObject({ changes: [] });
  });
});

describe.concurrent("annotations", () => {
  test("suspend an object, its deletion too, until they are removed", async (context) => {
    const site = await shops.site(context);
    const operator = site.start();
    await site.put("books", { pages: { home: "Hello" } });
    await site.when("books");
    await site.annotate("books", { "longshore.dev/suspend": "true" });
    await operator.next("suspended");
    await site.put("books", { pages: { home: "Changed" } });
    await operator.next("suspended", 2);

    const suspended = await site.get("books");
    expect(condition(suspended, "Reconciling")).toMatchObject({ status: "False", reason: "Suspended" });
    expect([suspended.status.observedGeneration, condition(suspended, "Ready").observedGeneration]).toEqual([
      1, 1,
    ]);
    await admin.delete(site.ref("books"));
    await operator.next("suspended", 3);
    expect(await site.page("books-home")).toBe("Hello");

    await site.annotate("books", { "longshore.dev/suspend": null });
    await operator.next("destroyed");
    expect(await site.leftovers()).toEqual([]);
  });

  test("ask for a run, and the status says when it is done", async (context) => {
    const site = await shops.site(context, { resync: Infinity });
    site.start();
    await site.put("books", { pages: { home: "Hello" } });
    await site.when("books");
    await deface(site, "books-home");
    await site.annotate("books", { "longshore.dev/reconcile": "now" });
    await eventually(async () => (await site.get("books")).status.lastHandledReconcile === "now");
    expect(await site.page("books-home")).toBe("Hello");
  });
});

describe.concurrent("another object's outputs", () => {
  const slow = { resync: Infinity, backoff: { initial: "1h", max: "1h" } };

  test("are waited for, come with their secrets, and start a run when they change", async (context) => {
    const site = await shops.site(context, slow);
    const program = async (_scope, { metadata, spec }, { outputsOf }) =>
      metadata.name === "bank"
        ? { pin: secret(spec.pages.pin) }
        : { length: reveal((await outputsOf({ name: "bank" })).pin).length };
    const operator = site.start(operatorFor(site.cluster).for(shopKind(group)).withProgram(program));
    await site.put("books", {});
    await operator.next("failed");
    expect(condition(await site.get("books"), "Ready")).toMatchObject({
      reason: "OperatorNoOutputs",
      message: expect.stringContaining(`Shop ${site.namespace}/bank`),
    });

    await site.put("bank", { pages: { pin: "1234" } });
    expect((await site.when("books")).status.outputs).toEqual({ length: 4 });
    await site.put("bank", { pages: { pin: "123456" } });
    await eventually(async () => (await site.get("books")).status.outputs.length === 6);
  });

  test("come from the status of another kind", async (context) => {
    const site = await shops.site(context, slow);
    const bank = { apiVersion: `${group}/v1`, kind: "Bank" };
    const banks = operatorFor(admin)
      .for(bank)
      .withProgram((_scope, { spec }) => spec)
      .withOptions({ installCrd: true });
    await site.start(banks).next("started");
    const program = (_scope, _shop, { outputsOf }) => outputsOf({ ...bank, name: "main" });
    site.start(operatorFor(admin).for(shopKind(group)).withProgram(program));
    await site.put("books", {});

    for (const rate of [1, 2]) {
      await admin.apply({ ...bank, metadata: { name: "main", namespace: site.namespace }, spec: { rate } });
      await eventually(async () => (await site.get("books")).status?.outputs?.rate === rate);
    }
    expect(condition(await site.get("books"), "Ready").status).toBe("True");
  });
});

describe.concurrent("what is served", () => {
  test("only objects in the selector and namespaces, but one that leaves is still cleaned up", async (context) => {
    const [site, elsewhere] = await Promise.all([
      shops.site(context, { labels: "tier in (gold)" }),
      shops.site(context),
    ]);
    const spec = { pages: { home: "Hello" } };
    await elsewhere.put("far", spec, { labels: { tier: "gold" } });
    await site.put("plain", spec);
    await site.put("books", spec, { labels: { tier: "gold" } });
    const operator = site.start();
    await site.when("books");
    expect(operator.all("reconciled", "books").length).toBeLessThan(2);

    await site.put("books", { pages: { home: "Changed" } }, { labels: { tier: "tin" } });
    const alone = site.shops().withOptions(site.options).build();
    for (const object of [await site.get("books"), await site.get("plain"), await elsewhere.get("far")]) {
      expect(await alone.reconcile(object)).toEqual({ outcome: "ignored" });
    }
    expect(await site.page("books-home")).toBe("Hello");
    await site.remove("books");
    expect([...(await site.leftovers()), ...(await elsewhere.leftovers())]).toEqual([]);
  });

  test("a built-in kind, which has no generation and whose status is not ours", async (context) => {
    const site = await shops.site(context, { labels: { mirror: "yes" } });
    const service = { apiVersion: "v1", kind: "Service" };
    const metadata = { name: "web", namespace: site.namespace, labels: { mirror: "yes" } };
    const program = ({ site: { page } }, { spec }) =>
      page("port", { name: "port", namespace: site.namespace, labels: {}, text: `${spec.ports[0].port}` });
    const operator = site.start(
      operatorFor(admin).for(service).withPlugins(pages(admin)).withProgram(program),
    );

    for (const port of [80, 81]) {
      await admin.apply({ ...service, metadata, spec: { clusterIP: "None", ports: [{ port }] } });
      await operator.next("reconciled", port - 79);
      expect(await site.page("port")).toBe(`${port}`);
    }
    const live = await admin.get({ ...service, ...metadata });
    expect([live.metadata.finalizers, live.status.conditions]).toEqual([
      ["longshore.dev/service"],
      undefined,
    ]);
    await admin.delete({ ...service, ...metadata });
    await operator.next("destroyed");
    expect(await site.leftovers()).toEqual([]);
  });

  test("a cluster-scoped kind, whose CRD it installs under only the generated rules", async (context) => {
    const site = await shops.site(context, { namespaces: undefined, name: `region.${group}` });
    const { namespace } = site;
    const kind = { apiVersion: `${group}/v1`, kind: "Region", namespaced: false };
    const regions = (cluster) =>
      operatorFor(cluster)
        .for(kind)
        .withPlugins(pages(cluster))
        .withProgram(({ site: { page } }, { metadata: { name } }) =>
          page("home", { name, namespace, labels: {}, text: "Hello" }),
        )
        .withOptions({ ...site.options, installCrd: true });
    for (const object of regions(admin).build().rbac({ serviceAccount: "regions" }))
      await admin.apply(object);
    const clusterRules = [{ nonResourceURLs: ["/logs"], verbs: ["get"] }];
    const cluster = await site.connectAs("regions", { rules: pageRules, clusterRules });
    const operator = site.start(regions(cluster));
    await operator.next("started");

    await eventually(() =>
      admin.create({ apiVersion: kind.apiVersion, kind: "Region", metadata: { name: "north" } }),
    );
    await operator.next("reconciled");
    expect(condition(await admin.get({ ...kind, name: "north" }), "Ready").status).toBe("True");
    await admin.delete({ ...kind, name: "north" });
    await operator.next("destroyed");
    expect([await site.leftovers(), operator.all("warning")]).toEqual([[], []]);
  });

  test("a kind that the cluster lacks, or may not be listed, ends the run with the cause", async (context) => {
    const site = await shops.site(context);
    const serve = (kind, name) =>
      site.start(
        operatorFor(site.cluster)
          .for(kind)
          .withProgram(() => {}),
        { name },
      ).ended;
    await expect(serve({ apiVersion: `${group}/v1`, kind: "Shoop" }, "a")).rejects.toThrow(
      /does not serve Shoop .* set `installCrd`/,
    );
    await expect(serve({ apiVersion: "v1", kind: "Pod" }, "b")).rejects.toMatchObject({
      code: "KUBE_FORBIDDEN",
    });
  });
});

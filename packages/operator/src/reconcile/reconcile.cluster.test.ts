import { definePlugin, defineResource, secret } from "@longshore/core";
import { operatorFor } from "@longshore/operator";
import { assess } from "@longshore/readiness";
import { sharedCluster } from "@longshore/testing";
import { randomBytes } from "node:crypto";
import { gunzipSync } from "node:zlib";
import { afterAll, describe, expect, test, vi } from "vitest";
import { skippingClock } from "../../test/clock.js";
import { pages, shopKind } from "../../test/shop.js";
import { condition, eventually, installShops } from "../../test/site.ts";

const testCluster = sharedCluster();
const shops = await installShops(testCluster);
const { admin, group } = shops;
afterAll(shops.close);

const withProgram = (site, program) =>
  operatorFor(site.cluster).for(shopKind(group)).withPlugins(pages(site.cluster)).withProgram(program);
const secretsIn = (site) => admin.list({ apiVersion: "v1", kind: "Secret", namespace: site.namespace });
const leasesIn = (site) =>
  admin.list({ apiVersion: "coordination.k8s.io/v1", kind: "Lease", namespace: site.namespace });
const eventsIn = (site) => admin.list({ apiVersion: "v1", kind: "Event", namespace: site.namespace });

describe.concurrent("an object's life", () => {
  test("creates, updates, prunes and destroys, and runs the program once for each change", async (context) => {
    const site = await shops.site(context);
    const operator = site.start();

    await site.put("books", { pages: { home: "Hello", about: "Us" } });
    await operator.next("reconciled");
    const ready = await site.when("books");
    expect(ready.metadata.finalizers).toEqual([`longshore.dev/shop.${group}`]);
    expect(ready.status).toMatchObject({
      observedGeneration: 1,
      outputs: { pages: ["about", "home"] },
      conditions: [
        { type: "Ready", status: "True", reason: "Reconciled" },
        { type: "Reconciling", status: "False" },
        { type: "Stalled", status: "False" },
      ],
    });
    expect(assess(ready).status).toBe("ready");
    await testCluster.kubectl([
      "wait",
      "-n",
      site.namespace,
      `shops.${group}/books`,
      "--for=condition=Ready",
      "--timeout=90s",
    ]);
    expect(await testCluster.kubectl(["get", "-n", site.namespace, `shops.${group}`])).toMatch(
      /NAME +READY +STATUS +AGE\nbooks +True +Reconciled/,
    );

    await site.put("books", { pages: { home: "Welcome" } });
    await site.when("books");
    expect([await site.page("books-home"), await site.page("books-about")]).toEqual(["Welcome", undefined]);
    await operator.next("reconciled", 2);

    await site.remove("books");
    expect(await site.leftovers()).toEqual([]);
    await operator.next("destroyed");
    // Neither the finalizer nor the status writes caused a run.
    expect(operator.all("reconciled")).toHaveLength(2);
    expect((await eventsIn(site)).map(({ message }) => message).sort()).toEqual([
      "Destroyed with 1 change: delete site.page:home",
      "Reconciled with 2 changes: create site.page:about, create site.page:home",
      "Reconciled with 2 changes: update site.page:home, delete site.page:about",
    ]);
  });

  test("has the finalizer before the first side effect, and until the last", async (context) => {
    const site = await shops.site(context, { finalizer: "example.com/shop" });
    const seen = [];
    let locked = true;
    site.start(
      site.shops(async (action) => {
        seen.push([action, (await site.get("books")).metadata.finalizers]);
        if (action === "delete" && locked) throw new Error("The door is locked.");
      }),
    );
    await site.put("books", { pages: { home: "Hello" } }, { finalizers: ["example.org/other"] });
    await site.when("books");
    expect(seen).toEqual([["apply", ["example.org/other", "example.com/shop"]]]);

    await admin.delete(site.ref("books"));
    await eventually(async () =>
      condition(await site.get("books"), "Ready").message.includes("The door is locked."),
    );
    expect((await site.get("books")).metadata.finalizers).toContain("example.com/shop");

    locked = false;
    await eventually(async () => (await site.get("books")).metadata.finalizers.length === 1);
    expect((await site.get("books")).metadata.finalizers).toEqual(["example.org/other"]);
    expect(await site.leftovers()).toEqual([]);
    await admin.patch(site.ref("books"), { metadata: { finalizers: null } });
  });

  test("gets its finalizer back after a `kubectl replace` that changes nothing else", async (context) => {
    const site = await shops.site(context, { resync: Infinity });
    const operator = site.start();
    await site.put("books", { pages: { home: "Hello" } });
    await operator.next("reconciled");
    await admin.patch(site.ref("books"), { metadata: { finalizers: null } });
    await eventually(async () => (await site.get("books")).metadata.finalizers);
    await site.remove("books");
    expect(await site.leftovers()).toEqual([]);
  });

  test("state outlives a foreground deletion made while the operator is down", async (context) => {
    const site = await shops.site(context);
    const first = site.start();
    await site.put("books", { pages: { home: "Hello" } });
    await site.when("books");
    await first.stop();

    await admin.delete(site.ref("books"), { propagation: "Foreground" });
    expect((await secretsIn(site)).map(({ metadata }) => metadata.ownerReferences)).toEqual([undefined]);
    site.start();
    await eventually(
      async () => !(await site.get("books"))?.metadata.finalizers.includes(`longshore.dev/shop.${group}`),
    );
    expect(await site.leftovers()).toEqual([]);
  });

  test("an object restored under a new UID finds its state", async (context) => {
    const site = await shops.site(context);
    const first = site.start();
    await site.put("books", { pages: { home: "Hello", about: "Us" } });
    await site.when("books");
    await first.stop();
    await admin.patch(site.ref("books"), { metadata: { finalizers: null } });
    await site.remove("books");

    await site.put("books", { pages: { home: "Hello" } });
    site.start();
    await site.when("books");
    expect(await site.page("books-about")).toBeUndefined();
  });

  test("state may be larger than one Secret", async (context) => {
    const site = await shops.site(context);
    const note = randomBytes(1_500_000).toString("base64");
    const operator = site.start(
      withProgram(site, ({ site: { page } }) =>
        page("big", { name: "big", namespace: site.namespace, labels: {}, text: "a", note }),
      ),
    );
    await site.put("books", {});
    await site.when("books");
    expect((await secretsIn(site)).length).toBeGreaterThan(2);

    await site.annotate("books", { "longshore.dev/reconcile": "1" });
    expect((await operator.next("reconciled", 2)).changes).toEqual([]);
    await site.remove("books");
    expect(await site.leftovers()).toEqual([]);
  });

  test("secrets are encrypted in state, and absent from status and events", async (context) => {
    const site = await shops.site(context);
    const program = async ({ site: { page } }, shop) => {
      await page("home", {
        name: "home",
        namespace: site.namespace,
        labels: {},
        text: "a",
        note: secret("hunter2"),
      });
      if (shop.spec.fail) throw new Error("The password hunter2 was refused.");
      return { user: "admin", password: secret("hunter2"), url: "db://admin:hunter2@db", none: null };
    };
    const first = site.start(withProgram(site, program));
    await site.put("books", {});
    expect((await site.when("books")).status.outputs).toEqual({ user: "admin" });
    await site.put("books", { fail: "always" });
    await first.next("failed");
    await first.stop();

    const [key, state] = await secretsIn(site);
    const stored = gunzipSync(Buffer.from(state.data.content, "base64")).toString();
    expect(stored).toContain("aes256gcm");
    const shown = JSON.stringify([stored, first.events, await site.get("books"), await eventsIn(site)]);
    expect(shown).toContain("The password [secret] was refused.");
    expect(shown).not.toMatch(/hunter2|aHVudGVyM/);

    await admin.delete({ ...key, ...key.metadata });
    const second = site.start(withProgram(site, program));
    expect((await second.next("failed")).error).toMatchObject({ code: "STATE_WRONG_KEY" });
  });
});

describe.concurrent("failures", () => {
  test("reach the status and Events, are retried, and hold up no other object", async (context) => {
    const site = await shops.site(context, { concurrency: 1 });
    const operator = site.start();
    await site.put("bad", { fail: "always" });
    await site.put("good", { pages: { home: "Hello" } });
    await site.when("good");
    await operator.next("failed", 3);

    const bad = await site.get("bad");
    expect(condition(bad, "Ready")).toMatchObject({
      status: "False",
      reason: "Failed",
      message: expect.stringContaining("The shelves are empty."),
    });
    expect(condition(bad, "Reconciling").status).toBe("True");
    expect(["pending", "stuck"]).toContain(assess(bad).status);
    const warnings = (await eventsIn(site)).filter(({ type }) => type === "Warning");
    expect(warnings).toHaveLength(1);
    expect(warnings[0].count).toBeGreaterThanOrEqual(3);
  });

  test.for([
    [{ fail: "terminal" }, "No such shop can be built."],
    [{ replicas: 13 }, "replicas: must not be 13"],
  ])("%j stalls until the spec changes", async ([spec, cause], context) => {
    const site = await shops.site(context, { backoff: { initial: 1, max: 1 }, resync: 50 });
    const operator = site.start();
    await site.put("books", spec);
    const stalled = await site.when("books", "Stalled");
    expect(condition(stalled, "Stalled").message).toContain(cause);
    expect(assess(stalled).status).toBe("failed");

    await site.put("clock", {});
    await Promise.all([operator.next("failed"), operator.next("reconciled", 5, "clock")]);
    expect(operator.all("failed")).toMatchObject([{ terminal: true }]);
    await site.put("books", { replicas: 2 });
    expect(condition(await site.when("books"), "Stalled").status).toBe("False");
  });

  test("a run that outlasts the timeout fails, even if the program ignores its signal", async (context) => {
    const clock = skippingClock();
    const site = await shops.site(context, { clock, timeout: "1m" });
    const program = vi.fn(() => new Promise(() => {}));
    const operator = site.start(withProgram(site, program), { shutdownGrace: 0 });
    await site.put("books", {});
    await eventually(() => program.mock.calls.length > 0);
    await clock.skip("1m");
    await operator.next("failed");
    expect(condition(await site.get("books"), "Ready")).toMatchObject({ status: "False", reason: "Timeout" });
  });

  test("a new generation, and then a deletion, cancel the run in flight", async (context) => {
    const site = await shops.site(context);
    const operator = site.start();
    await site.put("books", { pages: { home: "Broken" }, waitFor: "gate" });
    expect(assess(await site.when("books", "Reconciling")).status).toBe("pending");

    await site.put("books", { pages: { home: "Fixed" } });
    await Promise.all([site.when("books"), operator.next("reconciled")]);
    await site.put("books", { pages: { home: "Broken again" }, waitFor: "gate" });
    await eventually(async () => (await site.page("books-home")) === "Broken again");
    await site.remove("books");

    expect(await site.leftovers()).toEqual([]);
    expect([operator.all("cancelled").length, operator.all("failed").length]).toEqual([2, 0]);
  });
});

describe.concurrent("status", () => {
  test("a callback shapes it, and other writers' conditions stay", async (context) => {
    const site = await shops.site(context);
    const operator = site.start(
      site.shops().withStatus((status, run) => ({
        ...status,
        outputs: undefined,
        ...(run.phase === "succeeded" &&
          run.outputs.pages.length > 0 && { pageCount: run.outputs.pages.length }),
      })),
    );
    await site.put("books", { pages: { home: "Hello" } });
    const { status } = await site.when("books");
    expect([status.pageCount, status.outputs]).toEqual([1, undefined]);

    const audited = { conditions: [{ type: "Audited", status: "True" }] };
    const { apiVersion, kind, ...metadata } = site.ref("books");
    await admin.apply(
      { apiVersion, kind, metadata, status: audited },
      { subresource: "status", fieldManager: "auditor" },
    );
    await site.put("books", {});
    const after = await site.when("books");
    expect(after.status.pageCount).toBeUndefined();
    expect(condition(after, "Audited").status).toBe("True");
    expect(condition(after, "Stalled").lastTransitionTime).toBe(
      condition({ status }, "Stalled").lastTransitionTime,
    );
    expect(operator.all("failed")).toEqual([]);
  });

  test("follows outputs of any shape, and is written once for each", async (context) => {
    const site = await shops.site(context);
    const object = await site.put("books", {});
    const apply = vi.fn(site.cluster.apply);
    const cases = [
      [{ db: { size: 2n ** 64n, ratio: Number.NaN } }, { db: { size: "18446744073709551616" } }],
      [{ db: { password: secret("hunter2") } }, { db: {} }],
      [{}, {}],
      [{ a: 1 }, { a: 1 }],
      [{ b: {} }, { b: {} }],
      [["a"], ["a"]],
      [{ at: new Date(0) }, { at: "1970-01-01T00:00:00.000Z" }],
      [{}, {}],
      ["text", "text"],
      [undefined, undefined],
    ];
    for (const [outputs, shown] of cases) {
      const builder = operatorFor({ ...site.cluster, apply })
        .for(shopKind(group))
        .withProgram(() => outputs);
      const operator = builder.withOptions(site.options).build();
      await operator.reconcile(object);
      expect((await site.get("books")).status.outputs).toEqual(shown);
      apply.mockClear();
      await operator.reconcile(object);
      expect(apply).not.toHaveBeenCalled();
    }
  });

  test("is not undone by what a resource emits after its run", async (context) => {
    const site = await shops.site(context);
    let emitLater;
    const create = async (_input, { emit }) => void (emitLater = emit);
    const thing = defineResource({ check: (input) => input, create, delete: async () => {} });
    const phases = [];
    const operator = operatorFor(site.cluster)
      .for(shopKind(group))
      .withPlugins(definePlugin({ name: "late", resources: { thing } }))
      .withProgram(({ late }) => late.thing("one", {}))
      .withStatus((status, { phase }) => (phases.push(phase), status))
      .withOptions(site.options)
      .build();
    await operator.reconcile(await site.put("books", {}));

    emitLater({ type: "late.warning", level: "warning", subject: "one", message: "Still here." });
    expect(condition(await site.get("books"), "Ready").status).toBe("True");
    expect(phases.at(-1)).toBe("succeeded");
  });

  test("a callback that throws fails the run with its message", async (context) => {
    const site = await shops.site(context);
    const operator = site.start(
      site
        .shops()
        .withStatus((status, run) => (run.phase === "succeeded" ? run.outputs.missing.field : status)),
    );
    await site.put("books", {});
    await operator.next("failed");
    expect(condition(await site.get("books"), "Ready").message).toContain("reading 'field'");
  });
});

describe.concurrent("reconcile(object)", () => {
  test("goes by the object as it is now, never by a stale copy", async (context) => {
    const site = await shops.site(context);
    const operator = site.shops().withOptions(site.options).build();
    const stale = await site.put("books", { pages: { home: "Old" } });
    await site.put("books", { pages: { home: "New" } });

    expect(await operator.reconcile(stale)).toMatchObject({
      outcome: "reconciled",
      outputs: { pages: ["home"] },
      requeueAfter: 600_000,
    });
    expect(await site.page("books-home")).toBe("New");
    await admin.delete(site.ref("books"));
    expect(await operator.reconcile(stale)).toMatchObject({
      outcome: "destroyed",
      changes: [{ action: "delete" }],
    });
    expect(await operator.reconcile(stale)).toEqual({ outcome: "ignored" });
    expect(await site.leftovers()).toEqual([]);
  });

  test("runs different objects at once, and refuses a second run of one", async (context) => {
    const site = await shops.site(context, { holder: "the first loop" });
    const operator = site.shops().withOptions(site.options).build();
    const objects = await Promise.all(
      ["a", "b"].map((name) => site.put(name, { pages: { home: name }, waitFor: "gate" })),
    );
    const runs = Promise.all(objects.map((object) => operator.reconcile(object)));
    await eventually(async () => (await site.page("a-home")) === "a" && (await site.page("b-home")) === "b");

    await expect(operator.reconcile(objects[0])).rejects.toMatchObject({
      code: "KUBE_LEASE_HELD",
      details: { holder: "the first loop" },
    });
    await site.open("gate");
    expect((await runs).map(({ outcome }) => outcome)).toEqual(["reconciled", "reconciled"]);
  });

  test("state that cannot be read is reported and kept, and nothing is left open", async (context) => {
    const site = await shops.site(context);
    const close = vi.fn(async () => {});
    const program = vi.fn(() => "open");
    const builder = operatorFor(site.cluster)
      .for(shopKind(group))
      .withPlugins(definePlugin({ name: "pool", close }));
    const operator = builder.withProgram(program).withOptions(site.options).build();
    const object = await site.put("books", {});
    await operator.reconcile(object);
    const [state] = await secretsIn(site);
    const damaged = await admin.patch({ ...state, ...state.metadata }, { data: { index: null } });
    await admin.delete(site.ref("books"));

    await expect(operator.reconcile(object)).rejects.toMatchObject({ code: "STATE_CORRUPT" });
    expect(condition(await site.get("books"), "Ready").reason).toBe("StateCorrupt");
    expect([program.mock.calls.length, close.mock.calls.length]).toEqual([1, 2]);
    expect([await secretsIn(site), await leasesIn(site)]).toEqual([[damaged], []]);
    await admin.patch(site.ref("books"), { metadata: { finalizers: null } });
  });

  test("`outputsOf` looks beside the object, wherever the operator is, and refuses a bare name", async (context) => {
    const site = await shops.site(context);
    const read = async (source) =>
      operatorFor({ ...site.cluster, namespace: "elsewhere" })
        .for(shopKind(group))
        .withProgram((_scope, _shop, { outputsOf }) => outputsOf(source))
        .withOptions(site.options)
        .build()
        .reconcile(await site.put("books", {}));
    await expect(read({ name: "bank", namespace: undefined })).rejects.toThrow(`Shop ${site.namespace}/bank`);
    await expect(read("bank")).rejects.toThrow("outputsOf: expected an object");
  });

  test("tells a terminal failure from one worth retrying", async (context) => {
    const site = await shops.site(context);
    const operator = site.shops().withOptions(site.options).build();
    await expect(operator.reconcile(await site.put("a", { fail: "terminal" }))).rejects.toMatchObject({
      code: "OPERATOR_TERMINAL",
    });
    await expect(operator.reconcile(await site.put("b", { fail: "always" }))).rejects.toMatchObject({
      code: "STACK_FAILED",
    });
    expect(await leasesIn(site)).toEqual([]);
  });
});

import { reveal } from "@longshore/core";
import { kubernetes } from "@longshore/deployer";
import { combineOperators, operatorFor, terminal } from "@longshore/operator";
import { sharedCluster } from "@longshore/testing";
import { systemClock } from "@longshore/waiter";
import { afterAll, describe, expect, test, vi } from "vitest";
import { shopKind } from "../../test/shop.js";
import { condition, eventually, fetchLocal, installShops } from "../../test/site.ts";

const testCluster = sharedCluster();
const shops = await installShops(testCluster);
const { admin, group } = shops;
afterAll(shops.close);

const CONFIG_MAP = { apiVersion: "v1", kind: "ConfigMap" };
const SECRET = { apiVersion: "v1", kind: "Secret" };
const ACCOUNT = { apiVersion: "v1", kind: "ServiceAccount" };

/** Only a watch can start a run here, and a run that still waits does not delay the end of the test. */
const newSite = (context, options = {}) =>
  shops.site(context, {
    resync: Infinity,
    backoff: { initial: "1h", max: "1h" },
    shutdownGrace: 0,
    ...options,
  });
const withProgram = (cluster, program) =>
  operatorFor(cluster).for(shopKind(group)).withPlugins(kubernetes({ cluster })).withProgram(program);
const serve = (site, program) => site.start(withProgram(admin, program));
const put = ({ namespace }, kind, name, content = {}) =>
  admin.apply({ ...kind, metadata: { name, namespace }, ...content }, { force: true });
const readyMessage = (site, name, text) =>
  eventually(async () => condition(await site.get(name), "Ready")?.message.includes(text), text);
const outputs = (site, name, expected) =>
  eventually(
    async () => JSON.stringify((await site.get(name)).status?.outputs) === JSON.stringify(expected),
    JSON.stringify(expected),
  );

describe.concurrent("a program's reads", () => {
  test("run it again when the object appears, changes or goes, through one watch for all readers", async (context) => {
    const site = await newSite(context);
    const watch = vi.fn(site.cluster.watch);
    const program = async (_scope, _shop, { get }) =>
      (await get({ ...CONFIG_MAP, name: "colour" }))?.data.is ?? "none";
    site.start(withProgram({ ...site.cluster, watch }, program));
    const both = (expected) => Promise.all(["a", "b"].map((name) => outputs(site, name, expected)));
    await Promise.all(["a", "b"].map((name) => site.put(name, {})));
    await both("none");

    for (const is of ["red", "blue"]) {
      await put(site, CONFIG_MAP, "colour", { data: { is } });
      await both(is);
    }
    await admin.delete({ ...CONFIG_MAP, namespace: site.namespace, name: "colour" });
    await both("none");
    expect(watch.mock.calls.filter(([{ kind }]) => kind === "ConfigMap")).toHaveLength(1);
  });

  test("wait for a Secret and its key by name, end a stall, and show its value nowhere", async (context) => {
    const site = await newSite(context);
    const operator = serve(site, async (_scope, _shop, { readSecret }) => {
      const password = reveal(await readSecret({ name: "login", key: "password" }));
      if (password.startsWith("weak")) throw terminal(`${password} is too weak.`);
      return { url: `db://app:${password}@db`, length: password.length };
    });
    await site.put("books", {});
    await readyMessage(site, "books", `Waiting for Secret ${site.namespace}/login, which does not exist.`);
    await put(site, SECRET, "login");
    await readyMessage(site, "books", 'to have the key "password"');
    await put(site, SECRET, "login", { data: { password: "//4=", keystore: "//4=" } });
    await readyMessage(site, "books", "is not UTF-8 text");
    await put(site, SECRET, "login", {
      data: { keystore: "//4=" },
      stringData: { password: "weak-hunter2" },
    });
    await readyMessage(site, "books", "[secret] is too weak.");
    await put(site, SECRET, "login", { stringData: { password: "strong-hunter2" } });
    await outputs(site, "books", { length: 14 });

    const events = await admin.list({ apiVersion: "v1", kind: "Event", namespace: site.namespace });
    const errors = operator.all("failed").map(({ error }) => error.stack);
    expect(JSON.stringify([operator.events, errors, events, await site.get("books")])).not.toContain(
      "hunter2",
    );
  });

  test.for([[["get"]], [["get", "list"]]])(
    "fall back to resync with one warning, where RBAC allows only %j",
    async ([verbs], context) => {
      const site = await shops.site(context, { resync: 100 });
      const rules = [{ apiGroups: [""], resources: ["serviceaccounts"], verbs }];
      const cluster = await site.connectAs("operator", { rules });
      const operator = site.start(
        withProgram(cluster, async (_scope, _shop, { get }) =>
          Boolean(await get({ ...ACCOUNT, name: "late" })),
        ),
      );
      await site.put("books", {});
      await operator.next("warning");
      await put(site, ACCOUNT, "late");
      await outputs(site, "books", true);
      expect(operator.all("warning")).toMatchObject([
        { message: expect.stringContaining("Cannot watch ServiceAccount objects") },
      ]);
    },
  );

  test("are repeated at the resync after a terminal failure, if they cannot be watched", async (context) => {
    const site = await newSite(context, { resync: 100 });
    const rules = [{ apiGroups: [""], resources: ["serviceaccounts"], verbs: ["get"] }];
    const reader = await site.connectAs("reader", { rules });
    const watch = (selector, options) =>
      (selector.kind === ACCOUNT.kind ? reader : admin).watch(selector, options);
    site.start(
      withProgram({ ...admin, watch }, async (_scope, _shop, { get }) => {
        if (!(await get({ ...ACCOUNT, name: "late" }))) throw terminal("No account.");
        return true;
      }),
    );
    await site.put("books", {});
    await readyMessage(site, "books", "No account.");
    await put(site, ACCOUNT, "late");
    await outputs(site, "books", true);
  });

  test("are watched by namespace where RBAC forbids a watch of the whole cluster", async (context) => {
    const kind = { apiVersion: "v1", kind: "LimitRange" };
    const site = await newSite(context, { labels: { narrow: "yes" }, name: "narrow" });
    // Only the reads go through the account that is confined to one namespace.
    const watch = vi.fn((selector, options) =>
      (selector.kind === kind.kind ? admin : site.cluster).watch(selector, options),
    );
    const program = async (_scope, _object, { get }) =>
      (await get({ ...CONFIG_MAP, name: "gate" })) !== undefined;
    const operator = site.start(
      operatorFor({ ...admin, watch })
        .for(kind)
        .withProgram(program),
      { namespaces: undefined },
    );
    await admin.create({
      ...kind,
      metadata: { name: "a", namespace: site.namespace, labels: { narrow: "yes" } },
    });
    await operator.next("reconciled");
    await site.open("gate");
    await operator.next("reconciled", 2);
    const scopes = watch.mock.calls
      .filter(([{ kind }]) => kind === "ConfigMap")
      .map(([{ namespace }]) => namespace);
    expect([scopes, operator.all("warning")]).toEqual([[undefined, site.namespace], []]);
  });

  test("a change that `watches` maps to an object cuts its backoff short", async (context) => {
    const site = await newSite(context);
    const program = async () => {
      if (!(await site.cluster.get({ ...CONFIG_MAP, name: "gate" }))) throw new Error("No gate.");
    };
    const operator = site.start(
      withProgram(site.cluster, program).watches({
        ...CONFIG_MAP,
        owners: ({ metadata }) => (metadata.name === "gate" ? [{ name: "books" }] : []),
      }),
    );
    await site.put("books", {});
    await operator.next("failed");
    await site.open("gate");
    expect(condition(await site.when("books"), "Ready").status).toBe("True");
  });
});

const page = ({ kubernetes }, { metadata: { name, namespace }, spec }, id = "home", options = {}) =>
  kubernetes.object(
    id,
    {
      manifest: {
        ...CONFIG_MAP,
        metadata: { name: `${name}-${id}`, namespace },
        data: { text: spec.pages.home },
      },
    },
    options,
  );
const withPage = async (scope, shop) => void (await page(scope, shop));
const child = ({ namespace }, name) => ({ ...CONFIG_MAP, namespace, name });

describe.concurrent("a kubernetes.object", () => {
  test("is repaired with no `watches`, also after a restart, and the operator's own write starts no run", async (context) => {
    const site = await newSite(context);
    const first = serve(site, withPage);
    for (const [index, home] of ["Hi", "Hello"].entries()) {
      await site.put("books", { pages: { home } });
      await first.next("reconciled", index + 1);
    }
    await admin.delete(child(site, "books-home"));
    await eventually(() => first.all("reconciled").filter(({ changes }) => changes.length > 0).length === 3);
    await first.stop();
    expect(first.all("reconciled")).toHaveLength(3);

    await serve(site, withPage).next("reconciled");
    await admin.patch(child(site, "books-home"), { data: null });
    await eventually(async () => (await site.page("books-home")) === "Hello");
  });

  test("gets an owner reference on request, unless it is to outlive its owner or is in another namespace", async (context) => {
    const [site, elsewhere] = await Promise.all([
      newSite(context, { ownerReferences: true }),
      testCluster.createNamespace("far"),
    ]);
    serve(site, async (scope, shop) => {
      await page(scope, shop);
      await page(scope, shop, "kept", { retainOnDelete: true });
      const named = (name, annotations) => ({
        ...CONFIG_MAP,
        metadata: { name, namespace: site.namespace, annotations },
      });
      await scope.kubernetes.object("helm", {
        manifest: named("helm", { "helm.sh/resource-policy": "keep" }),
      });
      await scope.kubernetes.object("fixed", { manifest: named("fixed", {}), policy: "immutable" });
      await page(scope, { ...shop, metadata: { name: "books", namespace: elsewhere } }, "far");
    });
    const { metadata } = await site.put("books", { pages: { home: "Hello" } });
    await site.when("books");
    const children = [
      child(site, "books-home"),
      child(site, "books-kept"),
      child(site, "helm"),
      child(site, "fixed"),
      child({ namespace: elsewhere }, "books-far"),
    ];
    expect(
      await Promise.all(children.map(async (ref) => (await admin.get(ref)).metadata.ownerReferences)),
    ).toEqual([
      [{ apiVersion: `${group}/v1`, kind: "Shop", name: "books", uid: metadata.uid, controller: true }],
      undefined,
      undefined,
      undefined,
      undefined,
    ]);
  });
});

describe.concurrent("waiting", () => {
  test("holds no worker, and the status names what is awaited", async (context) => {
    const site = await newSite(context, { concurrency: 1 });
    let answer;
    serve(site, async ({ kubernetes }, { metadata: { name, namespace } }, { waiting }) => {
      if (name === "resource")
        await kubernetes.wait("login", { objects: [{ ...SECRET, namespace, name: "login" }] });
      if (name === "own")
        return waiting("the bank to answer", () => new Promise((resolve) => (answer = resolve)));
    });
    await Promise.all(["resource", "own"].map((name) => site.put(name, {})));
    await readyMessage(site, "resource", `Secret ${site.namespace}/login`);
    await readyMessage(site, "own", "Waiting for the bank to answer.");
    await site.put("healthy", {});
    await site.when("healthy");

    answer("yes");
    await put(site, SECRET, "login");
    await site.when("resource");
    expect((await site.when("own")).status.outputs).toBe("yes");
  });

  test("for a child's finalizer holds no worker either", async (context) => {
    const site = await newSite(context, { concurrency: 1 });
    serve(site, withPage);
    await site.put("books", { pages: { home: "Hello" } });
    await site.when("books");
    await admin.patch(child(site, "books-home"), { metadata: { finalizers: ["example.com/hold"] } });
    await admin.delete(site.ref("books"));
    await readyMessage(site, "books", `ConfigMap ${site.namespace}/books-home`);
    await site.put("healthy", { pages: { home: "Hello" } });
    await site.when("healthy");
    await admin.patch(child(site, "books-home"), { metadata: { finalizers: null } });
    await eventually(async () => !(await site.get("books")));
    expect(await site.page("books-home")).toBeUndefined();
  });
});

describe.concurrent("a run that waits", () => {
  const service = ({ namespace }, type) => ({
    apiVersion: "v1",
    kind: "Service",
    metadata: { name: "front", namespace },
    spec: { type, ports: [{ port: 80 }] },
  });
  const untilCancelled = ({ waiting }) => waiting("the bank", () => new Promise(() => undefined));
  const reasons = (operator) =>
    operator.all("cancelled").map(({ message }) => message.split("cancelled: ")[1]);

  test("starts again when what it read is corrected", async (context) => {
    const site = await newSite(context);
    const operator = serve(site, async ({ kubernetes }, _shop, { require }) => {
      const { data } = await require({ ...CONFIG_MAP, name: "settings" });
      await kubernetes.object("front", { manifest: service(site, data.type) });
    });
    await put(site, CONFIG_MAP, "settings", { data: { type: "LoadBalancer" } });
    await site.put("books", {});
    await readyMessage(site, "books", `Service ${site.namespace}/front`);
    await put(site, CONFIG_MAP, "settings", { data: { type: "ClusterIP" } });
    await site.when("books");
    expect(reasons(operator)).toEqual([`ConfigMap ${site.namespace}/settings has changed`]);
  });

  test.for(["by itself", "by label"])("repairs a child that is watched %s", async (how, context) => {
    const site = await newSite(context);
    const builder = withProgram(admin, async ({ kubernetes }, _shop, run) => {
      const metadata = { name: "home", namespace: site.namespace, labels: run.labels };
      await kubernetes.object("home", { manifest: { ...CONFIG_MAP, metadata, data: { text: "Hello" } } });
      await untilCancelled(run);
    });
    const operator = site.start(how === "by label" ? builder.watches(CONFIG_MAP) : builder);
    const repaired = () => eventually(async () => (await site.page("home")) === "Hello");
    await site.put("books", {});
    await repaired();
    await admin.delete(child(site, "home"));
    await repaired();
    await admin.patch(child(site, "home"), { data: { text: "Defaced" } });
    await repaired();
    expect(operator.all("cancelled")).toHaveLength(2);
  });

  test("is not cancelled by its own writes, nor by what controllers add to a child", async (context) => {
    const site = await newSite(context);
    const operator = serve(site, async (scope, shop, run) => {
      await run.get(site.ref("books"));
      for (const name of ["books-home", "released", "last"]) await run.get(child(site, name));
      await page(scope, shop);
      await scope.kubernetes.object("front", { manifest: service(site, "ClusterIP") });
      const manifests = [{ ...CONFIG_MAP, metadata: { name: "released" } }];
      await scope.kubernetes.release("more", { name: "more", namespace: site.namespace, manifests });
      await untilCancelled(run);
    });
    await site.put("books", { pages: { home: "Hello" } });
    await readyMessage(site, "books", "Waiting for the bank.");
    const front = { apiVersion: "v1", kind: "Service", namespace: site.namespace, name: "front" };
    const conditions = [
      {
        type: "Seen",
        status: "True",
        reason: "Seen",
        message: "",
        lastTransitionTime: "2024-01-01T00:00:00Z",
      },
    ];
    await admin.patch(front, { status: { conditions } }, { subresource: "status" });
    await admin.patch(child(site, "books-home"), { metadata: { annotations: { revision: "1" } } });
    // The earliest change is the one that cancels, so this shows that none before it counted.
    await site.open("last");
    await operator.next("cancelled");
    expect(reasons(operator)).toEqual([`ConfigMap ${site.namespace}/last has changed`]);
  });

  test("finishes although what it read changes in every run", async (context) => {
    const site = await newSite(context);
    let runs = 0;
    const operator = serve(site, async (_scope, _shop, { get, waiting, signal }) => {
      await get(child(site, "noisy"));
      await put(site, CONFIG_MAP, "noisy", { data: { runs: String(++runs) } });
      await waiting("a slow rollout", () => systemClock.sleep(1500, { signal }));
    });
    await site.put("books", {});
    expect(await operator.next("reconciled")).toMatchObject({ changes: [] });
  });
});

describe.concurrent("a kind that the cluster does not serve", () => {
  test("is absent, with a warning, and its readers run when its CRD is installed or removed", async (context) => {
    const site = await newSite(context);
    const thing = { apiVersion: `${group}/v1`, kind: "Thing" };
    const rules = [{ apiGroups: [group], resources: ["things"], verbs: ["get", "list", "watch"] }];
    const cluster = await site.connectAs("operator", { rules });
    const operator = site.start(
      withProgram(
        cluster,
        async (_scope, { metadata }, run) =>
          (await run[metadata.name]({ ...thing, name: "one" }))?.spec.is ?? "none",
      ),
    );
    await Promise.all(["get", "require"].map((name) => site.put(name, {})));
    await outputs(site, "get", "none");
    await readyMessage(site, "require", "The cluster does not serve Thing");
    const warning = {
      message: expect.stringContaining("treated as absent. The cluster does not serve Thing"),
    };
    expect(operator.all("warning")).toMatchObject([warning]);
    expect(await admin.list({ apiVersion: "v1", kind: "Event", namespace: site.namespace })).toContainEqual(
      expect.objectContaining({ ...warning, type: "Warning" }),
    );

    const crd = await admin.apply(
      operatorFor(admin)
        .for(thing)
        .withProgram(() => undefined)
        .build()
        .crd(),
    );
    await eventually(() => admin.discover(thing));
    await put(site, thing, "one", { spec: { is: "here" } });
    await Promise.all(["get", "require"].map((name) => outputs(site, name, "here")));
    await admin.delete({ ...crd, name: crd.metadata.name });
    await outputs(site, "get", "none");
  });

  test("fails the run if no CRD could provide it", async (context) => {
    const site = await newSite(context);
    const operator = serve(site, (_scope, _shop, { get }) =>
      get({ apiVersion: "v1", kind: "Configmap", name: "a" }),
    );
    await site.put("books", {});
    expect((await operator.next("failed")).message).toContain("Did you mean ConfigMap?");
  });
});

test.concurrent("several kinds run under one Lease, with one set of endpoints and watches", async (context) => {
  const site = await newSite(context);
  const watch = vi.fn(admin.watch);
  const cluster = { ...admin, watch };
  const bank = { apiVersion: `${group}/v1`, kind: "Bank" };
  const program = async (_scope, _object, { require }) =>
    (await require({ ...CONFIG_MAP, name: "colour" })).data.is;
  const operators = [shopKind(group), bank].map((kind) =>
    operatorFor(cluster)
      .for(kind)
      .withProgram(program)
      .withOptions({ ...site.options, installCrd: kind === bank })
      .build(),
  );
  const events = [];
  const stop = new AbortController();
  const options = {
    name: "town",
    endpoints: { port: 0, host: "127.0.0.1" },
    onEvent: (event) => events.push(event),
  };
  const running = combineOperators(operators, options).run({ signal: stop.signal });
  context.onTestFinished(() => (stop.abort(), running));
  await eventually(() => events.some(({ type }) => type === "operator.started"));
  await put(site, CONFIG_MAP, "colour", { data: { is: "red" } });
  await Promise.all([site.put("books", {}), eventually(() => put(site, bank, "main"))]);
  await eventually(() => events.filter(({ type }) => type === "operator.reconciled").length >= 2);

  const leases = await admin.list({
    apiVersion: "coordination.k8s.io/v1",
    kind: "Lease",
    namespace: site.namespace,
  });
  expect(leases.map(({ metadata }) => metadata.name)).toEqual(["longshore.leader.town"]);
  expect(watch.mock.calls.map(([{ kind }]) => kind).sort()).toEqual(["Bank", "ConfigMap", "Shop"]);
  const metrics = await (await fetchLocal(events[0].port, "/metrics")).text();
  for (const name of ["shop", "bank"])
    expect(metrics).toMatch(
      new RegExp(`reconcile_total{controller="${name}.${group}",result="success"} [1-9]`),
    );
});

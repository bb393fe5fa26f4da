import { inspect } from "node:util";
import { secret } from "@longshore/core";
import { describe, expect } from "vitest";
import {
  CONFIG_MAP,
  configMap,
  DEPLOYMENT,
  eventually,
  failureOf,
  shared,
  test,
} from "../../test/cluster-test.js";
import { deployment } from "../../test/workloads.js";
import type { Cluster, KubeErrorDetails } from "../index.js";

const A = { ...CONFIG_MAP, name: "a" };

describe.concurrent("apply", () => {
  test("creates, changes nothing the second time, and removes the fields that it no longer has", async ({
    cluster,
  }) => {
    const first = await cluster.applyWithOutcome(configMap("a", { x: "1", y: "2" }));
    expect(first).toMatchObject({
      created: true,
      object: { metadata: { managedFields: [{ manager: "longshore", operation: "Apply" }] } },
    });
    expect(await cluster.applyWithOutcome(configMap("a", { x: "1", y: "2" }))).toEqual({
      ...first,
      created: false,
    });
    expect((await cluster.apply(configMap("a", { x: "1" }))).data).toEqual({ x: "1" });
  });

  test("names the field and the manager of a conflict, and takes it over with force", async ({ cluster }) => {
    await cluster.apply(configMap("a", { x: "1" }), { fieldManager: "another" });
    const error = await failureOf<KubeErrorDetails>(cluster.apply(configMap("a", { x: "2" })));
    expect(error).toMatchObject({
      code: "KUBE_CONFLICT",
      details: { status: 409, causes: [{ field: ".data.x" }] },
    });
    expect(error.message).toMatch(/"another".*\.data\.x.*`force`/);
    expect((await cluster.apply(configMap("a", { x: "2" }), { force: true })).data).toEqual({ x: "2" });
  });

  test("says to create a namespace that is missing", async ({ cluster }) => {
    await expect(cluster.apply(configMap("a", {}, { namespace: "no-such-namespace" }))).rejects.toThrow(
      "Create the namespace first.",
    );
  });
});

describe.concurrent("create and replace", () => {
  test("create refuses a name that is taken, and takes generateName", async ({ cluster }) => {
    await cluster.create(configMap("a"));
    await expect(cluster.create(configMap("a"))).rejects.toMatchObject({ code: "KUBE_ALREADY_EXISTS" });
    const { metadata } = await cluster.create({ ...CONFIG_MAP, metadata: { generateName: "x-" } });
    expect(metadata.name).toMatch(/^x-\w+$/);
  });

  test("replace refuses to overwrite a change that it has not seen", async ({ cluster }) => {
    const read = await cluster.create(configMap("a", { x: "1" }));
    expect((await cluster.replace({ ...read, data: { y: "2" } })).data).toEqual({ y: "2" });
    await expect(cluster.replace(read)).rejects.toMatchObject({ code: "KUBE_CONFLICT" });
  });
});

describe.concurrent("every write", () => {
  const writes = {
    create: (cluster: Cluster, more: object, options?: object) =>
      cluster.create({ ...configMap("b"), ...more }, options),
    replace: (cluster: Cluster, more: object, options?: object) =>
      cluster.replace({ ...configMap("a"), ...more }, options),
    apply: (cluster: Cluster, more: object, options?: object) =>
      cluster.apply({ ...configMap("a"), ...more }, options),
    patch: (cluster: Cluster, more: object, options?: object) => cluster.patch(A, more, options),
  };

  test("refuses a misspelt field", async ({ cluster }) => {
    await cluster.apply(configMap("a"));
    for (const write of Object.values(writes))
      await expect(write(cluster, { dta: { x: "1" } })).rejects.toMatchObject({
        code: "KUBE_INVALID",
        message: expect.stringContaining("dta"),
      });
  });

  test("stores nothing in a dry run", async ({ cluster, namespace }) => {
    const before = await cluster.apply(configMap("a"));
    for (const write of Object.values(writes))
      expect((await write(cluster, { data: { x: "1" } }, { dryRun: true })).data).toEqual({ x: "1" });
    expect(await cluster.delete(A, { dryRun: true })).toBe(true);
    expect(
      await cluster.list({ ...CONFIG_MAP, namespace, fields: "metadata.name!=kube-root-ca.crt" }),
    ).toEqual([before]);
  });
});

describe.concurrent("patch", () => {
  test("merges, follows operations, or merges lists by their keys", async ({ cluster }) => {
    await cluster.apply(configMap("a", { x: "1", y: "2" }));
    expect((await cluster.patch(A, { data: { x: null, z: "3" } })).data).toEqual({ y: "2", z: "3" });
    expect((await cluster.patch(A, [{ op: "remove", path: "/data/y" }], { type: "json" })).data).toEqual({
      z: "3",
    });

    await cluster.apply(deployment("web", { replicas: 0 }));
    const side = { spec: { template: { spec: { containers: [{ name: "side", image: shared.image }] } } } };
    expect(await cluster.patch({ ...DEPLOYMENT, name: "web" }, side, { type: "strategic" })).toMatchObject({
      spec: { template: { spec: { containers: [{ name: "side" }, { name: "main" }] } } },
    });
  });

  test("scales", async ({ cluster }) => {
    await cluster.apply(deployment("web", { replicas: 0 }));
    const scale = await cluster.patch(
      { ...DEPLOYMENT, name: "web" },
      { spec: { replicas: 2 } },
      { subresource: "scale", dryRun: true },
    );
    expect(scale).toMatchObject({ kind: "Scale", spec: { replicas: 2 } });
  });

  test("rejects for an object that is not there", async ({ cluster }) => {
    await expect(cluster.patch(A, {})).rejects.toMatchObject({ code: "KUBE_NOT_FOUND" });
  });
});

test.concurrent("status is written by apply, patch and replace, and only through its subresource", async ({
  cluster,
}) => {
  const kind = { apiVersion: "networking.k8s.io/v1", kind: "Ingress" };
  const ingress = { ...kind, metadata: { name: "a" } };
  const at = (hostname: string) => ({ status: { loadBalancer: { ingress: [{ hostname }] } } });
  const options = { subresource: "status" } as const;
  const spec = { defaultBackend: { service: { name: "a", port: { number: 80 } } } };
  expect((await cluster.apply({ ...ingress, spec, ...at("ignored") })).status).toEqual({ loadBalancer: {} });
  expect(await cluster.apply({ ...ingress, ...at("applied") }, options)).toMatchObject(at("applied"));
  const patched = await cluster.patch({ ...kind, name: "a" }, at("patched"), options);
  expect(patched).toMatchObject(at("patched"));
  expect(await cluster.replace({ ...patched, ...at("replaced") }, options)).toMatchObject({
    spec,
    ...at("replaced"),
  });
});

describe.concurrent("delete", () => {
  test("tells whether there was such an object", async ({ cluster }) => {
    await cluster.apply(configMap("a"));
    expect([await cluster.delete(A), await cluster.delete(A)]).toEqual([true, false]);
  });

  test("given an object with its name added keeps to that object's namespace", async ({
    cluster,
    connect,
  }) => {
    const live = await cluster.apply(configMap("a"));
    const elsewhere = await connect({ namespace: "no-such-namespace" });
    expect(await elsewhere.delete({ ...live, name: "a" })).toBe(true);
  });

  test("spares an object that is not the one, or not as it was", async ({ cluster }) => {
    const old = (await cluster.apply(configMap("a"))).metadata;
    await cluster.delete(A);
    const { uid, resourceVersion } = (await cluster.apply(configMap("a"))).metadata;
    for (const preconditions of [{ uid: old.uid }, { uid, resourceVersion: old.resourceVersion }])
      await expect(cluster.delete(A, { preconditions })).rejects.toMatchObject({ code: "KUBE_CONFLICT" });
    expect(await cluster.delete(A, { preconditions: { uid, resourceVersion } })).toBe(true);
  });

  test("takes dependents along, unless they are to be orphans", async ({ cluster }) => {
    for (const [name, propagation] of [
      ["a", undefined],
      ["b", "Orphan"],
    ] as const) {
      const { uid } = (await cluster.apply(configMap(name))).metadata;
      await cluster.apply(
        configMap(`${name}-child`, {}, { ownerReferences: [{ ...CONFIG_MAP, name, uid }] }),
      );
      await cluster.delete({ ...CONFIG_MAP, name }, { propagation });
    }
    for (const name of ["a-child", "b"])
      await eventually(async () => !(await cluster.get({ ...CONFIG_MAP, name })));
    expect(await cluster.get({ ...CONFIG_MAP, name: "b-child" })).toBeDefined();
  });

  test("gives its grace period in whole seconds", async ({ fronted, front }) => {
    await fronted.delete(A, { gracePeriod: 1500 });
    expect(JSON.parse(front.seen("delete")[0]?.body ?? "")).toMatchObject({ gracePeriodSeconds: 2 });
  });
});

describe.concurrent("secrets", () => {
  const SECRET = { apiVersion: "v1", kind: "Secret" };

  test("a secret() is revealed to the server, and hidden in what it answers", async ({ cluster }) => {
    expect((await cluster.apply(configMap("a", { x: secret("hunter2") }))).data).toEqual({ x: "hunter2" });
    const error = await failureOf(
      cluster.apply(configMap("a", {}, { labels: { x: secret("hunter2 <&>") } })),
    );
    expect(error.code).toBe("KUBE_INVALID");
    expect(inspect(error, { depth: 9 })).not.toContain("hunter2");
  });

  test("a Secret's data shows in no error", async ({ cluster }) => {
    await cluster.apply({ ...SECRET, metadata: { name: "a" }, stringData: { stored: "hunter2" } });
    const errors = await Promise.all([
      failureOf(cluster.apply({ ...SECRET, metadata: { name: "a" }, stringData: { pin: 73914628 } })),
      failureOf(cluster.patch({ ...SECRET, name: "a" }, { data: { plain: "hunter2!" } })),
      failureOf(cluster.patch({ ...SECRET, name: "a" }, { misspelt: true })),
    ]);
    expect(errors.map(({ code }) => code)).toEqual(Array(3).fill("KUBE_INVALID"));
    expect(inspect(errors, { depth: 9 })).not.toMatch(
      new RegExp(`hunter2|73914628|${btoa("hunter2").slice(0, 8)}`),
    );
  });
});

test.concurrent.for<[string, (cluster: Cluster) => Promise<unknown>]>([
  ["dryrun: unknown option; did you mean dryRun?", (cluster) => cluster.delete(A, { dryrun: true } as never)],
  ["preconditions.uuid", (cluster) => cluster.delete(A, { preconditions: { uuid: "x" } } as never)],
  [
    "label: unknown option; did you mean labels?",
    (cluster) => cluster.list({ ...CONFIG_MAP, label: "a" } as never),
  ],
  ["labels.app", (cluster) => cluster.list({ ...CONFIG_MAP, labels: { app: "a,b!=c" } })],
  ["labels.tier", (cluster) => cluster.list({ ...CONFIG_MAP, labels: { tier: undefined } as never })],
  ['got ""', (cluster) => cluster.delete({ ...CONFIG_MAP, name: "" })],
  ["expected a name", (cluster) => cluster.delete(configMap("a") as never)],
  ['got ".."', (cluster) => cluster.delete({ ...CONFIG_MAP, name: ".." })],
  ['got "a/b"', (cluster) => cluster.get({ ...A, namespace: "a/b" })],
  ["apiVersion", (cluster) => cluster.get({ ...A, apiVersion: "../v1" })],
  ["expected an array", (cluster) => cluster.patch(A, {}, { type: "json" })],
  ["expected an object", (cluster) => cluster.patch(A, '{"data":{}}')],
  ["with apiVersion, kind and metadata", (cluster) => cluster.apply("kind: ConfigMap" as never)],
  ['"replicas" is NaN', (cluster) => cluster.patch(A, { spec: { replicas: Number("two") } })],
  ["converted to a string", (cluster) => cluster.apply(configMap("a", { env: `PASSWORD=${secret("x")}` }))],
  ["refers to itself", (cluster) => cluster.patch(A, ((patch) => Object.assign(patch, { data: patch }))({}))],
  ['"data" is a Map', (cluster) => cluster.apply(configMap("a", new Map([["x", "1"]])))],
  ['"data" is a promise', (cluster) => cluster.apply(configMap("a", Promise.resolve({})))],
])("bad input is refused before any object is touched: %s", async ([message, call], { connect, front }) => {
  const cluster = await connect({ kubeconfig: front.kubeconfig, namespace: "no-such-namespace" });
  await expect(call(cluster)).rejects.toMatchObject({
    code: "INVALID_INPUT",
    message: expect.stringContaining(message),
  });
  expect(front.requests.filter(({ verb }) => verb !== "discover")).toEqual([]);
});

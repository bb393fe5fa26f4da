import { inspect } from "node:util";
import type { V1Deployment } from "@kubernetes/client-node";
import { type Check, condition, defineRule } from "@longshore/readiness";
import { describe, expect } from "vitest";
import {
  CONFIG_MAP,
  configMap,
  DEPLOYMENT,
  eventually,
  failureOf,
  install,
  newKind,
  recorder,
  test,
  useWidgets,
} from "../../test/cluster-test.js";
import { once, startWait } from "../../test/waits.js";
import { deployment, job } from "../../test/workloads.js";
import { tryWaitFor, type WaitEvent, waitFor } from "../index.js";

const widgets = useWidgets();
const A = { ...CONFIG_MAP, name: "a" };

describe.concurrent("one object", () => {
  test("is followed from before it exists until it is ready", async ({ cluster, namespace }) => {
    const wait = startWait(cluster, { ...DEPLOYMENT, name: "web" });
    await wait.pendingFor("NotFound");
    await cluster.apply(deployment("web", { replicas: 2 }));
    expect(await wait.outcome).toMatchObject({
      status: "ready",
      objects: [
        {
          ...DEPLOYMENT,
          namespace,
          name: "web",
          target: 0,
          verdict: { status: "ready" },
          object: { status: { availableReplicas: 2 } },
        },
      ],
    });
    expect(wait.events.at(-1)).toMatchObject({ type: "kube.ready", subject: `Deployment ${namespace}/web` });
  });

  test("as apply returned it is ready only when that revision is", async ({ cluster }) => {
    await waitFor(cluster, await cluster.apply(deployment("web")));
    const { objects } = await waitFor<V1Deployment>(
      cluster,
      await cluster.apply(deployment("web", { image: "next" })),
    );
    expect(objects[0]?.object?.status).toMatchObject({
      observedGeneration: 2,
      replicas: 1,
      updatedReplicas: 1,
    });
  });

  test("of an older generation than the one named is not ready", async ({ cluster }) => {
    await widgets.apply(cluster, "a");
    await widgets.setReady(cluster, "a");
    expect(await once(cluster, { ...widgets.ref("a"), generation: 2 })).toEqual(["timeout", "OldGeneration"]);
  });

  test("with a UID fails when another takes its name", async ({ cluster }) => {
    const first = await cluster.apply(configMap("a"));
    await cluster.delete(A);
    await cluster.apply(configMap("a"));
    await expect(waitFor(cluster, first)).rejects.toThrow("was deleted or replaced");
    await waitFor(cluster, { ...first, until: "absent" });
  });

  test("by name alone may be deleted and made again", async ({ cluster }) => {
    await widgets.apply(cluster, "a");
    const wait = startWait(cluster, widgets.ref("a"));
    await wait.heard("kube.pending");
    await cluster.delete(widgets.ref("a"));
    await wait.pendingFor("Deleted");
    await widgets.apply(cluster, "a");
    await widgets.setReady(cluster, "a");
    expect((await wait.outcome).status).toBe("ready");
  });

  test("that is being deleted is neither ready nor absent, and its finalizer is named", async ({
    cluster,
  }) => {
    await cluster.apply(configMap("a", {}, { finalizers: ["example.com/hold"] }));
    await cluster.delete(A);
    expect((await tryWaitFor(cluster, A, { timeout: 0 })).error?.message).toContain("example.com/hold");
    const wait = startWait(cluster, A, { until: "absent" });
    await wait.heard("kube.pending");
    await cluster.patch(A, { metadata: { finalizers: null } });
    expect((await wait.outcome).status).toBe("ready");
  });

  test("may have no namespace", async ({ cluster, namespace }) => {
    const { objects } = await waitFor(cluster, { apiVersion: "v1", kind: "Namespace", name: namespace });
    expect(objects).toMatchObject([{ name: namespace, namespace: undefined }]);
  });
});

describe.concurrent("a custom resource", () => {
  test("with no status yet is pending, unless the caller says that it has none", async ({ cluster }) => {
    const widget = await widgets.apply(cluster, "a");
    expect((await once(cluster, widget))[0]).toBe("timeout");
    await waitFor(cluster, widget, { hasStatus: false });
  });

  test("is waited for from before its kind exists, and needs no status if discovery knows of none", async ({
    cluster,
  }) => {
    // A kind whose name ends in "List" is no list.
    const kind = newKind("IPAllowList");
    const wait = startWait(cluster, { ...kind, name: "a" });
    await wait.heard("kube.stuck");
    const uninstall = await install(cluster, kind, { hasStatus: false });
    await cluster.apply({ ...kind, metadata: { name: "a" } });
    expect((await wait.outcome).status).toBe("ready");
    await uninstall();
  });

  test("is absent if its kind is not served", async ({ cluster }) => {
    expect(await once(cluster, { ...newKind("Service"), name: "a" }, { until: "absent" })).toEqual([
      "ready",
      "UnknownKind",
    ]);
  });

  test("is judged by the caller's rules first", async ({ cluster }) => {
    const verdict = { status: "ready", reason: "Mine", message: "as I say" } as const;
    const rules = [defineRule({ group: "*.example.com", kind: "Widget", assess: () => verdict })];
    expect(await once(cluster, await widgets.apply(cluster, "a"), { rules })).toEqual(["ready", "Mine"]);
  });
});

test.concurrent.for([
  ["apps/v1", "deployment"],
  ["apps/v1beta1", "Deployment"],
  ["v1", "Deployment"],
] as const)("a misspelt kind is not taken for absent: %s %s", async ([apiVersion, kind], { connect }) => {
  const waiting = waitFor(
    await connect(),
    { apiVersion, kind, name: "a" },
    { until: "absent", gracePeriod: 0 },
  );
  await expect(waiting).rejects.toThrow("did you mean Deployment (apps/v1)?");
});

describe.concurrent("until", () => {
  test.for<[string, Check]>([
    ["a condition", { condition: { type: "Synced", status: "Unknown", reason: "Busy" } }],
    ["a predicate", condition("Synced=Unknown")],
    ["requirements", { requirements: [{ path: "{.status.size}", operator: "in", values: [2, 3] }] }],
    ["CEL", { cel: "status.size > 1" }],
    ["a function", (object) => JSON.stringify(object).includes("Busy")],
    ["a mix", { all: ["exists", { not: { condition: "Synced=False" } }] }],
  ])("takes %s", async ([, until], { cluster }) => {
    await widgets.apply(cluster, "a");
    await widgets.setStatus(cluster, "a", { size: 1, conditions: [{ type: "Synced", status: "False" }] });
    const wait = startWait(cluster, widgets.ref("a"), { until });
    await wait.heard("kube.pending");
    await widgets.setStatus(cluster, "a", {
      size: 2,
      conditions: [{ type: "Synced", status: "Unknown", reason: "Busy" }],
    });
    expect(await wait.outcome).toMatchObject({
      status: "ready",
      objects: [{ object: { status: { size: 2 } } }],
    });
  });

  test("on a target replaces the wait's", async ({ cluster }) => {
    await widgets.apply(cluster, "a");
    await waitFor(cluster, [widgets.ref("a"), { ...widgets.ref("b"), until: "absent" }], { until: "exists" });
  });

  test("on a Secret keeps its data out of errors and events", async ({ cluster }) => {
    const live = await cluster.apply({
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "a" },
      data: { x: btoa("hunter2") },
    });
    const { onEvent, events } = recorder<WaitEvent>();
    const error = await failureOf(
      waitFor(cluster, live, {
        until: { requirements: [{ path: ".data.x", value: "" }] },
        timeout: 0,
        onEvent,
      }),
    );
    expect(error.code).toBe("TIMEOUT");
    expect(inspect([error, events], { depth: 9 })).not.toContain(btoa("hunter2"));
  });
});

describe.concurrent("many objects", () => {
  test("must be ready at the same time", async ({ cluster }) => {
    for (const name of ["a", "b"]) await widgets.apply(cluster, name);
    await widgets.setReady(cluster, "a");
    const wait = startWait(cluster, ["b", "a"].map(widgets.ref));
    await wait.heard("kube.ready");
    await widgets.setReady(cluster, "a", "False");
    await wait.pendingFor("Tested");
    await widgets.setReady(cluster, "b");
    await wait.heard("kube.ready", 2);
    await widgets.setReady(cluster, "a");
    expect((await wait.outcome).objects.map(({ name }) => name)).toEqual(["b", "a"]);
    expect(wait.of("kube.ready").map(({ object }) => object.name)).toEqual(["a", "b", "a"]);
  });

  test("may be none", async ({ connect }) => {
    expect(await waitFor(await connect(), [])).toMatchObject({ status: "ready", objects: [] });
  });
});

describe.concurrent("a selector", () => {
  const labels = { app: "web" };

  test("waits for a first match by default, and not with minCount 0", async ({ cluster, namespace }) => {
    const selector = { ...widgets.kind, namespace, labels };
    expect((await tryWaitFor(cluster, selector, { timeout: 0 })).error?.message).toContain(
      `Widget objects in ${namespace} with app=web: 0 matches, and at least 1 wanted`,
    );
    expect(await once(cluster, { ...selector, minCount: 0 })).toEqual(["ready"]);
  });

  test("assesses each match, also those that come later, and forgets those that go", async ({
    cluster,
    namespace,
  }) => {
    await widgets.apply(cluster, "unselected");
    await widgets.apply(cluster, "leaves", { labels });
    const wait = startWait(cluster, { ...widgets.kind, namespace, labels, minCount: 2 });
    await wait.pendingFor("TooFew");
    await widgets.apply(cluster, "a", { labels });
    await widgets.setReady(cluster, "a");
    await cluster.delete(widgets.ref("leaves"));
    await widgets.apply(cluster, "b", { labels });
    await widgets.setReady(cluster, "b");
    expect((await wait.outcome).objects).toMatchObject(
      ["a", "b"].map((name) => ({ name, verdict: { status: "ready" } })),
    );
  });

  test("by fields finds objects in all namespaces", async ({ cluster, namespace }) => {
    await cluster.apply(configMap(namespace));
    const { objects } = await waitFor(cluster, { ...CONFIG_MAP, fields: { "metadata.name": namespace } });
    expect(objects).toMatchObject([{ namespace }]);
  });

  test("is absent when its last match is gone", async ({ cluster, namespace }) => {
    for (const name of ["a", "b"]) await cluster.apply(configMap(name, {}, { labels }));
    const selector = { ...CONFIG_MAP, namespace, labels };
    const wait = startWait(cluster, selector, { until: "absent" });
    await wait.heard("kube.pending", 2);
    await cluster.delete(A);
    expect(await once(cluster, selector, { until: "absent" })).toEqual(["timeout", "Exists"]);
    await cluster.delete({ ...CONFIG_MAP, name: "b" });
    expect(await wait.outcome).toMatchObject({ status: "ready", objects: [] });
  });
});

describe.concurrent("a Job that its TTL deletes at once", () => {
  const spec = { ttlSecondsAfterFinished: 0 };
  const ends = [
    ["ready", {}],
    ["failed", { fault: "crash" }],
  ] as const;

  test.for(ends)("is %s by its last state", async ([status, simulation], { cluster, namespace }) => {
    const kind = { apiVersion: "batch/v1", kind: "Job" };
    const waits = [
      { ...kind, name: "a" },
      { ...kind, namespace, labels: { app: "a" } },
    ].map((target) => startWait(cluster, target));
    for (const wait of waits) await wait.heard("kube.pending");
    await cluster.apply(job("a", { spec, simulation }));
    for (const wait of waits) expect((await wait.outcome).status).toBe(status);
  });

  test.for(ends)(
    "is %s even if it was gone before the wait began",
    async ([status, simulation], { cluster }) => {
      const live = await cluster.apply(job("a", { spec, simulation }));
      await eventually(async () => !(await cluster.get({ ...live, name: "a" })));
      const { objects } = await tryWaitFor(cluster, live);
      expect(objects[0]?.verdict).toMatchObject({ status, reason: expect.not.stringMatching("Deleted") });
    },
  );

  test("has not succeeded just because it is gone", async ({ cluster }) => {
    const live = await cluster.apply(job("a", { simulation: { fault: "hang" } }));
    await cluster.delete({ ...live, name: "a" });
    await expect(waitFor(cluster, live)).rejects.toThrow("was never seen to finish");
  });
});

describe.concurrent("with no request", () => {
  test("a dry run succeeds for any target", async ({ fronted, front }) => {
    const { status, objects } = await waitFor(fronted, [A, { ...newKind(), labels: "a=b" }, configMap("b")], {
      dryRun: true,
    });
    expect([status, objects[0]?.verdict.reason, front.requests]).toEqual(["ready", "DryRun", []]);
  });

  test.for<[string, unknown, object?]>([
    ["target.nme: unknown option", { ...CONFIG_MAP, nme: "a" }],
    ["target.name: is required", { ...CONFIG_MAP, name: undefined }],
    ["target.labels: unknown option", { ...A, labels: "a=b" }],
    ["targets[1].minCount", [A, { ...CONFIG_MAP, minCount: -1 }]],
    ["target.kind: is required", { metadata: { name: "a" } }],
    ["target: expected an object", "deployment/web"],
    ["did you mean timeout?", A, { timeuot: "1s" }],
    ["gracePeriod: expected milliseconds", A, { gracePeriod: "soon" }],
    ["condition.type", A, { until: { condition: { status: "True" } } }],
  ])("bad input is refused, even in a dry run: %s", async ([message, target, options], { connect }) => {
    await expect(
      tryWaitFor(await connect(), target as never, { dryRun: true, ...options }),
    ).rejects.toMatchObject({
      code: "INVALID_INPUT",
      message: expect.stringContaining(message),
    });
  });
});

import { defineRule } from "@longshore/readiness";
import { simulate } from "@longshore/testing";
import { createDeadline, manualClock } from "@longshore/waiter";
import { describe, expect } from "vitest";
import { CONFIG_MAP, DEPLOYMENT, eventually, failureOf, test, useWidgets } from "../../test/cluster-test.js";
import { hang } from "../../test/front.js";
import { once, startWait } from "../../test/waits.js";
import { deployment, job } from "../../test/workloads.js";
import { type LiveObject, type WaitErrorDetails, waitFor } from "../index.js";

const widgets = useWidgets();
const A = { ...CONFIG_MAP, name: "a" };
const WEB = { ...DEPLOYMENT, name: "web" };

/** A widget has the verdict that its status spells out. */
const rules = [
  defineRule<LiveObject>({
    group: "*.example.com",
    assess: ({ status }) => ({
      status: "pending",
      reason: "Told",
      message: "as reportedCauses",
      ...(status as object),
    }),
  }),
];

describe.concurrent("the timeout", () => {
  test("is one for all targets, ends on time, and gives each object's reason", async ({
    cluster,
    namespace,
  }) => {
    const clock = manualClock();
    await widgets.apply(cluster, "a");
    await widgets.apply(cluster, "b");
    await widgets.setStatus(cluster, "b", { message: "2 of 3 gears turning" });
    const wait = startWait(cluster, [widgets.ref("a"), widgets.ref("b"), A], { timeout: "2m", clock, rules });
    await wait.heard("kube.pending", 3);
    await clock.advance("1m59s");
    await widgets.setStatus(cluster, "a", { status: "ready" });
    await wait.heard("kube.ready");
    await clock.advance("1h");

    const { status, elapsed, error } = await wait.outcome;
    expect([status, elapsed, error?.code]).toEqual(["timeout", 120_000, "TIMEOUT"]);
    expect(error?.message.split("\n")).toEqual([
      "Timed out after 2m waiting for 2 objects. Raise the timeout if it needs longer.",
      `  - Widget ${namespace}/b: 2 of 3 gears turning`,
      `  - ConfigMap ${namespace}/a: does not exist`,
    ]);
  });

  test("of 0 is one read", async ({ fronted, front }) => {
    expect(await once(fronted, A)).toEqual(["timeout", "NotFound"]);
    expect(front.seen("list")).toHaveLength(1);
  });

  test("ends a request that hangs", async ({ fronted, front }) => {
    const clock = manualClock();
    front.inject("list", hang);
    const wait = startWait(fronted, A, { clock });
    const request = await eventually(() => front.seen("list")[0]);
    await clock.advance("5m");
    expect((await wait.outcome).error?.message).toContain("has not been read yet");
    await eventually(() => !request?.open);
  });

  test("may be a deadline's, whose error gains the reasons", async ({ cluster }) => {
    const clock = manualClock();
    const deadline = createDeadline("1m", { clock });
    deadline.checkpoint("readiness");
    const wait = startWait(cluster, A, { signal: deadline.signal });
    await wait.heard("kube.pending");
    await clock.advance("1m");
    expect((await wait.outcome).error).toMatchObject({
      code: "TIMEOUT",
      message: expect.stringMatching(/readiness.*\n.*does not exist/),
    });
  });

  test("shows ten objects, and counts the rest", async ({ cluster }) => {
    const targets = Array.from({ length: 25 }, (_, index) => ({ ...CONFIG_MAP, name: `a${index}` }));
    const { message, details } = await failureOf<WaitErrorDetails>(waitFor(cluster, targets, { timeout: 0 }));
    expect(message.split("\n").slice(11)).toEqual(["  - and 15 more"]);
    expect(details.objects).toHaveLength(25);
  });
});

describe.concurrent("a wait rejects, even where it returns outcomes,", () => {
  test("when its signal fires, or has fired", async ({ cluster }) => {
    const stop = new AbortController();
    const wait = startWait(cluster, A, { signal: stop.signal });
    await wait.heard("kube.pending");
    stop.abort();
    await expect(wait.outcome).rejects.toMatchObject({ code: "ABORTED" });
    await expect(once(cluster, A, { signal: stop.signal })).rejects.toMatchObject({ code: "ABORTED" });
  });

  test("when the cluster is closed", async ({ cluster }) => {
    const wait = startWait(cluster, A, { until: "exists" });
    await wait.heard("kube.pending");
    await cluster.close();
    await expect(wait.outcome).rejects.toMatchObject({ code: "KUBE_CLOSED" });
  });

  test("when it may not read, which proves no absence", async ({ restricted }) => {
    await expect(startWait(await restricted([]), A, { until: "absent" }).outcome).rejects.toMatchObject({
      code: "KUBE_FORBIDDEN",
    });
  });
});

describe.concurrent("failed", () => {
  test("ends the wait at once, whatever else is pending, with the cause", async ({ cluster }) => {
    const live = await cluster.apply(
      job("a", { simulation: { fault: "crash", exitCode: 3, log: "no database" } }),
    );
    const error = await failureOf(waitFor(cluster, [A, live], { clock: manualClock() }));
    expect(error).toMatchObject({
      code: "KUBE_FAILED",
      retryable: false,
      subject: `Job ${cluster.namespace}/a`,
    });
    expect(error.message).toMatch(/code 3[^]*no database/);
    expect((await failureOf(waitFor(cluster, live, { logLines: 0 }))).message).not.toContain("no database");
  });

  test("has its cause even if the watch of pods lags", async ({ cluster, fronted, front, namespace }) => {
    front.inject(({ verb, path }) => verb === "watch" && path.endsWith("/pods"), hang);
    const live = await cluster.apply(job("a", { simulation: { fault: "hang" } }));
    const wait = startWait(fronted, live);
    await eventually(() => front.seen("watch", "pods").length);
    const pod = await eventually(
      async () => (await cluster.list({ apiVersion: "v1", kind: "Pod", namespace }))[0],
    );
    const annotations = simulate({ fault: "crash", exitCode: 3 });
    await cluster.patch({ ...pod, name: pod.metadata.name }, { metadata: { annotations } });
    expect((await wait.outcome).error?.message).toContain("exited with code 3");
  });
});

describe.concurrent("stuck", () => {
  test("ends the wait after 60 s", async ({ cluster }) => {
    const clock = manualClock();
    await widgets.apply(cluster, "a");
    const wait = startWait(cluster, widgets.ref("a"), { clock, rules });
    await wait.heard("kube.pending");
    await clock.advance("1m");
    await widgets.setStatus(cluster, "a", { status: "stuck" });
    await wait.heard("kube.stuck");
    await clock.advance("59s");
    await widgets.setStatus(cluster, "a", { message: "in other words" });
    await wait.heard("kube.stuck", 2);
    await clock.advance("1s");
    expect(await wait.outcome).toMatchObject({
      status: "stuck",
      elapsed: 120_000,
      error: { code: "KUBE_STUCK", message: expect.stringContaining("has been stuck for 1m") },
    });
  });

  test.for(["progress", "a new spec"])("gets a new grace period after %s", async (news, { cluster }) => {
    const clock = manualClock();
    await widgets.apply(cluster, "a");
    await widgets.setStatus(cluster, "a", { status: "stuck" });
    const wait = startWait(cluster, widgets.ref("a"), { clock, rules, gracePeriod: "10s" });
    await wait.heard("kube.stuck");
    await clock.advance("9s");
    if (news === "progress") await widgets.setStatus(cluster, "a", { status: "pending" });
    else await widgets.apply(cluster, "a", {}, { size: 2 });
    await widgets.setStatus(cluster, "a", { status: "stuck", message: "again" });
    await wait.heard("kube.stuck", 2);
    await clock.advance("9s");
    await widgets.setStatus(cluster, "a", { status: "ready" });
    expect((await wait.outcome).status).toBe("ready");
  });

  test("a mistyped image is an event at once, and the error's cause", async ({ cluster }) => {
    const clock = manualClock();
    await waitFor(cluster, await cluster.apply(deployment("web")));
    const wait = startWait(cluster, await cluster.apply(deployment("web", { image: "web:missing" })), {
      clock,
    });
    await wait.heard("kube.cause");
    expect(wait.of("kube.cause")).toMatchObject([
      { level: "warning", cause: { type: "image", image: "web:missing" } },
    ]);
    await clock.advance("1m");
    expect((await wait.outcome).error).toMatchObject({
      code: "KUBE_STUCK",
      message: expect.stringContaining("web:missing"),
    });
    await cluster.delete(WEB);
  });

  test("a crash loop keeps its grace period through its restarts", async ({ cluster, namespace }) => {
    const clock = manualClock();
    const live = await cluster.apply(deployment("web", { simulation: { fault: "crash" } }));
    const restarts = (count: number) =>
      waitFor(
        cluster,
        { apiVersion: "v1", kind: "Pod", namespace },
        { until: { cel: `status.containerStatuses[0].restartCount >= ${count}` }, gracePeriod: Infinity },
      );
    // The run after the first crash counts as progress, and would end the grace period.
    await restarts(2);
    const wait = startWait(cluster, live, { clock });
    await eventually(() => wait.of("kube.cause").some(({ cause }) => cause.status === "stuck"));
    await clock.advance("59s");
    await restarts(3);
    await clock.advance("1s");
    expect((await wait.outcome).status).toBe("stuck");
    await cluster.delete(WEB);
  });

  test("a rollout that heals within the grace period succeeds", async ({ cluster }) => {
    const clock = manualClock();
    const containers = [{ name: "main", image: "web", envFrom: [{ secretRef: { name: "late" } }] }];
    const wait = startWait(cluster, await cluster.apply(deployment("web", { pod: { containers } })), {
      clock,
    });
    await wait.heard("kube.cause");
    await clock.advance("59s");
    await cluster.apply({ apiVersion: "v1", kind: "Secret", metadata: { name: "late" } });
    expect(await wait.outcome).toMatchObject({ status: "ready", objects: [{ causes: [] }] });
  });

  test("a pod that only lacks a node has all the time, unless the caller limits it", async ({ cluster }) => {
    const clock = manualClock();
    const live = await cluster.apply(deployment("web", { pod: { nodeSelector: { gpu: "yes" } } }));
    const patient = startWait(cluster, live, { clock });
    const strict = startWait(cluster, live, { clock, schedulingGracePeriod: "2m" });
    for (const wait of [patient, strict]) await wait.heard("kube.cause");
    await clock.advance("2m");
    expect((await strict.outcome).status).toBe("stuck");
    await clock.advance("3m");
    expect((await patient.outcome).error).toMatchObject({
      code: "TIMEOUT",
      message: expect.stringContaining("node affinity/selector"),
    });
    await cluster.delete(WEB);
  });

  test("a broken pod does not end a wait for something else", async ({ cluster }) => {
    const clock = manualClock();
    const live = await cluster.apply(deployment("web", { image: "web:missing" }));
    const wait = startWait(cluster, live, { clock, until: ({ metadata }) => Boolean(metadata.labels?.seen) });
    await wait.heard("kube.cause");
    await clock.advance("2m");
    await cluster.patch(WEB, { metadata: { labels: { seen: "yes" } } });
    expect((await wait.outcome).status).toBe("ready");
    await cluster.delete(WEB);
  });

  test("without the right to read more, the error is only shorter", async ({ cluster, restricted }) => {
    const reader = await restricted([
      { apiGroups: ["apps"], resources: ["deployments"], verbs: ["list", "watch"] },
    ]);
    await cluster.apply(deployment("web", { image: "web:missing" }));
    await waitFor(cluster, WEB, { until: { cel: "status.replicas == 1" } });
    await expect(waitFor(reader, WEB, { timeout: 0 })).rejects.toThrow(
      /^Timed out[^]*could not read replicasets/,
    );
    await cluster.delete(WEB);
  });
});

test.concurrent.for([
  ["missing", undefined, 'until: "exists"'],
  [
    "unreadable",
    { phase: "Cruising" },
    'until: {"requirements":[{"path":".status.phase","value":"Cruising"}]}',
  ],
] as const)(
  "a status that stays %s is reported after 5 s, with a check",
  async ([, status, check], { cluster }) => {
    await widgets.apply(cluster, "a");
    if (status) await widgets.setStatus(cluster, "a", status);
    const clock = manualClock();
    const wait = startWait(cluster, widgets.ref("a"), { clock });
    await wait.heard("kube.pending");
    await clock.advance("5s");
    expect(wait.of("kube.warning")).toMatchObject([{ message: expect.stringContaining(check) }]);
    await widgets.setReady(cluster, "a");
    expect((await wait.outcome).status).toBe("ready");
  },
);

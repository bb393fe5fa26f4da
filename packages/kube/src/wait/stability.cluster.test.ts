import { manualClock } from "@longshore/waiter";
import { describe, expect } from "vitest";
import { DEPLOYMENT, eventually, test } from "../../test/cluster-test.js";
import { once, startWait } from "../../test/waits.js";
import { deployment } from "../../test/workloads.js";
import { type Cluster, waitFor } from "../index.js";
import { notYetStable } from "./stability.js";

const POD = { apiVersion: "v1", kind: "Pod", name: "web" };
const STATES = {
  crashed: { waiting: { reason: "CrashLoopBackOff" } },
  running: { running: {} },
};

/** A wait that has seen a pod crash. No scheduler takes the pod, so its status is what the test writes. */
async function afterCrash(cluster: Cluster) {
  const spec = { schedulerName: "none", containers: [{ name: "app", image: "web" }] };
  await cluster.apply({ apiVersion: "v1", kind: "Pod", metadata: { name: "web" }, spec });
  const show = (state: keyof typeof STATES, phase = "Running") => {
    const ready = state === "running";
    const lastState = { terminated: { exitCode: 3 } };
    const app = {
      name: "app",
      image: "web",
      imageID: "",
      restartCount: 2,
      ready,
      state: STATES[state],
      lastState,
    };
    const status = {
      phase,
      conditions: [{ type: "Ready", status: ready ? "True" : "False" }],
      containerStatuses: [app],
    };
    return cluster.patch(POD, { status }, { subresource: "status" });
  };
  await show("crashed");
  const clock = manualClock();
  const wait = startWait(cluster, POD, { clock, logLines: 0 });
  await wait.heard("kube.cause");
  return { clock, wait, show };
}

describe.concurrent("a pod that has crashed", () => {
  test("is not ready for running a moment, and keeps its grace period", async ({ cluster }) => {
    const { clock, wait, show } = await afterCrash(cluster);
    await show("running");
    await wait.pendingFor("Stabilizing");
    await clock.advance("4s");
    await show("crashed");
    await eventually(() => wait.of("kube.stuck").length === 2);
    await clock.advance("56s");
    expect(await wait.outcome).toMatchObject({ status: "stuck", objects: [{ causes: [{ exitCode: 3 }] }] });
  });

  test("is ready once it has stayed so, even if that outlasts the grace period", async ({ cluster }) => {
    const { clock, wait, show } = await afterCrash(cluster);
    await clock.advance("59s");
    await show("running");
    await wait.pendingFor("Stabilizing");
    await clock.advance("2s");
    await cluster.get(POD);
    expect(wait.settled).toBe(false);
    await clock.advance("3s");
    expect((await wait.outcome).status).toBe("ready");
  });

  test("is ready at once if it has run to its end", async ({ cluster }) => {
    const { wait, show } = await afterCrash(cluster);
    await show("crashed", "Succeeded");
    expect((await wait.outcome).status).toBe("ready");
  });
});

describe.concurrent("stableFor", () => {
  const ago = (seconds: number) => new Date(Date.now() - seconds * 1000).toISOString();
  const PROBE = { readinessProbe: { tcpSocket: { port: 80 } } };

  test.for([
    ["that is new", {}, { up: 0 }, "Stabilizing"],
    ["that is new, and has a probe", PROBE, { up: 0 }, "Ready"],
    ["that has been up for longer", {}, { up: 40 }, "Ready"],
    ["that is new, on a node whose clock lags", {}, { up: 600, lag: 600 }, "Stabilizing"],
    ["that has not outlasted its last run", {}, { up: 40, lastRun: 50 }, "Stabilizing"],
    ["in a crash loop, with a probe", PROBE, { up: 0, lastRun: 2 }, "Stabilizing"],
    ["that has outlasted its last run", {}, { up: 40, lastRun: 2 }, "Ready"],
    ["that was restarted after a long run", {}, { up: 40, lastRun: 3600 }, "Ready"],
  ] as const)("a container %s", async ([, probe, times, reason], { cluster }) => {
    const { up, lastRun, lag } = { lastRun: 0, lag: 0, ...times };
    const spec = { schedulerName: "none", containers: [{ name: "app", image: "web", ...probe }] };
    await cluster.apply({ apiVersion: "v1", kind: "Pod", metadata: { name: "web" }, spec });
    const app = {
      ...{ name: "app", image: "web", imageID: "", ready: true, restartCount: lastRun ? 1 : 0 },
      state: { running: { startedAt: ago(up) } },
      lastState: lastRun
        ? { terminated: { exitCode: 1, startedAt: ago(up + lastRun), finishedAt: ago(up) } }
        : {},
    };
    const status = {
      phase: "Running",
      startTime: ago(lag),
      conditions: [{ type: "Ready", status: "True" }],
      containerStatuses: [app],
    };
    await cluster.patch(POD, { status }, { subresource: "status" });
    expect((await once(cluster, POD, { stableFor: "30s" }))[1]).toBe(reason);
    expect(await once(cluster, POD, { stableFor: 0 })).toEqual(["ready", "Ready"]);
  });

  // The shared node reports its containers as a minute old, so only a longer window holds them back.
  test("holds workloads back for the window, with one list of pods for all", async ({
    cluster,
    fronted,
    front,
  }) => {
    const applied = await Promise.all([..."abcd"].map((name) => cluster.apply(deployment(name))));
    const live = (await waitFor(cluster, applied)).objects.map(({ object }) => object!);
    expect(await notYetStable(fronted, live, {})).toEqual([]);
    expect(front.seen("list", "pods")).toHaveLength(1);
    expect(await notYetStable(cluster, live.slice(1), { stableFor: "1h" })).toEqual(live.slice(1));

    const clock = manualClock();
    const wait = startWait(cluster, applied, { clock, stableFor: "1h", timeout: "2h" });
    await wait.heard("kube.pending", 4);
    expect(wait.events[0]?.message).toMatch(
      /container main of pod .* has no readiness probe, so it must stay up for 1h/,
    );
    await clock.advance("1h");
    expect((await wait.outcome).status).toBe("ready");
  });

  test("lists pods again after a failure", async ({ cluster }) => {
    const applied = await cluster.apply(deployment("a"));
    const live = (await waitFor(cluster, applied)).objects.flatMap(({ object }) => object ?? []);
    let failures = 2;
    const list: Cluster["list"] = (selector, options) =>
      selector.kind === "Pod" && failures-- > 0
        ? Promise.reject(new Error("etcd is down"))
        : cluster.list(selector, options);
    expect(await notYetStable({ ...cluster, list }, live, {})).toEqual(live);
    const wait = startWait({ ...cluster, list }, applied);
    expect((await wait.outcome).status).toBe("ready");
    expect(wait.events[0]?.message).toContain("etcd is down");
  });

  test("goes by the workload's status where pods cannot be listed", async ({ cluster, restricted }) => {
    const reader = await restricted([
      { apiGroups: ["apps"], resources: ["deployments"], verbs: ["list", "watch"] },
    ]);
    const clock = manualClock();
    const wait = startWait(reader, { ...DEPLOYMENT, name: "a" }, { clock });
    await wait.heard("kube.pending");
    await cluster.apply(deployment("a"));
    await wait.pendingFor("Stabilizing");
    await clock.advance("5s");
    expect((await wait.outcome).status).toBe("ready");
    expect((await once(reader, { ...DEPLOYMENT, name: "a" }))[0]).toBe("ready");
  });
});

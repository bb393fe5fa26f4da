import { manualClock } from "@longshore/waiter";
import { describe, expect } from "vitest";
import { eventually, test } from "../../test/cluster-test.js";
import { startWait } from "../../test/waits.js";
import type { Cluster } from "../index.js";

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

describe.concurrent("what a wait has seen crash", () => {
  test("is not ready for running a moment, and keeps its grace period", async ({ cluster }) => {
    const { clock, wait, show } = await afterCrash(cluster);
    await show("running");
    await wait.pendingFor("Probation");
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
    await wait.pendingFor("Probation");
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

import assert from "node:assert/strict";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { findProgram } from "@longshore/testing";
import { median, type Row, speedRow } from "../harness.js";
import type { Lab } from "./lab.js";

const ROUNDS = 3;
/** How many pods each round has. They share the time that it takes to settle. */
const PODS = 9;
/** A rollout takes seconds, so the change finds a program that has finished starting. */
const SETTLING = 1000;
const POD = { apiVersion: "v1", kind: "Pod" };
const READY = {
  phase: "Running",
  conditions: [{ type: "Ready", status: "True" }],
  containerStatuses: [
    { name: "main", image: "web", imageID: "", ready: true, restartCount: 0, state: { running: {} } },
  ],
};

// No scheduler has this name, so the pod's status changes only when we write it.
// Without a probe, `stableFor` would add its five seconds, which the peers do not wait for.
const pod = (name: string) => ({
  ...POD,
  metadata: { name },
  spec: {
    schedulerName: "none",
    containers: [{ name: "main", image: "web", readinessProbe: { tcpSocket: { port: 80 } } }],
  },
});

/**
 * From the write that makes a pod ready until a program that is already watching says so. Each contestant is a
 * process of its own, and this one only writes and reads the clock. The write takes most of the time and varies
 * more than the contestants differ, so both wait for the same one.
 */
export async function latencyRows(lab: Lab): Promise<Row[]> {
  const [kubectl, helm] = [await findProgram("kubectl"), await findProgram("helm")];
  const chart = join(lab.folder, "chart");
  await mkdir(join(chart, "templates"), { recursive: true });
  await writeFile(join(chart, "Chart.yaml"), "apiVersion: v2\nname: pod\nversion: 1.0.0\n");
  await writeFile(join(chart, "templates", "pod.yaml"), JSON.stringify(pod("{{ .Release.Name }}")));

  const peers = {
    kubectl: (name: string) =>
      lab.start(kubectl, ["wait", `pod/${name}`, "--for=condition=Ready", "--timeout=5m"]),
    helm: (name: string) => lab.start(helm, ["install", name, chart, "--wait"]),
  };

  async function race(
    peer: keyof typeof peers,
    names: string[],
  ): Promise<{ ours: number; theirs: number }[]> {
    const meter = await lab.meter();
    if (peer === "kubectl") for (const name of names) await lab.admin.create(pod(name));
    const waits = names.map((name) => ({
      name,
      both: Promise.all([lab.startOurs([{ ...POD, name }]), peers[peer](name)]),
    }));
    for (const name of names) {
      await meter.watching("longshore", name);
      await meter.watching(peer, peer === "helm" ? "/pods" : name);
    }
    await sleep(SETTLING);

    const samples = [];
    for (const { name, both } of waits) {
      const changedAt = performance.now();
      await lab.admin.patch({ ...POD, name }, { status: READY }, { subresource: "status" });
      const [ours, theirs] = await both;
      assert(
        Math.min(ours.printedAt, theirs.printedAt) > changedAt,
        `A wait returned before ${name} was ready.`,
      );
      samples.push({ ours: ours.printedAt - changedAt, theirs: theirs.printedAt - changedAt });
      // The server is still clearing up after the programs that have just gone.
      await sleep(20);
    }
    return samples;
  }

  async function row(peer: keyof typeof peers, command: string, pods: number): Promise<Row> {
    const samples = [];
    for (let round = 0; round < ROUNDS; round++) {
      const names = Array.from({ length: pods }, (_, index) => `${peer}-${round}-${index}-pod`);
      samples.push(...(await race(peer, names)));
    }
    const first = samples.filter(({ ours, theirs }) => ours <= theirs).length;
    return speedRow(
      `From the status change to the return (ours first in ${first} of ${samples.length})`,
      median(samples.map(({ ours }) => ours)),
      [command, median(samples.map(({ theirs }) => theirs))],
      1,
    );
  }

  // Helm watches every pod of the namespace, so it gets one at a time.
  return [await row("kubectl", "`kubectl wait`", PODS), await row("helm", "`helm install --wait`", 1)];
}

// A preview of unchanged charts against `helm upgrade --dry-run=server`, on one real API server.
import assert from "node:assert/strict";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type KubernetesPlugin, kubernetes } from "@longshore/deployer";
import { createStack, fileState, type Program } from "@longshore/engine";
import { findProgram, startCluster } from "@longshore/testing";
import { compare, report, run, speedRow } from "./harness.js";

const CHARTS = Number(process.env.LONGSHORE_BENCH_CHARTS ?? 20);

const folder = await mkdtemp(join(tmpdir(), "longshore-bench-"));
const [helm, server] = await Promise.all([findProgram("helm"), startCluster()]);
const env = { ...process.env, KUBECONFIG: server.kubeconfig, HOME: folder };

try {
  const namespace = await server.createNamespace("bench");
  const names = Array.from({ length: CHARTS }, (_, index) => `app-${index}`);
  const chartOf = (name: string) => join(folder, "charts", name);
  await mkdir(join(folder, "charts"));
  for (const name of names) await run(helm, ["create", chartOf(name)], { env });
  const values = join(folder, "values.yaml");
  await writeFile(values, "replicaCount: 0\n");

  // One after the other, as helm is run.
  const program: Program<[KubernetesPlugin]> = async (scope) => {
    for (const name of names)
      await scope.kubernetes.release(name, { namespace, chart: chartOf(name), values, readiness: false });
  };
  // A new stack each time, so that it connects and discovers again, as a new process would.
  const stack = () =>
    createStack({
      name: "bench",
      plugins: [kubernetes({ cluster: { kubeconfig: server.kubeconfig } })],
      state: fileState(join(folder, "state")),
    });
  await stack().up(program);

  const time = await compare({
    ours: { run: async () => assert.deepEqual((await stack().preview(program)).changes, []) },
    peer: {
      async run() {
        for (const name of names)
          await run(
            helm,
            ["upgrade", name, chartOf(name), "-n", namespace, "-f", values, "--dry-run=server"],
            { env },
          );
      },
    },
  });
  report("Preview", [
    speedRow(`${CHARTS} unchanged charts`, time.ours, ["helm upgrade --dry-run=server", time.peer], 3),
  ]);
} finally {
  await server.stop();
  await rm(folder, { recursive: true });
}

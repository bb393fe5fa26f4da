import { execFile } from "node:child_process";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { sharedCluster } from "@longshore/testing";
import { expect, test } from "vitest";
import { tool } from "../test/tool.ts";

const cluster = sharedCluster();

test("the gate passes a good release, and names the image of a bad one and goes back", async ({
  onTestFinished,
}) => {
  const folder = await mkdtemp(join(tmpdir(), "longshore-gate-"));
  const namespace = await cluster.createNamespace("gate");
  onTestFinished(() => rm(folder, { recursive: true }));
  onTestFinished(() => cluster.kubectl(["delete", "namespace", namespace, "--wait=false"]));
  const KUBECONFIG = await cluster.kubeconfigFor({ user: "ci", groups: ["system:masters"], namespace });
  await tool("helm", ["create", join(folder, "web")]);
  const { name } = await cluster.registry.pushImage("gate/web:1.0", { busybox: true });

  async function gate(tag, GRACE_PERIOD) {
    const values = join(folder, "values.json");
    await writeFile(
      values,
      JSON.stringify({
        image: { repository: name.replace(":1.0", ""), tag },
        livenessProbe: null,
        readinessProbe: null,
      }),
    );
    const args = [
      "--import",
      "tsx",
      join(import.meta.dirname, "gate.ts"),
      "web",
      join(folder, "web"),
      values,
    ];
    const env = { ...process.env, KUBECONFIG, GRACE_PERIOD };
    return promisify(execFile)(process.execPath, args, { env }).catch((failure) => failure);
  }

  // On a busy node even a good pod can be stuck for a while, such as on a volume that the kubelet has yet to sync.
  expect((await gate("1.0", "2m")).stdout).toContain("web is ready at revision 1");
  const failure = await gate("1.O", "2s");
  expect(failure.code).toBe(1);
  expect(failure.stderr).toMatch(/gate\/web:1\.O.*not found/s);
  expect(await cluster.kubectl(["get", "deployment/web", "-n", namespace, "-o", "jsonpath={..image}"])).toBe(
    name,
  );
});

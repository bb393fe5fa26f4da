import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connectCluster } from "@longshore/kube";
import { sharedCluster, startRegistry } from "@longshore/testing";
import { expect, test } from "vitest";
import { tool } from "../test/tool.ts";
import { install, pack } from "./bundle.ts";

const cluster = sharedCluster();

test("a chart and its image go through one file, and run from the inner registry", async ({
  onTestFinished,
}) => {
  const folder = await mkdtemp(join(tmpdir(), "longshore-air-gap-"));
  const [outer, namespace] = await Promise.all([startRegistry(), cluster.createNamespace("air-gap")]);
  const connection = await connectCluster({ kubeconfig: cluster.kubeconfig });
  onTestFinished(async () => {
    await Promise.all([outer.stop(), connection.close(), rm(folder, { recursive: true })]);
    await cluster.kubectl(["delete", "namespace", namespace, "--wait=false"]);
  });
  const command = ["/bin/sh", "-c", "trap 'exit 0' TERM; httpd -f -h /www & wait"];
  const files = { "www/index.html": "Hello\n" };
  const image = await outer.pushImage("air-gap/web:1.0", { busybox: true, command, files });
  await tool("helm", ["package", join(import.meta.dirname, "../demo/chart"), "-d", folder]);
  await tool("helm", ["push", "--plain-http", join(folder, "web-0.1.0.tgz"), `oci://${outer.host}/charts`]);
  const valuesFor = (host: string) => ({ image: { repository: `${host}/air-gap/web`, tag: "1.0" } });

  const file = join(folder, "bundle.tar");
  const { images } = await pack(`${outer.host}/charts/web:0.1.0`, valuesFor(outer.host), file);
  expect(images).toEqual([image.name]);
  await outer.stop();

  const inner = cluster.registry.host;
  const deploy = (host: string) =>
    install(file, inner, connection, { name: "web", namespace, values: valuesFor(host) });
  await expect(deploy(outer.host)).rejects.toThrow(image.name);
  await deploy(inner);
  const running = "jsonpath={.items[*].status.containerStatuses[?(@.ready==true)].imageID}";
  expect(await cluster.kubectl(["get", "pods", "-n", namespace, "-o", running])).toBe(
    `${inner}/air-gap/web@${image.digest}`,
  );
});

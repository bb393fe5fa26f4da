import { sharedCluster } from "@longshore/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { crd, crdVersion, createProject } from "../test/project.js";
import { generateCrds } from "./generate.js";

const project = createProject();

test("a cluster's CRD gives the same types as its file", async () => {
  const cluster = sharedCluster();
  const group = "typegen.example.com";
  const input = crd(group, "Shop", [
    crdVersion("v1", { type: "object", properties: { size: { type: "integer" } } }),
  ]);
  await cluster.kubectl(["apply", "-f", "-"], { input });
  vi.stubEnv("KUBECONFIG", cluster.kubeconfig);
  onTestFinished(() => void vi.unstubAllEnvs());

  const { text } = await generateCrds([], { cluster: true, group: [group] });
  expect(text).toContain("size?: number");
  expect(await generateCrds([project.write("crds", { "shop.json": input })], {})).toEqual({ text });
});

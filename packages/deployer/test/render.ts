import { type Cluster, connectCluster } from "@longshore/kube";
import { sharedCluster } from "@longshore/testing";
import { afterAll, type TestContext } from "vitest";
import { chartYaml, configMap } from "./helm.js";
import { type Files, scratchFolder } from "./scratch-files.js";
import { packChart } from "@longshore/helm/internal";
import { helmRenderer } from "../src/charts/helm-renderer.js";
import { type ChartRequest, prepareChart, type RenderedChart } from "../src/charts/prepare.js";

export const shared = sharedCluster();
export const cluster = await connectCluster({ kubeconfig: shared.kubeconfig });
export const namespace = await shared.createNamespace("render");
afterAll(() => cluster.close());

export interface Given extends Partial<ChartRequest> {
  revision?: number;
  cluster?: Cluster;
  signal?: AbortSignal;
}

export async function renderWith(
  command: string | undefined,
  context: TestContext,
  files: Files,
  given: Given = {},
) {
  const { revision = 1, signal, cluster: through = cluster, ...request } = given;
  const chart = await scratchFolder({ "Chart.yaml": chartYaml("web"), ...files }, context);
  const options = {
    cluster: through,
    renderer: command === undefined ? undefined : helmRenderer({ command }),
  };
  const prepared = await prepareChart({ chart, name: "shop", namespace, ...request }, options);
  return prepared.render({ revision, isUpgrade: revision > 1 }, { signal });
}

export const packaged = (files: Record<string, string>) =>
  packChart(Object.entries(files).map(([path, text]) => [path, Buffer.from(text)]));
export const prints = (actions: Record<string, string>): Files => ({
  "templates/a.yaml": configMap("a", actions),
});
export const dataOf = ({ objects }: RenderedChart) =>
  Object.fromEntries(objects.map(({ object }) => [object.metadata.name, object.data]));
export const caught = (work: Promise<unknown>) =>
  work.then(
    () => undefined,
    (error: unknown) => error,
  );

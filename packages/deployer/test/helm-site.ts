import { type Cluster, connectCluster } from "@longshore/kube";
import { sharedCluster } from "@longshore/testing";
import { afterAll, type TestContext } from "vitest";
import { helmRenderer } from "../src/charts/index.js";
import { createDeployer } from "../src/deployer.js";
import type { DeployerEvent } from "../src/spec/events.js";
import { helmStorage } from "../src/helm/storage.js";
import type { ReleaseSpec } from "../src/spec/spec.js";
import { type Helm, helm4 } from "./helm.js";
import { type Files, scratchFolder } from "./scratch-files.js";

const shared = sharedCluster();
export const cluster: Cluster = await connectCluster({ kubeconfig: shared.kubeconfig });
afterAll(() => cluster.close());

/** The server validates all the same, and helm is spared reading megabytes of schemas. */
const QUICKLY = "--disable-openapi-validation";

/** A namespace in which both helm and a deployer can work on the release `shop` of one chart. */
export async function helmSite(
  context: TestContext,
  files: (namespace: string) => Files,
  helm: Helm = helm4,
) {
  const namespace = await shared.createNamespace("helm");
  const chart = await scratchFolder(files(namespace), context);
  const events: DeployerEvent[] = [];
  // Longshore's own renderer prints what Helm 4 does.
  const renderer = helm.major === 3 ? helmRenderer({ command: helm.command }) : undefined;
  const deployer = createDeployer({ cluster, renderer, onEvent: (event) => events.push(event) });
  const ref = { name: "shop", namespace };
  const helmOf =
    ({ run }: Helm) =>
    (verb: string, ...args: string[]) => {
      const flags = [
        `--namespace=${namespace}`,
        ...(verb === "install" || verb === "upgrade" ? [QUICKLY] : []),
      ];
      return run([verb, ...args, ...flags], { KUBECONFIG: shared.kubeconfig, HELM_QPS: "1000" });
    };

  return {
    ...{ namespace, chart, deployer, ref, events },
    history: helmStorage(cluster, ref),
    deploy: (spec: Partial<ReleaseSpec> = {}) => deployer.reconcile({ ...ref, chart, ...spec }),
    helmOf,
    helm: helmOf(helm),
    get: (kind: string, name: string) => {
      const apiVersion = { Deployment: "apps/v1", Job: "batch/v1" }[kind] ?? "v1";
      return cluster.get({ apiVersion, kind, namespace, name });
    },
  };
}

export type HelmSite = Awaited<ReturnType<typeof helmSite>>;

import { secret } from "@longshore/core";
import { expectTypeOf, test } from "vitest";
import type { Deployer, ObjectResource, ReleaseResource, Transform } from "../../deployer/src/index.js";
import { type Cluster, type Manifest, waitFor } from "../../kube/src/index.js";
import {
  type KubernetesManifest,
  manifest,
  manifestWith,
  type V1Container,
  type V1Deployment,
} from "./index.js";

declare const cluster: Cluster;
declare const deployer: Deployer;
declare const release: NonNullable<ReleaseResource["~signature"]>;
declare const object: NonNullable<ObjectResource["~signature"]>;

const metadata = { name: "web" };
const container: V1Container = {
  name: "web",
  env: [{ name: "TOKEN", value: secret("t") }],
  resources: { limits: { cpu: 1, memory: "1Gi" } },
  readinessProbe: { httpGet: { port: "http" } },
  livenessProbe: { tcpSocket: { port: 80 } },
};
const workload = { selector: {}, template: { spec: { containers: [container] } } };
const web = manifest({ apiVersion: "apps/v1", kind: "Deployment", metadata, spec: workload });

test("apiVersion and kind choose the type", () => {
  expectTypeOf(web).toEqualTypeOf<V1Deployment>();
  const spec = { maxReplicas: 3, scaleTargetRef: { kind: "Deployment", name: "web" } };
  const kind = "HorizontalPodAutoscaler";
  manifest({ apiVersion: "autoscaling/v2", kind, metadata, spec: { ...spec, metrics: [] } });
  // @ts-expect-error -- only v2 has metrics
  manifest({ apiVersion: "autoscaling/v1", kind, metadata, spec: { ...spec, metrics: [] } });
  // @ts-expect-error -- a Deployment is in apps/v1
  manifest({ apiVersion: "v1", kind: "Deployment", metadata });
  // @ts-expect-error -- there is no such version
  manifest({ apiVersion: "apps/v2", kind: "Deployment", metadata });
  // @ts-expect-error -- it is a number
  manifest({ apiVersion: "apps/v1", kind: "Deployment", metadata, spec: { ...workload, replicas: "3" } });
  // @ts-expect-error -- the selector and template are required
  manifest({ apiVersion: "apps/v1", kind: "Deployment", metadata, spec: {} });
  // @ts-expect-error -- misspelled
  manifest({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a", lables: {} } });
});

test("fields are as on the wire", () => {
  const policy = { apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy", metadata } as const;
  manifest({ ...policy, spec: { ingress: [{ from: [] }] } });
  // @ts-expect-error -- that is the client library's name for it
  manifest({ ...policy, spec: { ingress: [{ _from: [] }] } });
  manifest({
    apiVersion: "v1",
    kind: "LimitRange",
    metadata,
    spec: { limits: [{ type: "Pod", default: { cpu: 1 } }] },
  });
  manifest({
    apiVersion: "coordination.k8s.io/v1",
    kind: "Lease",
    metadata,
    spec: { renewTime: "2025-01-01T00:00:00.000000Z" },
  });
  manifest({
    apiVersion: "apps/v1",
    kind: "StatefulSet",
    metadata,
    spec: { ...workload, volumeClaimTemplates: [{ metadata }] },
  });
});

test("a secret may stand for a string, but not for the object's name", () => {
  const annotations = { token: secret("t") };
  manifest({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "a", annotations },
    stringData: annotations,
  });
  // @ts-expect-error -- names are shown and stored
  manifest({ apiVersion: "v1", kind: "Secret", metadata: { name: secret("a") } });
});

test("it is accepted wherever a manifest is", async () => {
  expectTypeOf<KubernetesManifest>().toExtend<Manifest>();
  await waitFor(cluster, await cluster.apply(web));
  await deployer.reconcile({ name: "web", manifests: [web, "./more.yaml"] });
  await release("web", { manifests: web, transform: ((objects) => [...objects, web]) satisfies Transform });
  await object("web", {
    manifest: manifest({ apiVersion: "v1", kind: "ConfigMap", metadata, data: { a: "b" } }),
  });
  await cluster.apply(manifest({ apiVersion: "v1", kind: "ConfigMap", metadata, data: { a: "b" } }));
  // @ts-expect-error -- it is still checked where any manifest would do
  await cluster.apply(manifest({ apiVersion: "v1", kind: "ConfigMap", metadata, dta: {} }));
});

test("custom kinds join the built-in ones", async () => {
  interface Shop {
    apiVersion: "example.com/v1";
    kind: "Shop";
    metadata: { name: string };
    spec: { size: number };
  }
  const typed = manifestWith<Shop>();
  await cluster.apply(typed({ apiVersion: "example.com/v1", kind: "Shop", metadata, spec: { size: 1 } }));
  typed({ apiVersion: "v1", kind: "ConfigMap", metadata });
  // @ts-expect-error -- misspelled
  typed({ apiVersion: "example.com/v1", kind: "Shop", metadata, spec: { size: 1, sise: 1 } });
});

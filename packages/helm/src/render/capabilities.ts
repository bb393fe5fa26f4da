import type { Capabilities } from "../functions/scope.js";

/** Helm 4.2 assumes the Kubernetes whose client library it was built with, and every API that this has types for. */
const DEFAULT_KUBE_VERSION = "v1.36.0";
const DEFAULT_API_VERSIONS = {
  "admissionregistration.k8s.io": "v1 v1alpha1 v1beta1",
  "internal.apiserver.k8s.io": "v1alpha1",
  apps: "v1 v1beta1 v1beta2",
  "authentication.k8s.io": "v1 v1alpha1 v1beta1",
  "authorization.k8s.io": "v1 v1beta1",
  autoscaling: "v1 v2",
  batch: "v1 v1beta1",
  "certificates.k8s.io": "v1 v1beta1 v1alpha1",
  "coordination.k8s.io": "v1alpha2 v1beta1 v1",
  "discovery.k8s.io": "v1 v1beta1",
  "events.k8s.io": "v1 v1beta1",
  extensions: "v1beta1",
  "flowcontrol.apiserver.k8s.io": "v1 v1beta1 v1beta2 v1beta3",
  "networking.k8s.io": "v1 v1beta1",
  "node.k8s.io": "v1 v1alpha1 v1beta1",
  policy: "v1 v1beta1",
  "rbac.authorization.k8s.io": "v1 v1beta1 v1alpha1",
  "resource.k8s.io": "v1 v1beta2 v1beta1 v1alpha3",
  "scheduling.k8s.io": "v1alpha2 v1beta1 v1",
  "storage.k8s.io": "v1beta1 v1 v1alpha1",
  "storagemigration.k8s.io": "v1beta1",
  "apiextensions.k8s.io": "v1beta1 v1",
};

/** What `--kube-version` takes: at least a major and a minor, and then anything. */
export const KUBE_VERSION = /^v?((0|[1-9]\d*)\.(\d+)(?:\.\d+)*)/;

/** The capabilities of `helm template --kube-version --api-versions`, which adds to a built-in list. */
export function offlineCapabilities(
  kubeVersion = DEFAULT_KUBE_VERSION,
  more: readonly string[] = [],
): Capabilities {
  const numbers = (KUBE_VERSION.exec(kubeVersion)?.[1] ?? "").split(".").map((part) => String(Number(part)));
  const [major = "", minor = ""] = numbers;
  const builtIn = Object.entries(DEFAULT_API_VERSIONS).flatMap(([group, versions]) =>
    versions.split(" ").map((version) => `${group}/${version}`),
  );
  return {
    kubeVersion: {
      version: kubeVersion.replace(/^v?/, "v"),
      normalized: `v${numbers.join(".")}`,
      major,
      minor,
    },
    apiVersions: ["v1", ...builtIn, ...more],
  };
}

// What an object needs of the cluster in order to ever become ready.
import { throwIfAborted } from "@longshore/core/internal";
import { kindKey, type LiveObject } from "@longshore/kube";
import { listAt, stringAt } from "@longshore/readiness/internal";
import type { ObjectContext } from "../objects/context.js";

const INGRESS_CLASS = { apiVersion: "networking.k8s.io/v1", kind: "IngressClass" };
const API_SERVICE = { apiVersion: "apiregistration.k8s.io/v1", kind: "APIService" };
const METRICS_APIS: Record<string, string | undefined> = {
  Pods: "custom.metrics.k8s.io",
  Object: "custom.metrics.k8s.io",
  External: "external.metrics.k8s.io",
};

/**
 * Returns the function that names what the cluster provably lacks for an object, such as `IngressClass nginx`.
 * Each kind is listed once, and a list that fails proves nothing.
 */
export function missingPrerequisites({
  cluster,
  signal,
}: Pick<ObjectContext, "cluster" | "signal">): (live: LiveObject) => Promise<string | undefined> {
  const lists = new Map<string, Promise<string[] | undefined>>();
  function namesOf(kind: { apiVersion: string; kind: string }): Promise<string[] | undefined> {
    const names =
      lists.get(kind.kind) ??
      cluster.list(kind, { signal, metadataOnly: true }).then(
        (objects) => objects.map(({ metadata }) => metadata.name),
        () => {
          throwIfAborted(signal);
          return undefined;
        },
      );
    lists.set(kind.kind, names);
    return names;
  }

  async function missingClass(kind: typeof INGRESS_CLASS, name: string | undefined) {
    const names = await namesOf(kind);
    if (name !== undefined) return names?.includes(name) === false ? `${kind.kind} ${name}` : undefined;
    return names?.length === 0 ? kind.kind : undefined;
  }

  async function missingMetricsApi(autoscaler: LiveObject) {
    const types = listAt(autoscaler, "spec.metrics").map((metric) => stringAt(metric, "type") ?? "");
    const groups = (types.length > 0 ? types : ["Resource"]).map(
      (type) => METRICS_APIS[type] ?? "metrics.k8s.io",
    );
    // Unlike discovery, this also shows an API whose server is still starting. The names are `version.group`.
    const served = (await namesOf(API_SERVICE))?.map((name) => name.slice(name.indexOf(".") + 1));
    const group = groups.find((group) => served?.includes(group) === false);
    return group && `metrics API ${group}`;
  }

  return async (live) => {
    switch (kindKey(live)) {
      case "Ingress.networking.k8s.io":
        return missingClass(INGRESS_CLASS, stringAt(live, "spec.ingressClassName"));
      case "Gateway.gateway.networking.k8s.io":
        return missingClass(
          { apiVersion: live.apiVersion, kind: "GatewayClass" },
          stringAt(live, "spec.gatewayClassName"),
        );
      case "HorizontalPodAutoscaler.autoscaling":
        return missingMetricsApi(live);
      default:
        return undefined;
    }
  };
}

import type { LongshoreError } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import type { LiveObject, Manifest } from "@longshore/kube";
import { at, listAt, numberAt, stringAt } from "@longshore/readiness/internal";
import { waitUntil } from "@longshore/waiter";
import type { Run } from "./run.js";
import type { ReleaseSettings } from "../spec/spec.js";
import { whileHealthy } from "./readiness.js";

/** Whether the server refused a write only because a webhook or an aggregated API did not answer. */
export const isUnanswered = ({ message }: LongshoreError) =>
  /failed calling webhook|conversion webhook .* failed|currently unable to handle the request/.test(message);

/** Whether an object makes the API server call a Service. */
export const callsService = (object: Manifest) => servicesOf(object).length > 0;

function servicesOf(object: Manifest): unknown[] {
  const configs = [
    ...listAt(object, "webhooks").map((webhook) => at(webhook, "clientConfig")),
    at(object, "spec.conversion.webhook.clientConfig"),
  ];
  return [
    ...configs.map((config) => at(config, "service")),
    object.kind === "APIService" ? at(object, "spec.service") : undefined,
  ].filter(isRecord);
}

/**
 * Waits until a pod runs behind each of the release's Services that these new webhooks call. A webhook that came
 * first could refuse its own pods for good. They need not be ready: many wait for their configuration to exist.
 */
export async function awaitBackends(
  run: Run,
  settings: ReleaseSettings,
  webhooks: readonly Manifest[],
  applied: readonly LiveObject[],
): Promise<void> {
  const called = new Set(
    webhooks
      .flatMap(servicesOf)
      .map((service) => `${stringAt(service, "namespace") ?? ""}/${stringAt(service, "name") ?? ""}`),
  );
  for (const service of applied) {
    const { namespace, name } = service.metadata;
    const selector = at(service, "spec.selector");
    if (service.kind !== "Service" || !called.has(`${namespace ?? ""}/${name}`) || !isRecord(selector))
      continue;

    const workloads = applied.filter((live) => {
      const labels = at(live, "spec.template.metadata.labels");
      const fits =
        isRecord(labels) && Object.entries(selector).every(([key, value]) => labels[key] === value);
      return fits && live.metadata.namespace === namespace && numberAt(live, "spec.replicas") !== 0;
    });
    if (workloads.length === 0) continue;
    const pods = {
      apiVersion: "v1",
      kind: "Pod",
      namespace,
      labels: selector as Record<string, string>,
      fields: { "status.phase": "Running" },
    };
    await whileHealthy(run, settings, workloads, (signal) =>
      waitUntil(async () => (await run.cluster.list(pods, { signal, metadataOnly: true })).length > 0, {
        interval: 250,
        timeout: Infinity,
        signal,
        clock: run.clock,
      }),
    );
  }
}

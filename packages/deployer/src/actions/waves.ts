import { isLongshoreError, type LongshoreError } from "@longshore/core";
import { groupBy, isRecord, mapConcurrent } from "@longshore/core/internal";
import { describeObject, kindKey, type LiveObject, type Manifest } from "@longshore/kube";
import { at, listAt, numberAt, stringAt } from "@longshore/readiness/internal";
import { waitUntil } from "@longshore/waiter";
import { applyObject } from "../objects/apply.js";
import type { ObjectContext } from "../objects/context.js";
import type { Decision } from "../objects/decide.js";
import { bulleted, explainTimeout, throwAll, withSkipAdvice } from "../objects/errors.js";
import { definedKind, isCrd } from "../objects/kinds.js";
import { STAGES, stageOf } from "../objects/order.js";
import type { ApplyTarget } from "../objects/target.js";
import { readinessOf } from "../spec/settings.js";
import type { ReleaseSettings } from "../spec/spec.js";
import { isWrite, type Plan } from "./plan.js";
import type { ReleaseRun } from "./run.js";
import { awaitDiscovery, awaitReady, notYetReady, whileHealthy } from "./wait.js";

/** How long API servers may still validate objects against a CRD's old schema. No API tells when they have switched. */
const SCHEMA_LAG = 5000;

/**
 * Applies objects wave by wave, and within a wave stage by stage. Each wave is ready before the next begins.
 * Returns the objects of the last wave that are not ready yet. `crdUpdatedAt` notes when the run updated each kind's CRD.
 */
export async function applyWaves(
  { kube, deadline, progress, store }: Pick<ReleaseRun, "kube" | "deadline" | "progress" | "store">,
  plan: Plan,
  decisions: readonly Decision[],
  crdUpdatedAt: Map<string, number>,
): Promise<LiveObject[]> {
  const { settings, owner } = plan;
  const waves = [...groupBy(decisions, ({ target }) => target.options.wave ?? 0)].sort(([a], [b]) => a - b);
  const hasWebhooks = plan.decisions.some(({ target }) => callsService(target.object));
  const applied = new Map<ApplyTarget, LiveObject>();
  const deferred = new Map<Decision, LongshoreError>();

  /** Whether a refusal is caused by a schema, a kind or a webhook that the release has yet to bring up. */
  function isTransient({ ref }: ApplyTarget, error: LongshoreError, sentAt: number): boolean {
    if (error.code === "KUBE_INVALID")
      return sentAt < (crdUpdatedAt.get(kindKey(ref)) ?? -Infinity) + SCHEMA_LAG;
    return error.code === "KUBE_UNKNOWN_KIND" || (hasWebhooks && isWebhookUnavailable(error));
  }

  async function applyBatch(batch: readonly Decision[], signal: AbortSignal): Promise<void> {
    const errors: LongshoreError[] = [];
    await mapConcurrent(batch, kube.concurrency, async (decision) => {
      const { target } = decision;
      if (decision.step === "skip")
        return progress.changed({ ...target.ref, action: "skipped", reason: decision.reason });
      const sentAt = kube.clock.now();
      try {
        const { action, live } = await applyObject({ ...kube, signal }, decision, owner);
        if (isWrite(decision))
          store.record.trackApplied(target, live, owner, !target.options.patchAfterDeployment);
        if (action === "updated" && isCrd(live)) crdUpdatedAt.set(definedKind(live), kube.clock.now());
        applied.set(target, live);
        deferred.delete(decision);
        progress.changed({ ...target.ref, action });
      } catch (error) {
        if (signal.aborted || !isLongshoreError(error)) throw error;
        if (!isTransient(target, error, sentAt)) return void errors.push(error);
        if (!deferred.has(decision))
          kube.emit({
            type: "release.deferred",
            subject: describeObject(target.ref),
            message: `Held back for now: ${error.message}`,
          });
        deferred.set(decision, error);
      }
    });
    throwAll(errors);
  }

  const liveObjects = (some: readonly Decision[]) => some.flatMap(({ target }) => applied.get(target) ?? []);
  const { default: waits = true, stableFor } = readinessOf(settings);
  const isAwaited = (target: ApplyTarget) => waits && target.options.wait !== false;
  const awaited = (wave: readonly Decision[]) =>
    notYetReady(kube, liveObjects(wave.filter(({ target }) => isAwaited(target))), stableFor);

  async function retryDeferred(signal: AbortSignal): Promise<void> {
    const attempt = () => applyBatch([...deferred.keys()], signal).then(() => deferred.size === 0);
    try {
      await waitUntil(attempt, {
        interval: 500,
        timeout: Infinity,
        retryIf: () => false,
        signal,
        clock: kube.clock,
      });
    } catch (error) {
      const refusals = bulleted([...deferred.values()].map(({ message }) => message));
      const overrides = [...deferred.keys()].map(({ target: { ref } }) => ({
        match: { kind: ref.kind, name: ref.name },
        policy: "ignore",
      }));
      throw withSkipAdvice(
        explainTimeout(error, `Still refused:${refusals}`),
        `overrides: ${JSON.stringify(overrides)}, which leaves the refused objects unapplied`,
      );
    }
  }

  let pending: LiveObject[] = [];
  for (const [index, [number, wave]] of waves.entries()) {
    const of = waves.length > 1 ? ` of wave ${number}` : "";
    const stages = groupBy(wave, ({ target }) => stageOf(target.ref));
    for (const stage of STAGES) {
      const batch = stages.get(stage);
      if (!batch) continue;
      deadline.checkpoint(`apply ${stage}${of}`);
      if (stage === "webhooks" && waits) {
        await awaitBackends(
          kube,
          settings,
          batch.flatMap(({ step, target }) => (step === "create" ? target.object : [])),
          [...applied].flatMap(([target, live]) =>
            live.kind === "Service" || isAwaited(target) ? live : [],
          ),
        );
      }
      await applyBatch(batch, kube.signal);
      if (stage === "foundations") {
        await awaitReady(kube, settings, await notYetReady(kube, liveObjects(batch).filter(isCrd)));
        await awaitDiscovery(kube, liveObjects(batch.filter(isWrite)).filter(isCrd));
      }
    }
    if (deferred.size > 0) {
      deadline.checkpoint(`apply deferred objects${of}`);
      await whileHealthy(kube, settings, await awaited(wave), retryDeferred);
    }
    pending = await awaited(wave);
    if (index === waves.length - 1) break;
    deadline.checkpoint(`readiness${of}`);
    await awaitReady(kube, settings, pending);
  }
  return pending;
}

/** Whether the server refused a write only because a webhook or an aggregated API did not answer. */
const isWebhookUnavailable = ({ message }: LongshoreError) =>
  /failed calling webhook|conversion webhook .* failed|currently unable to handle the request/.test(message);

/** Whether an object makes the API server call a Service. */
const callsService = (object: Manifest) => calledServices(object).length > 0;

function calledServices(object: Manifest): unknown[] {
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
 * Waits until a pod runs behind each of the release's Services that these new webhooks call. A webhook that is
 * registered first could reject its own pods forever. They need not be ready: many wait for the webhook to exist.
 */
async function awaitBackends(
  kube: ObjectContext,
  settings: ReleaseSettings,
  webhooks: readonly Manifest[],
  applied: readonly LiveObject[],
): Promise<void> {
  const called = new Set(
    webhooks
      .flatMap(calledServices)
      .map((service) => `${stringAt(service, "namespace") ?? ""}/${stringAt(service, "name") ?? ""}`),
  );
  for (const service of applied) {
    const { namespace, name } = service.metadata;
    const selector = at(service, "spec.selector");
    if (service.kind !== "Service" || !called.has(`${namespace ?? ""}/${name}`) || !isRecord(selector))
      continue;

    const workloads = applied.filter((live) => {
      const labels = at(live, "spec.template.metadata.labels");
      const selected =
        isRecord(labels) && Object.entries(selector).every(([key, value]) => labels[key] === value);
      return selected && live.metadata.namespace === namespace && numberAt(live, "spec.replicas") !== 0;
    });
    if (workloads.length === 0) continue;
    const pods = {
      apiVersion: "v1",
      kind: "Pod",
      namespace,
      labels: selector as Record<string, string>,
      fields: { "status.phase": "Running" },
    };
    await whileHealthy(kube, settings, workloads, (signal) =>
      waitUntil(async () => (await kube.cluster.list(pods, { signal, metadataOnly: true })).length > 0, {
        interval: 250,
        timeout: Infinity,
        signal,
        clock: kube.clock,
      }),
    ).catch((error: unknown) => {
      throw withSkipAdvice(error, `wait: false on the workloads behind Service ${name}, or readiness: false`);
    });
  }
}

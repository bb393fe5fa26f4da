import { isLongshoreError, type LongshoreError } from "@longshore/core";
import { groupBy, mapConcurrent } from "@longshore/core/internal";
import { describeObject, kindKey, type LiveObject } from "@longshore/kube";
import { waitUntil } from "@longshore/waiter";
import { applyObject } from "../objects/apply.js";
import type { Decision } from "../objects/decide.js";
import { bulleted, explainTimeout, throwAll } from "../objects/errors.js";
import { definedKind, isCrd } from "../objects/kinds.js";
import { stageOf, STAGES } from "../objects/order.js";
import type { Target } from "../objects/target.js";
import type { Ledger } from "../storage/ledger.js";
import { noteWritten } from "./inventory.js";
import { isWrite, type Plan } from "./plan.js";
import { awaitReady, notYetReady, readinessOf, whileHealthy } from "./readiness.js";
import type { Run } from "./run.js";
import { awaitBackends, callsService, isUnanswered } from "./webhooks.js";

/** How long API servers may go on checking objects by a CRD's old schema. Nothing tells when they have stopped. */
const SCHEMA_LAG = 5000;

/**
 * Carries out decisions wave by wave, and within a wave stage by stage. Each wave is ready before the next begins.
 * Returns the objects of the last that are not ready yet. `redefinedAt` notes when the run updated each kind's CRD.
 */
export async function applyWaves(
  run: Run,
  ledger: Ledger,
  plan: Plan,
  decisions: readonly Decision[],
  redefinedAt: Map<string, number>,
): Promise<LiveObject[]> {
  const { settings, owner } = plan;
  const waves = [...groupBy(decisions, ({ target }) => target.options.wave ?? 0)].sort(([a], [b]) => a - b);
  const servesItself = plan.decisions.some(({ target }) => callsService(target.object));
  const applied = new Map<Target, LiveObject>();
  const deferred = new Map<Decision, LongshoreError>();

  /** What the release itself has yet to bring up is worth waiting for. */
  function mayPass({ ref }: Target, error: LongshoreError): boolean {
    if (error.code === "KUBE_INVALID")
      return run.clock.now() < (redefinedAt.get(kindKey(ref)) ?? -Infinity) + SCHEMA_LAG;
    return error.code === "KUBE_UNKNOWN_KIND" || (servesItself && isUnanswered(error));
  }

  async function carryOut(batch: readonly Decision[], signal: AbortSignal): Promise<void> {
    const work = { ...run, signal };
    const errors: LongshoreError[] = [];
    await mapConcurrent(batch, run.concurrency, async (decision) => {
      const { target } = decision;
      if (decision.step === "skip")
        return run.note({ ...target.ref, action: "skipped", reason: decision.reason });
      try {
        const { action, live } = await applyObject(work, decision, owner);
        if (isWrite(decision)) noteWritten(ledger, plan, target, live, !target.options.patchAfterDeployment);
        if (action === "updated" && isCrd(live)) redefinedAt.set(definedKind(live), run.clock.now());
        applied.set(target, live);
        deferred.delete(decision);
        run.note({ ...target.ref, action });
      } catch (error) {
        if (signal.aborted || !isLongshoreError(error)) throw error;
        if (!mayPass(target, error)) return void errors.push(error);
        if (!deferred.has(decision))
          run.emit({
            type: "release.deferred",
            subject: describeObject(target.ref),
            message: `Held back for now: ${error.message}`,
          });
        deferred.set(decision, error);
      }
    });
    throwAll(errors);
  }

  const liveOf = (some: readonly Decision[]) => some.flatMap(({ target }) => applied.get(target) ?? []);
  const awaited = (wave: readonly Decision[]) =>
    notYetReady(
      run,
      readinessOf(settings).default === false
        ? []
        : liveOf(wave.filter(({ target }) => target.options.wait !== false)),
    );

  async function retryDeferred(signal: AbortSignal): Promise<void> {
    const attempt = () => carryOut([...deferred.keys()], signal).then(() => deferred.size === 0);
    try {
      await waitUntil(attempt, {
        interval: 500,
        timeout: Infinity,
        retryIf: () => false,
        signal,
        clock: run.clock,
      });
    } catch (error) {
      throw explainTimeout(
        error,
        `Still refused:${bulleted([...deferred.values()].map(({ message }) => message))}`,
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
      run.checkpoint(`apply ${stage}${of}`);
      if (stage === "webhooks") {
        await awaitBackends(
          run,
          settings,
          batch.flatMap(({ step, target }) => (step === "create" ? target.object : [])),
          [...applied.values()],
        );
      }
      await carryOut(batch, run.signal);
      if (stage === "foundations")
        await awaitReady(run, settings, await notYetReady(run, liveOf(batch).filter(isCrd)));
    }
    if (deferred.size > 0) {
      run.checkpoint(`apply deferred objects${of}`);
      await whileHealthy(run, settings, await awaited(wave), retryDeferred);
    }
    pending = await awaited(wave);
    if (index === waves.length - 1) break;
    run.checkpoint(`readiness${of}`);
    await awaitReady(run, settings, pending);
  }
  return pending;
}

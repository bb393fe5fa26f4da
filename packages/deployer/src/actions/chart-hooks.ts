import {
  type HelmHook,
  type HelmHookEvent,
  type HelmRelease,
  helmHistory,
  hookObjects,
  runHelmHooks,
} from "../helm/index.js";
import { redactableSecretData } from "../objects/secrets.js";
import type { Ledger } from "../storage/ledger.js";
import { readinessOf } from "./readiness.js";
import type { Run } from "./run.js";

/** A chart's hooks, and where their progress is kept. */
export interface ChartHooks {
  hooks: readonly HelmHook[];
  /** Notes the events whose hooks have all run. It is a part of the ledger. */
  progress: { hooksDone?: string[] };
  /** Helm's record, if `hooks` are its own and it is to show their runs. */
  release?: HelmRelease;
}

/** Runs the hooks of one event, unless a run that was cut short has got past them. Says whether it ran any. */
export async function runChartHooks(
  run: Run,
  ledger: Ledger,
  { hooks, progress, release }: ChartHooks,
  event: HelmHookEvent,
): Promise<boolean> {
  const { cluster, name, namespace, clock, rules } = run;
  const due = hooks.filter(({ events }) => events.includes(event));
  if (due.length === 0 || run.options.skipHelmHooks || progress.hooksDone?.includes(event)) return false;

  run.checkpoint(`${event} hooks`);
  run.conceal(redactableSecretData((await hookObjects(hooks)).map(({ object }) => object)));
  const { signal, secrets } = run;
  const wait = { rules, gracePeriod: readinessOf(ledger.record.settings).gracePeriod };
  const onRun = async () => release && helmHistory(cluster, run).update(release, { signal });
  try {
    await runHelmHooks(cluster, { name, namespace, hooks }, event, {
      signal,
      clock,
      secrets,
      wait,
      onRun,
      onEvent: run.emit,
    });
  } catch (error) {
    await onRun().catch(() => undefined);
    throw error;
  }
  progress.hooksDone = [...(progress.hooksDone ?? []), event];
  await Promise.all([ledger.save(), onRun()]);
  return true;
}

import type { LiveObject } from "@longshore/kube";
import { helmHistory } from "../helm/index.js";
import type { Ledger } from "../storage/ledger.js";
import type { Run } from "./run.js";
import { planSweep, sweep } from "./sweep.js";
import { readHelmRelease, readRevision } from "../storage/earlier.js";
import type { DeletionOptions } from "../spec/spec.js";
import { runChartHooks } from "./chart-hooks.js";

/** Deletes a release's objects and Helm's record. Returns the release's own namespace if that is to go too. */
export async function uninstall(
  run: Run,
  ledger: Ledger,
  options: DeletionOptions,
): Promise<LiveObject | undefined> {
  const { record, inventory } = ledger;
  const latest = record.history.at(-1);
  run.checkpoint("record");
  const { hooks = [] } =
    (latest?.chart === undefined
      ? undefined
      : ((await readRevision(run, ledger, latest))?.rendering ?? (await readHelmRelease(run, latest)))) ?? {};
  // What a deletion has begun on can only come back as a new revision, with its hooks.
  if (latest) latest.source = undefined;
  await ledger.save("InitDelete");
  await runChartHooks(run, ledger, { hooks, progress: record }, "pre-delete");

  run.checkpoint("plan");
  await ledger.save("Deleting");
  const plan = await planSweep(run, ledger, [...inventory.values()], options);
  await sweep(run, ledger, plan, "delete");
  await runChartHooks(run, ledger, { hooks, progress: record }, "post-delete");
  if (record.helm) await helmHistory(run.cluster, run).clear({ signal: run.signal });
  return plan.home;
}

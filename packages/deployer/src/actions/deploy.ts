import { LongshoreError } from "@longshore/core";
import { canonicalJson, ignoreCodes, mapConcurrent, redact } from "@longshore/core/internal";
import { applyObject } from "../objects/apply.js";
import { toExportValues } from "../objects/exports.js";
import { isNamespace } from "../objects/kinds.js";
import { digestOf } from "../objects/target.js";
import type { ReconcileResult, RunResult } from "../spec/results.js";
import type { Access } from "../storage/access.js";
import { beginAttempt } from "../storage/attempt.js";
import { refuseWhileHelmRuns } from "../storage/helm-import.js";
import { lockedError } from "../storage/lease.js";
import type { Ledger } from "../storage/ledger.js";
import type { Revision } from "../storage/revision.js";
import { closeRevision, openRevision, storeContent } from "../storage/store.js";
import { runChartHooks } from "./chart-hooks.js";
import { liveExports, valueExports } from "./exports.js";
import { noteIntent, noteSuccess, noteWritten } from "./inventory.js";
import { isWrite, type Plan, planRollout } from "./plan.js";
import { planPrune, staleEntries } from "./prune.js";
import { awaitReady, checksOf, runChecks } from "./readiness.js";
import type { Run } from "./run.js";
import { sweep } from "./sweep.js";
import { applyWaves } from "./waves.js";

/** Makes the cluster match a revision, from the first look to the stored success. Undefined if a hook aborts in time. */
export async function deploy(
  run: Run,
  access: Access,
  revision: Revision,
): Promise<ReconcileResult | undefined> {
  const { entry, settings, rendering } = revision;
  refuseWhileHelmRuns(run, access.ledger);
  let plan = await planRollout(run, access.ledger, revision);
  const fromValues = await valueExports(run, revision);
  const objects = plan.decisions.map(({ target }) => target.object);
  if (
    run.hasHooks("beforeApply") &&
    (await run.hooks("beforeApply", { objects: structuredClone(objects) })).abort
  )
    return undefined;
  if (!access.locked) await moveIn(run, access, plan);

  const { ledger } = access;
  const { record } = ledger;
  // A deployed revision has had its hooks, and only its drift is repaired.
  const unfinished = entry.status !== "deployed";
  beginAttempt(run, ledger, digestOf(canonicalJson([entry.content, settings])), settings.timeout);
  run.checkpoint("record");
  ledger.enter("Init");
  await storeContent(run, ledger, revision);
  noteIntent(ledger, plan);
  record.hooksDone = undefined;
  const release = unfinished ? await openRevision(run, ledger, revision) : undefined;
  if (!unfinished) {
    if (plan.decisions.some(isWrite) || staleEntries(ledger, plan).length > 0)
      await ledger.save("Progressing");
    else ledger.enter("Progressing");
  }

  const hooks = {
    hooks: unfinished ? (release?.hooks ?? structuredClone(rendering.hooks)) : [],
    progress: entry,
    release,
  };
  const redefinedAt = new Map<string, number>();
  const apply = (shared: boolean) =>
    applyWaves(
      run,
      ledger,
      plan,
      plan.decisions.filter(({ target }) => target.shared === shared),
      redefinedAt,
    );
  await apply(true);
  if (await runChartHooks(run, ledger, hooks, `pre-${entry.kind}`)) {
    // They may have taken long, and may have deleted or changed objects.
    plan = await planRollout(run, ledger, revision);
    noteIntent(ledger, plan);
    await ledger.save();
  }
  const pending = await apply(false);

  run.checkpoint("readiness");
  if (pending.length > 0 || checksOf(settings).length > 0) await ledger.save("Completing");
  else ledger.enter("Completing");
  await awaitReady(run, settings, pending);
  await runChartHooks(run, ledger, hooks, `post-${entry.kind}`);
  await runChecks(run, settings);
  if ((await run.hooks("afterReadiness", { changes: run.changes })).abort) throw vetoed(run);
  const exports = { ...fromValues, ...(await liveExports(run, revision)) };
  await patchDeployed(run, ledger, plan);

  run.checkpoint("prune");
  const stale = await planPrune(run, ledger, plan);
  if (stale) await sweep(run, ledger, stale, "prune");

  run.checkpoint("finish");
  await closeRevision(run, ledger, revision, release);
  noteSuccess(ledger, plan);
  record.lastSuccess = {
    at: new Date(run.startedAt).toISOString(),
    transformed: revision.transformed,
    exports,
  };
  record.attempt = record.lastError = undefined;
  await ledger.save("Succeeded");

  const changed =
    unfinished || run.changes.some(({ action }) => action !== "unchanged" && action !== "skipped");
  return {
    ...resultOf(run.result(changed ? "changed" : "unchanged"), ledger),
    ...(rendering.notes && { notes: redact(rendering.notes, run.secrets) }),
  };
}

/** A result with the latest revision, and the exports of the last success. */
export function resultOf(result: RunResult, { record }: Ledger): ReconcileResult {
  return {
    ...result,
    revision: record.history.at(-1)?.revision ?? 0,
    exports: toExportValues(record.lastSuccess?.exports),
  };
}

/** Makes the release's namespace, which its Lease and record need. It comes late, so that bad input leaves nothing. */
async function moveIn(run: Run, access: Access, { decisions, owner, settings }: Plan): Promise<void> {
  const { cluster, namespace, subject } = run;
  run.checkpoint("create namespace");
  const own = decisions.find(({ target: { ref } }) => isNamespace(ref) && ref.name === namespace);
  if (own?.step === "create") await applyObject(run, own, owner);
  else if (settings.createNamespace !== false) {
    await cluster
      .create({ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } }, { signal: run.signal })
      .catch(ignoreCodes("KUBE_ALREADY_EXISTS"));
  }
  await access.lock();
  if (!access.locked) {
    const message = `The namespace of ${subject} does not exist, or is being deleted. Create it, or leave createNamespace on and try again.`;
    throw new LongshoreError("RELEASE_NO_NAMESPACE", message, { subject, retryable: true });
  }
  // The plan was made for a release that did not exist.
  if (access.ledger.next > 1) throw lockedError(run, "one that installed it a moment ago", "");
}

async function patchDeployed(run: Run, ledger: Ledger, plan: Plan): Promise<void> {
  const due = plan.decisions.filter(
    (decision) => isWrite(decision) && decision.target.options.patchAfterDeployment,
  );
  if (due.length > 0) run.checkpoint("patch");
  await mapConcurrent(due, run.concurrency, async ({ target }) => {
    const live = await run.cluster.patch(target.ref, target.options.patchAfterDeployment, {
      signal: run.signal,
    });
    noteWritten(ledger, plan, target, live, true);
  });
}

function vetoed({ subject }: Run): LongshoreError {
  const message = `An afterReadiness hook stopped ${subject}. Its objects are applied, and nothing was pruned.`;
  return new LongshoreError("RELEASE_ABORTED", message, { subject, details: { by: "afterReadiness" } });
}

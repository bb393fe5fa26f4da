import { LongshoreError } from "@longshore/core";
import { canonicalJson, ignoreCodes, mapConcurrent } from "@longshore/core/internal";
import type { Manifest } from "@longshore/kube";
import { objectName } from "../charts/rendering.js";
import { applyObject } from "../objects/apply.js";
import {
  exportFromObject,
  exportFromValues,
  type StoredExports,
  toExportValues,
} from "../objects/exports.js";
import { isNamespace } from "../objects/kinds.js";
import { digestOf } from "../objects/target.js";
import type { ObjectChange, ReconcileResult } from "../spec/results.js";
import { assertHelmIsIdle } from "../storage/helm-import.js";
import { type Revision, type RevisionContent, secretAnalysis } from "../storage/revision.js";
import { planHelmHooks, runHelmHooks } from "./helm-hooks.js";
import { targetCluster } from "./options.js";
import { isWrite, type Plan, planRevision } from "./plan.js";
import { previousLookup } from "./previous.js";
import { carryOutDeletion, planPrune, staleEntries } from "./prune.js";
import { beginAttempt, finishRun, type ReleaseRun, type WriteRun } from "./run.js";
import { awaitReady, enabledChecks, runChecks } from "./wait.js";
import { applyWaves } from "./waves.js";

/** What a successful {@link deploy} did. */
export interface Deployed {
  changed: boolean;
  /** With secrets masked. */
  notes: string | undefined;
}

export const isChange = ({ action }: ObjectChange) => action !== "unchanged" && action !== "skipped";

/** Makes the cluster match a revision, from the plan to the stored success. Undefined if a `beforeApply` hook aborts. */
export async function deploy(run: WriteRun, revision: Revision): Promise<Deployed | undefined> {
  const { options, release, kube, deadline, progress, redactor, extensions, store } = run;
  const { entry, content } = revision;
  const { settings, rendering } = content;

  // Everything that can be refused is refused here, before the first write.
  if (!options.preempt) assertHelmIsIdle(release, store.record, kube.clock.now());
  // Reading the earlier revisions also masks their secrets, which an error may quote.
  const withPrevious = previousLookup(run, revision, await store.readLiveRevisions(entry));
  let plan = await planRevision(run, revision, withPrevious);
  await planHelmHooks(run, revision);
  const valueExports = await readValueExports(content);
  if (extensions.has("beforeApply")) {
    const objects = structuredClone(plan.decisions.map(({ target }) => target.object));
    if ((await extensions.call("beforeApply", { objects })).abort) return undefined;
  }
  if (!store.locked) await ensureNamespace(run, plan);

  // Store the intent. A deployed revision has run its hooks, and only its drift is repaired.
  const { record } = store;
  const isRepair = entry.status === "deployed";
  beginAttempt(run, digestOf(canonicalJson([entry.content, settings])), settings.timeout);
  deadline.checkpoint("record");
  store.enter("Init");
  await store.writeRevision(revision);
  record.trackPlanned(plan.decisions, plan.owner);
  const helmRelease = isRepair ? undefined : await store.beginRevision(revision);
  if (isRepair) {
    if (plan.decisions.some(isWrite) || staleEntries(record, plan).length > 0)
      await store.save("Progressing");
    else store.enter("Progressing");
  }

  // Apply crds/, then the pre- hooks, then the rest.
  const hooks = isRepair ? [] : (helmRelease?.hooks ?? structuredClone(rendering.hooks));
  const chart = { hooks, revision: entry.revision, settings, helmRelease };
  const crdUpdatedAt = new Map<string, number>();
  const apply = (shared: boolean) =>
    applyWaves(
      run,
      plan,
      plan.decisions.filter(({ target }) => target.shared === shared),
      crdUpdatedAt,
    );
  await apply(true);
  if (await runHelmHooks(run, chart, `pre-${entry.kind}`)) {
    // The hooks may have taken long, and may have deleted or changed objects.
    plan = await planRevision(run, revision, withPrevious);
    record.trackPlanned(plan.decisions, plan.owner);
    await store.save();
  }
  const pending = await apply(false);

  deadline.checkpoint("readiness");
  if (pending.length > 0 || enabledChecks(settings).length > 0) await store.save("Completing");
  else store.enter("Completing");
  await awaitReady(kube, settings, pending);
  await runHelmHooks(run, chart, `post-${entry.kind}`);
  await runChecks(run, settings);
  if ((await extensions.call("afterReadiness", { changes: progress.changes })).abort) {
    const { subject } = release;
    const message = `An afterReadiness hook stopped ${subject}. Its objects are applied, and nothing was pruned.`;
    throw new LongshoreError("RELEASE_ABORTED", message, { subject, details: { by: "afterReadiness" } });
  }
  const exports = { ...valueExports, ...(await readObjectExports(run, content)) };
  await patchAfterDeployment(run, plan);

  deadline.checkpoint("prune");
  const prune = await planPrune(run, plan);
  if (prune) await carryOutDeletion(run, prune, "prune");

  deadline.checkpoint("finish");
  await store.finishRevision(revision, helmRelease);
  const at = new Date(deadline.startedAt).toISOString();
  record.succeed(plan.decisions, { at, transformed: revision.transformed, exports });
  await store.save("Succeeded");
  return {
    changed: !isRepair || progress.changes.some(isChange),
    notes: rendering.notes && redactor.text(content.maskedNotes ?? rendering.notes),
  };
}

/** The result of a reconcile or a rollback. One that was skipped has the exports of the last success. */
export async function finishDeploy(
  run: ReleaseRun,
  deployed: Deployed | undefined,
): Promise<ReconcileResult> {
  const { latest, state } = run.store.record;
  return {
    ...(await finishRun(run, deployed ? (deployed.changed ? "changed" : "unchanged") : "skipped")),
    revision: latest?.revision ?? 0,
    exports: toExportValues(state.lastSuccess?.exports),
    ...(deployed?.notes && { notes: deployed.notes }),
  };
}

/** Creates the release's namespace and takes the Lease in it. It comes after the plan, so that bad input leaves nothing. */
async function ensureNamespace(
  { release, kube, deadline, store, lock }: WriteRun,
  { decisions, owner, settings }: Plan,
): Promise<void> {
  const { namespace: name, subject } = release;
  deadline.checkpoint("create namespace");
  const declared = decisions.find(({ target: { ref } }) => isNamespace(ref) && ref.name === name);
  if (declared?.step === "create") await applyObject(kube, declared, owner);
  else if (settings.createNamespace !== false) {
    await kube.cluster
      .create({ apiVersion: "v1", kind: "Namespace", metadata: { name } }, { signal: kube.signal })
      .catch(ignoreCodes("KUBE_ALREADY_EXISTS"));
  }
  await lock();
  if (!store.locked) {
    const message = `The namespace of ${subject} does not exist, or is being deleted. Create it, or leave createNamespace on and try again.`;
    throw new LongshoreError("RELEASE_NO_NAMESPACE", message, { subject, retryable: true });
  }
  // The plan was made for a release that did not exist.
  if (store.record.nextRevision > 1) {
    const message = `The ${subject} was installed concurrently by another run. Retry.`;
    throw new LongshoreError("RELEASE_LOCKED", message, {
      subject,
      retryable: true,
      details: { holder: "another run" },
    });
  }
}

async function patchAfterDeployment(
  { kube, deadline, store }: Pick<ReleaseRun, "kube" | "deadline" | "store">,
  { decisions, owner }: Plan,
): Promise<void> {
  const due = decisions.filter(
    (decision) => isWrite(decision) && decision.target.options.patchAfterDeployment,
  );
  if (due.length > 0) deadline.checkpoint("patch");
  await mapConcurrent(due, kube.concurrency, async ({ target }) => {
    const live = await kube.cluster.patch(target.ref, target.options.patchAfterDeployment, {
      signal: kube.signal,
      exactIntegers: true,
    });
    store.record.trackApplied(target, live, owner, true);
  });
}

/** The exports that read what a chart was rendered with. */
async function readValueExports(content: RevisionContent): Promise<StoredExports> {
  const { settings, rendering } = content;
  const { context = {} } = rendering;
  const secretPaths = new Set(secretAnalysis(content).secretValues);
  const found = [];
  for (const [key, spec] of Object.entries(settings.exports ?? {}))
    if (!spec.from) found.push([key, await exportFromValues(key, spec, context, secretPaths)] as const);
  return Object.fromEntries(found);
}

/** The exports that read live objects. */
async function readObjectExports(
  { config, release, kube, deadline }: Pick<ReleaseRun, "config" | "release" | "kube" | "deadline">,
  content: RevisionContent,
): Promise<StoredExports> {
  // The empty path masks a whole object in diffs, and says nothing about where one field came from.
  const secretPaths = (live: Manifest) =>
    new Set(secretAnalysis(content).secretFields[objectName(live)]?.filter((path) => path !== ""));
  const found = [];
  for (const [key, { from, ...spec }] of Object.entries(content.settings.exports ?? {})) {
    if (!from) continue;
    deadline.checkpoint(`export ${key}`);
    const context = { ...kube, cluster: targetCluster(config, spec.target) };
    const located = { ...spec, from: { ...from, namespace: from.namespace ?? release.namespace } };
    found.push([
      key,
      await exportFromObject(context, key, located, spec.target ? undefined : secretPaths),
    ] as const);
  }
  return Object.fromEntries(found);
}

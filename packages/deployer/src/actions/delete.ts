import { ignoreCodes } from "@longshore/core/internal";
import { keyOf, refOf } from "@longshore/kube";
import { removeStaleTempFolders } from "../charts/temp-folder.js";
import { awaitGone, deletedWith } from "../objects/delete.js";
import type { ObjectDiff, ReleaseDiff, RunResult } from "../spec/results.js";
import type { DeletionOptions, ReleaseRef } from "../spec/spec.js";
import { assertHelmIsIdle } from "../storage/helm-import.js";
import {
  deletedByHooks,
  deleteHookObjects,
  deleteHookPods,
  hookRef,
  planHookEvents,
  planHookObjectDeletion,
  type RevisionHooks,
  runHelmHooks,
} from "./helm-hooks.js";
import {
  checkRef,
  type DeleteOptions,
  type DeployerConfig,
  type DiffOptions,
  targetCluster,
} from "./options.js";
import { carryOutDeletion, type DeletionPlan, planDeletion, plannedChanges } from "./prune.js";
import {
  beginAttempt,
  finishRun,
  isResponsible,
  mayBegin,
  type ReleaseRun,
  readOnly,
  withLock,
} from "./run.js";

/** {@link Deployer.delete} */
export async function deleteRelease(
  config: DeployerConfig,
  release: ReleaseRef,
  options: DeleteOptions,
): Promise<RunResult> {
  checkRef("delete", release, options);
  return withLock(config, { operation: "delete", release, options }, async (run) => {
    if (!(await isResponsible(run)) || !(await mayBegin(run, "beforeDelete")))
      return finishRun(run, "skipped");
    await run.lock();
    await removeStaleTempFolders();
    const { store, progress } = run;
    const { record } = store;
    const { settings } = record.state;
    const exists = store.exists || record.latest !== undefined;

    if (!exists || options.uninstall === false) {
      for (const entry of record.inventory.values())
        progress.changed({ ...refOf(entry), action: "orphaned", reason: "uninstall is off" });
      // A first run that was killed may have left a revision and no record.
      if (store.locked) await store.erase();
      return finishRun(run, exists ? "changed" : "unchanged");
    }

    const {
      deletionGroups = settings.deletionGroups,
      deleteCrds = settings.deleteCrds,
      deleteNamespaces = settings.deleteNamespaces,
    } = options;
    const deletion = { deletionGroups, deleteCrds, deleteNamespaces };
    // An unknown target must fail before anything is deleted.
    for (const group of deletionGroups ?? []) targetCluster(config, group.target);

    if (store.locked) {
      if (!options.preempt) assertHelmIsIdle(run.release, record, config.clock.now());
      beginAttempt(run, "delete", settings.timeout);
      await eraseRelease(run, await uninstall(run, deletion));
    } else {
      // A terminating namespace accepts no Lease and no hook, and may be waiting for these objects to go.
      await carryOutDeletion(
        run,
        await planDeletion(run, [...record.inventory.values()], deletion),
        "delete",
      );
      await deleteHookObjects(run);
    }
    return finishRun(run, "changed");
  });
}

/** What {@link deleteRelease} would delete and leave, and the hooks that it would run. It writes nothing. */
export function diffDeletion(
  config: DeployerConfig,
  release: ReleaseRef,
  options: DiffOptions,
): Promise<{ changes: Omit<ObjectDiff, "fields">[]; hooks: NonNullable<ReleaseDiff["hooks"]> }> {
  return readOnly(config, { operation: "diff", release, options }, async (run) => {
    await run.store.load();
    const { inventory, state } = run.store.record;
    const hooks = await planHookEvents(run, await latestHooks(run), ["pre-delete", "post-delete"]);
    const plan = await planDeletion(run, [...inventory.values()], state.settings);
    const changes = [
      // The last entry for an object counts, and one that a hook deletes is not left in place.
      ...(await planHookObjectDeletion(run)),
      ...deletedByHooks(hooks),
      ...(await plannedChanges(run, plan)),
      ...(plan.namespace ? deletedWith(plan, refOf(plan.namespace)) : []),
    ];
    return {
      changes: [...new Map(changes.map((change) => [keyOf(change), change])).values()],
      hooks: hooks.map(hookRef),
    };
  });
}

async function latestHooks({ store }: Pick<ReleaseRun, "store">): Promise<RevisionHooks> {
  const { latest, state } = store.record;
  const stored =
    latest?.chart === undefined
      ? undefined
      : ((await store.readRevision(latest))?.rendering ?? (await store.readHelmRelease(latest)));
  return { hooks: stored?.hooks ?? [], revision: latest?.revision ?? 0, settings: state.settings };
}

/** Deletes a release's objects and Helm's record. The release's own `namespace` is left to the caller. */
export async function uninstall(run: ReleaseRun, options: DeletionOptions): Promise<DeletionPlan> {
  const { deadline, store } = run;
  const { record } = store;
  deadline.checkpoint("record");
  const chart = await latestHooks(run);
  record.beginDelete();
  await store.save("InitDelete");
  await runHelmHooks(run, chart, "pre-delete");

  deadline.checkpoint("plan");
  await store.save("Deleting");
  await deleteHookPods(run);
  const plan = await planDeletion(run, [...record.inventory.values()], options);
  await carryOutDeletion(run, plan, "delete");
  await runHelmHooks(run, chart, "post-delete");
  // What goes with a Namespace or a CRD is not left over.
  for (const change of [...plan.along.values()].flat()) record.untrackHookObject(change);
  await deleteHookObjects(run);
  if (record.state.helm) await store.deleteHelmRecord();
  return plan;
}

/** Deletes the release's records, or the namespace that holds them. */
async function eraseRelease(
  { kube, deadline, progress, store }: ReleaseRun,
  plan: DeletionPlan,
): Promise<void> {
  const { namespace } = plan;
  deadline.checkpoint("erase");
  if (!namespace) return store.erase();

  // The record goes with the namespace, so it is not lost if that deletion is refused.
  await store.unlock();
  const ref = refOf(namespace);
  const preconditions = { uid: namespace.metadata.uid };
  await kube.cluster.delete(ref, { preconditions, signal: kube.signal }).catch(ignoreCodes("KUBE_CONFLICT"));
  await awaitGone(kube, [namespace]);
  for (const change of deletedWith(plan, ref)) progress.changed(change);
}

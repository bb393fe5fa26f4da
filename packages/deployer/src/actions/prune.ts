import { keyOf, kindKey, type LiveObject, type Manifest, refOf } from "@longshore/kube";
import { RECORD_LABEL, releaseOwner } from "../helm/ownership.js";
import { planCascade } from "../objects/cascade.js";
import {
  deletedWith,
  deleteObjects,
  findAll,
  forecastOrphaned,
  planRemoval,
  type Removal,
  warnOfNeeded,
} from "../objects/delete.js";
import { definedKind, isCrd, isNamespace } from "../objects/kinds.js";
import { cascades, selects } from "../objects/order.js";
import type { InventoryEntry } from "../objects/target.js";
import type { ObjectDiff } from "../spec/results.js";
import type { DeletionGroup, DeletionOptions } from "../spec/spec.js";
import type { ReleaseRecord } from "../storage/record.js";
import { targetCluster } from "./options.js";
import type { Plan } from "./plan.js";
import type { ReleaseRun } from "./run.js";

/** What removing some entries from the inventory would do. */
export interface DeletionPlan extends Removal {
  /** The release's own namespace, if it is among them. It holds the record, so the caller deals with it. */
  namespace: LiveObject | undefined;
  /** The UIDs of the objects that the release still has. */
  inUse: ReadonlySet<string>;
}

/** The entries of objects that have left the release. As with helm, a chart's `crds/` are never pruned. */
export function staleEntries(record: ReleaseRecord, { decisions, settings }: Plan): InventoryEntry[] {
  if (settings.prune === false) return [];
  const wanted = new Set(decisions.map(({ target }) => target.key));
  return [...record.inventory].flatMap(([key, entry]) => (wanted.has(key) || entry.shared ? [] : entry));
}

/** Undefined if there is nothing to prune. */
export async function planPrune(
  run: Pick<ReleaseRun, "kube" | "release" | "store">,
  plan: Plan,
): Promise<DeletionPlan | undefined> {
  const { record } = run.store;
  const stale = staleEntries(record, plan);
  if (stale.length === 0) return undefined;
  const { pruneGroups: deletionGroups, deleteCrds, deleteNamespaces } = plan.settings;
  // A stale entry may name a current object under another API group.
  const inUse = plan.decisions.flatMap(({ target, live }) =>
    [live?.metadata.uid ?? [], record.inventory.get(target.key)?.uid ?? []].flat(),
  );
  // Deleting a namespace or a CRD would also delete the release's objects in it.
  const needed = new Set(
    plan.decisions.flatMap(({ target: { ref } }) => [
      ref.namespace && `Namespace//${ref.namespace}`,
      kindKey(ref),
    ]),
  );
  function whyKept(container: LiveObject): string | undefined {
    if (isNamespace(container) && container.metadata.name === run.release.namespace)
      return "it holds the release";
    const key = isCrd(container) ? definedKind(container) : keyOf(refOf(container));
    return needed.has(key) ? "the release still has objects in it" : undefined;
  }
  return planDeletion(run, stale, { deletionGroups, deleteCrds, deleteNamespaces }, new Set(inUse), whyKept);
}

/** Decides which entries' objects may be deleted, and in what order. It writes nothing. */
export async function planDeletion(
  { kube, release, store }: Pick<ReleaseRun, "kube" | "release" | "store">,
  entries: readonly InventoryEntry[],
  options: DeletionOptions,
  inUse: ReadonlySet<string> = new Set(),
  whyKept?: (container: LiveObject) => string | undefined,
): Promise<DeletionPlan> {
  const owner = releaseOwner(release, store.record.state.helm);
  const removal = await planRemoval(kube, entries, owner, options, whyKept);
  let namespace: LiveObject | undefined;
  for (const step of removal.steps) {
    step.entries = step.entries.filter((entry) => {
      const live = removal.live.get(keyOf(entry));
      if (inUse.has(live?.metadata.uid ?? "")) removal.gone.push(entry);
      else if (isNamespace(entry) && entry.name === release.namespace) namespace = live;
      else return true;
      return false;
    });
  }
  return { ...removal, namespace, inUse };
}

/** What {@link carryOutDeletion} would report. */
export async function plannedChanges(
  run: Pick<ReleaseRun, "config" | "kube" | "release">,
  plan: DeletionPlan,
): Promise<Omit<ObjectDiff, "fields">[]> {
  const unowned = await Promise.all(plan.steps.map(({ group }) => unownedMatches(run, plan, group)));
  return [
    ...plan.steps.flatMap(({ entries }) => entries.flatMap((entry) => deletedWith(plan, entry))),
    ...unowned.flatMap((found) => found.matches.flatMap((live) => deletedWith(found, refOf(live)))),
    ...forecastOrphaned(plan),
  ];
}

/** Deletes group by group. An entry leaves the inventory only when its object is gone, or is no longer ours to delete. */
export async function carryOutDeletion(
  run: ReleaseRun,
  plan: DeletionPlan,
  action: "prune" | "delete",
): Promise<void> {
  const { config, kube, release, deadline, progress, store } = run;
  const { record } = store;
  const { labels } = releaseOwner(release, record.state.helm);
  for (const entry of plan.gone) record.untrack(entry);
  for (const change of plan.needed) warnOfNeeded(kube, change, change.reason);

  for (const [index, { group, entries }] of plan.steps.entries()) {
    deadline.checkpoint(`${action} group ${index + 1}`);
    const force = group?.force ?? false;
    const own = entries.map((entry) => ({ entry, live: plan.live.get(keyOf(entry)) as LiveObject }));
    await deleteObjects(kube, own, {
      labels,
      force,
      onGone(ref) {
        record.untrack(ref);
        for (const change of deletedWith(plan, ref)) progress.changed(change);
      },
    });
    const unowned = await unownedMatches(run, plan, group);
    const others = unowned.matches.map((live) => ({ live }));
    await deleteObjects({ ...kube, cluster: targetCluster(config, group?.target) }, others, {
      labels: {},
      force,
      onGone(ref) {
        for (const change of deletedWith(unowned, ref)) progress.changed(change);
      },
    });
  }

  for (const change of plan.orphaned) {
    // A delete may still fail. On its retry, a group with `all` would take an untracked object for an unowned match.
    if (action === "prune") record.untrack(change);
    progress.changed(change);
  }
}

/** The objects that a group with `all` deletes although the release does not own them. */
async function unownedMatches(
  { config, kube, release }: Pick<ReleaseRun, "config" | "kube" | "release">,
  plan: DeletionPlan,
  group: DeletionGroup | undefined,
): Promise<Pick<Removal, "along"> & { matches: LiveObject[] }> {
  const matches: LiveObject[] = [];
  const along: Removal["along"] = new Map();
  if (!group?.all) return { matches, along };
  const cluster = targetCluster(config, group.target);
  const own = new Set([...plan.inUse, ...Array.from(plan.live.values(), ({ metadata }) => metadata.uid)]);
  // A match has only its metadata, and a CRD's kind is in its spec.
  const withSpec = async (live: LiveObject) =>
    (await cluster.get(refOf(live), { signal: kube.signal })) ?? live;
  const isOwnNamespace = (live: LiveObject) =>
    cluster === kube.cluster && isNamespace(live) && live.metadata.name === release.namespace;
  // Another cluster has none of the release's or the stack's objects.
  const isTarget = cluster !== kube.cluster;
  const context = isTarget ? { ...kube, cluster, stack: undefined } : kube;
  const deletes = (live: LiveObject) => !isReleaseStorage(live) && selects(group, refOf(live));
  const deletion = isTarget ? { ...plan.deletion, deletes } : plan.deletion;
  for (const live of await findAll(cluster, group, kube.signal)) {
    if (own.has(live.metadata.uid) || isReleaseStorage(live) || isOwnNamespace(live)) continue;
    const cascade = cascades(live)
      ? await planCascade(context, await withSpec(live), deletion)
      : { along: [] };
    if (cascade.keptBecause === undefined) {
      matches.push(live);
      along.set(keyOf(refOf(live)), cascade.along);
    } else warnOfNeeded(kube, refOf(live), cascade.keptBecause);
  }
  return { matches, along };
}

/** Whether an object is a record or a Lease of any release, ours or Helm's. */
export const isReleaseStorage = ({ metadata: { labels = {} } }: Manifest) =>
  RECORD_LABEL in labels || labels.owner === "helm";

import { keyOf, type LiveObject, type ObjectRef, refOf } from "@longshore/kube";
import { releaseOwner } from "../helm/ownership.js";
import { deleteObjects, findAll, planRemoval, type Removal } from "../objects/delete.js";
import { isNamespace } from "../objects/kinds.js";
import type { InventoryEntry } from "../objects/target.js";
import type { DeletionGroup, DeletionOptions } from "../spec/spec.js";
import type { Ledger } from "../storage/ledger.js";
import { RECORD_LABEL } from "../storage/record.js";
import { clusterOf } from "./environment.js";
import type { Run } from "./run.js";

/** What taking entries out of the inventory would do. */
export interface Sweep extends Removal {
  /** The release's own namespace, if it is to be deleted. It holds the record, so it is left to the caller. */
  home: LiveObject | undefined;
  inUse: ReadonlySet<string>;
}

/** `inUse` has the UIDs of the objects that the release still wants, which an old entry may name in other words. */
export async function planSweep(
  run: Run,
  ledger: Ledger,
  entries: readonly InventoryEntry[],
  options: DeletionOptions,
  inUse: ReadonlySet<string> = new Set(),
): Promise<Sweep> {
  const removal = await planRemoval(run, entries, releaseOwner(run, ledger.record.helm), options);
  const uidOf = (ref: InventoryEntry) => removal.live.get(keyOf(ref))?.metadata.uid;
  let home: LiveObject | undefined;
  for (const step of removal.steps) {
    step.entries = step.entries.filter((entry) => {
      if (inUse.has(uidOf(entry) ?? "")) removal.gone.push(entry);
      else if (isNamespace(entry) && entry.name === run.namespace) home = removal.live.get(keyOf(entry));
      else return true;
      return false;
    });
  }
  return { ...removal, home, inUse };
}

/** Deletes group by group. An entry leaves the inventory only when its object is gone, or is no longer ours to delete. */
export async function sweep(run: Run, ledger: Ledger, plan: Sweep, verb: "prune" | "delete"): Promise<void> {
  const { inventory, record } = ledger;
  const { labels } = releaseOwner(run, record.helm);
  for (const entry of plan.gone) inventory.delete(keyOf(entry));

  for (const [index, { group, entries }] of plan.steps.entries()) {
    run.checkpoint(`${verb} group ${index + 1}`);
    const own = entries.map((entry) => ({ entry, live: plan.live.get(keyOf(entry)) as LiveObject }));
    const force = group?.force ?? false;
    await deleteObjects(run, own, {
      labels,
      force,
      onGone(ref) {
        inventory.delete(keyOf(ref));
        run.note({ ...refOf(ref), action: "deleted" });
      },
    });
    const strangers = await strangersOf(run, plan, group);
    const cluster = clusterOf(run.env, group?.target);
    await deleteObjects({ ...run, cluster }, strangers, {
      labels: {},
      force,
      onGone: (ref) => run.note({ ...ref, action: "deleted" }),
    });
  }

  for (const change of plan.orphaned) {
    // A deletion may yet fail, and a group with `all` would then take what was kept for a stranger.
    if (verb === "prune") inventory.delete(keyOf(change));
    run.note(change);
  }
}

/** What a group with `all` deletes beyond the release's own objects. */
export async function strangersOf(
  run: Run,
  plan: Sweep,
  group: DeletionGroup | undefined,
): Promise<{ ref: ObjectRef; live: LiveObject }[]> {
  if (!group?.all) return [];
  const cluster = clusterOf(run.env, group.target);
  const own = new Set([...plan.live.values()].map(({ metadata }) => metadata.uid));
  const isHome = (live: LiveObject) =>
    cluster === run.cluster && isNamespace(live) && live.metadata.name === run.namespace;
  return (await findAll(cluster, group, run.signal))
    .filter(
      (live) =>
        !own.has(live.metadata.uid) && !plan.inUse.has(live.metadata.uid) && !isRecord(live) && !isHome(live),
    )
    .map((live) => ({ ref: refOf(live), live }));
}

/** A group that takes all Secrets must not take the records of releases. */
const isRecord = ({ metadata: { labels = {} } }: LiveObject) =>
  RECORD_LABEL in labels || labels.owner === "helm";

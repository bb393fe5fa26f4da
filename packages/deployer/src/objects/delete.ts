import { isLongshoreError, type LongshoreError } from "@longshore/core";
import { ignoreCodes, mapConcurrent } from "@longshore/core/internal";
import { type Cluster, describeObject, keyOf, type LiveObject, type ObjectRef, refOf } from "@longshore/kube";
import { listAt, stringAt } from "@longshore/readiness/internal";
import { waitUntil } from "@longshore/waiter";
import { matches } from "../spec/settings.js";
import type { ObjectChange, ObjectDiff } from "../spec/results.js";
import type { DeletionGroup, DeletionOptions } from "../spec/spec.js";
import { type Deletion, planCascade } from "./cascade.js";
import type { ObjectContext } from "./context.js";
import { bulleted, explainTimeout, throwAll, withTimeoutAdvice } from "./errors.js";
import { isNamespace, toServedVersions } from "./kinds.js";
import { observe } from "./observe.js";
import { cascades, type DeletionStep, orderDeletion, selects } from "./order.js";
import type { InventoryEntry, Owner } from "./target.js";

/** A Namespace or a CRD that stays. With `forbidden`, it could be deleted by a user who may look into it. */
type NeededObject = ObjectChange & { forbidden?: true };

/** What deleting some inventory entries would do. */
export interface Removal {
  /** Entries whose objects are already gone. */
  gone: InventoryEntry[];
  /** Entries whose objects stay. */
  orphaned: ObjectChange[];
  /** Those of `orphaned` that were to be deleted, and that would take along an object which must stay. */
  needed: NeededObject[];
  /** By the {@link keyOf} of a Namespace or a CRD in `steps`: the other objects that go with it. */
  along: Map<string, ObjectChange[]>;
  /** For {@link planCascade}. */
  deletion: Deletion;
  steps: DeletionStep[];
  /** The live objects of the entries. */
  live: Map<string, LiveObject>;
}

/**
 * Reads the objects of the entries, and decides which may be deleted and in what order. It writes nothing.
 * `whyKept` gives the caller's own reason to keep a Namespace or a CRD.
 */
export async function planRemoval(
  context: ObjectContext,
  stored: readonly InventoryEntry[],
  owner: Owner,
  options: DeletionOptions,
  whyKept?: (container: LiveObject) => string | undefined,
): Promise<Removal> {
  const entries = await toServedVersions(context, stored);
  const live = await observe(context, entries, owner.labels);
  const gone: InventoryEntry[] = [];
  const orphaned: ObjectChange[] = [];
  const toDelete: InventoryEntry[] = [];
  const orphan = (entry: InventoryEntry, reason: string) =>
    orphaned.push({ ...refOf(entry), action: "orphaned", reason });

  for (const entry of entries) {
    const object = live.get(keyOf(entry));
    const reason = object && orphanReason(entry, object, owner);
    if (reason) orphan(entry, reason);
    else (object ? toDelete : gone).push(entry);
  }
  const { steps, kept } = orderDeletion(toDelete, options);
  for (const entry of kept)
    orphan(entry, "CRDs and namespaces are kept unless deleteCrds or deleteNamespaces is set");

  const deletion = deletionOf(owner, live, orphaned, options);
  const needed: NeededObject[] = [];
  const along = new Map<string, ObjectChange[]>();
  for (const step of steps) {
    for (const entry of step.entries.filter(cascades)) {
      const container = live.get(keyOf(entry)) as LiveObject;
      const ownReason = whyKept?.(container);
      if (ownReason !== undefined) orphan(entry, ownReason);
      else {
        const cascade = await planCascade(context, container, deletion);
        if (cascade.keptBecause === undefined) {
          along.set(keyOf(entry), cascade.along);
          continue;
        }
        const { keptBecause: reason, ...flags } = cascade;
        orphan(entry, reason);
        needed.push({ ...refOf(entry), action: "orphaned", reason, ...flags });
      }
      step.entries = step.entries.filter((other) => other !== entry);
    }
  }
  return { gone, orphaned, needed, along, deletion, steps, live };
}

/** Every object in `live` is deleted unless it is `orphaned`, and so is any other that a group with `all` selects. */
function deletionOf(
  owner: Owner,
  live: ReadonlyMap<string, LiveObject>,
  orphaned: readonly ObjectChange[],
  { deletionGroups = [] }: DeletionOptions,
): Deletion {
  const reasons = new Map(orphaned.map((change) => [live.get(keyOf(change))?.metadata.uid, change.reason]));
  const uids = new Set(Array.from(live.values(), ({ metadata }) => metadata.uid));
  const isMatch = (object: LiveObject) =>
    owner.recordOf(object) === undefined &&
    deletionGroups.some((group) => group.all && group.target === undefined && selects(group, refOf(object)));
  return {
    owner,
    whyLeft: ({ metadata }) => reasons.get(metadata.uid),
    deletes: (object) =>
      !reasons.has(object.metadata.uid) && (uids.has(object.metadata.uid) || isMatch(object)),
  };
}

/** Reports a deleted object, and what went with it if it is a Namespace or a CRD. */
export const deletedWith = ({ along }: Pick<Removal, "along">, ref: ObjectRef): ObjectChange[] => [
  ...(along.get(keyOf(ref)) ?? []),
  { ...refOf(ref), action: "deleted" },
];

/** For a diff: what a removal leaves. A user with more permissions may delete what this one cannot look into. */
export function forecastOrphaned({ orphaned, needed }: Removal): Omit<ObjectDiff, "fields">[] {
  const unknown = new Set(needed.filter(({ forbidden }) => forbidden).map(keyOf));
  return orphaned.map((change) =>
    unknown.has(keyOf(change)) ? { ...refOf(change), action: "deleted", unchecked: change.reason } : change,
  );
}

/** Warns of a Namespace or a CRD that stays although its deletion was asked for. */
export function warnOfNeeded({ emit }: ObjectContext, object: ObjectRef, reason = ""): void {
  const subject = describeObject(object);
  const message = `${subject} is not deleted: ${reason}. Delete it by hand once nothing needs it.`;
  emit({ type: "release.warning", level: "warning", subject, message });
}

function orphanReason(entry: InventoryEntry, live: LiveObject, owner: Owner): string | undefined {
  const marked = owner.ownerOf(live)?.id;
  if (marked && marked !== owner.id) return `it now belongs to ${marked}`;
  const ours =
    entry.uid === undefined ? marked !== undefined || entry.shared : entry.uid === live.metadata.uid;
  if (!ours) return "it is not the object that was deployed";
  if (entry.found) return "it was there before";
  if (entry.keep) return "its policy is keep";
  return owner.keepReason(live);
}

/** How one step is carried out. */
export interface StepOptions {
  labels: Record<string, string>;
  force: boolean;
  onGone: (ref: ObjectRef) => void;
}

/** Deletes objects in parallel, and waits until they are gone. One failure does not stop the others. */
export async function deleteObjects(
  context: ObjectContext,
  objects: readonly { live: LiveObject; entry?: InventoryEntry }[],
  { labels, force, onGone }: StepOptions,
): Promise<void> {
  const { cluster, signal } = context;
  const errors: LongshoreError[] = [];
  // Each request has the UID as a precondition, so a conflict means that our object is gone.
  const ignoreGone = ignoreCodes("KUBE_NOT_FOUND", "KUBE_CONFLICT", "KUBE_UNKNOWN_KIND");

  await mapConcurrent(objects, context.concurrency, async ({ live, entry }) => {
    const { uid, deletionTimestamp } = live.metadata;
    try {
      for (const patch of deletionTimestamp ? [] : (entry?.beforeDelete ?? [])) {
        const { metadata } = patch as { metadata?: object };
        await cluster
          .patch(refOf(live), { ...patch, metadata: { ...metadata, uid } }, { signal })
          .catch(ignoreGone);
      }
      await cluster.delete(refOf(live), { preconditions: { uid }, signal }).catch(ignoreGone);
    } catch (error) {
      if (signal.aborted || !isLongshoreError(error)) throw error;
      errors.push(error);
    }
  });
  throwAll(errors);

  const removeFinalizers = (left: LiveObject[]) =>
    mapConcurrent(
      left.filter(({ metadata }) => metadata.finalizers?.length),
      context.concurrency,
      (live) => {
        const patch = { metadata: { resourceVersion: live.metadata.resourceVersion, finalizers: null } };
        return cluster.patch(refOf(live), patch, { signal }).catch(ignoreGone);
      },
    );
  await awaitGone(
    context,
    objects.map(({ live }) => live),
    { labels, onGone: (live) => onGone(refOf(live)), onLeft: force ? removeFinalizers : undefined },
  );
}

/** Every object in a cluster that a group with `all` selects. */
export async function findAll(
  cluster: Cluster,
  { select }: DeletionGroup,
  signal: AbortSignal,
): Promise<LiveObject[]> {
  const found = new Map<string, LiveObject>();
  for (const match of typeof select === "string" ? [] : select) {
    const { apiVersion = "" } = match;
    for (const kind of [match.kind ?? []].flat()) {
      for (const namespace of [match.namespace].flat()) {
        const objects = await cluster
          .list({ apiVersion, kind, namespace }, { signal, metadataOnly: true })
          .catch(ignoreCodes("KUBE_UNKNOWN_KIND"));
        for (const live of objects ?? []) if (matches(match, refOf(live))) found.set(live.metadata.uid, live);
      }
    }
  }
  return [...found.values()];
}

/** How to follow a deletion. */
interface GoneOptions {
  /** Narrows the lists, as for {@link observe}. */
  labels?: Record<string, string>;
  /** Called with each object as soon as it is known to be gone. */
  onGone?: (object: LiveObject) => void;
  /** Called with those that are still there, at each poll. */
  onLeft?: (objects: LiveObject[]) => Promise<unknown>;
}

/** Waits until these objects are gone, by UID. A timeout names the finalizers that block them. */
export async function awaitGone(
  context: ObjectContext,
  objects: readonly LiveObject[],
  options: GoneOptions = {},
): Promise<void> {
  const { labels = {}, onGone, onLeft } = options;
  let left = objects;
  let polls = 0;

  async function poll(): Promise<boolean> {
    const found = await observe(context, left.map(refOf), labels);
    const still = left.flatMap((object) => {
      const live = found.get(keyOf(refOf(object)));
      if (live?.metadata.uid === object.metadata.uid) return [live];
      onGone?.(object);
      return [];
    });
    left = still;
    await onLeft?.(still);
    if (++polls === POLLS_BEFORE_PENDING) for (const live of still) context.emit(pendingDeletion(live));
    if (polls === POLLS_BEFORE_WARNING) {
      for (const live of still)
        context.emit({
          type: "release.held",
          subject: describeObject(refOf(live)),
          message: describeBlocker(live),
          level: "warning",
        });
    }
    return still.length === 0;
  }

  try {
    await waitUntil(poll, {
      timeout: Infinity,
      interval: INTERVAL,
      signal: context.signal,
      clock: context.clock,
    });
  } catch (error) {
    const advice = left.some(({ metadata }) => metadata.finalizers?.length)
      ? "Check that each finalizer's controller is running. To skip this wait, and the controller's clean-up, remove the finalizer with kubectl edit. A release's deletionGroups and pruneGroups do that with force: true."
      : "This wait cannot be skipped. Run again to go on waiting, or raise the timeout.";
    throw withTimeoutAdvice(
      explainTimeout(error, `Still there:${bulleted(left.map(describeBlocker))}`),
      advice,
    );
  }
}

const INTERVAL = 200;
const POLLS_BEFORE_PENDING = 2;
const POLLS_BEFORE_WARNING = 25;

/** The event that a wait for readiness has too, by which an operator knows that its worker is idle. */
function pendingDeletion(live: LiveObject) {
  const object = refOf(live);
  const subject = describeObject(object);
  const verdict = { status: "pending", reason: "Terminating", message: "It is being deleted." };
  return {
    type: "kube.pending",
    level: "debug" as const,
    subject,
    message: `Waiting for ${subject} to be deleted.`,
    object,
    verdict,
  };
}

function describeBlocker(live: LiveObject): string {
  const finalizers = live.metadata.finalizers ?? [];
  const why =
    finalizers.length > 0 ? `is held by the finalizer ${finalizers.join(" and ")}` : "is still being deleted";
  // A Namespace says in its conditions what it waits for, such as an API service that is down.
  const causes = (isNamespace(live) ? listAt(live, "status.conditions") : []).flatMap((condition) =>
    stringAt(condition, "status") === "True" ? (stringAt(condition, "message") ?? []) : [],
  );
  return [`${describeObject(refOf(live))} ${why}`, ...causes].join(". ");
}

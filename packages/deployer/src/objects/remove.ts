import { isLongshoreError, type LongshoreError } from "@longshore/core";
import { mapConcurrent } from "@longshore/core/internal";
import type { Cluster, LiveObject, ObjectRef } from "@longshore/kube";
import { isKeptByHelm } from "../helm/index.js";
import type { ObjectChange } from "../spec/results.js";
import { matches } from "../spec/match.js";
import type { DeletionGroup, DeletionOptions } from "../spec/spec.js";
import { type DeletionStep, orderDeletion } from "./deletion-order.js";
import { awaitGone } from "./gone.js";
import { keyOf, pickRef, refOf } from "./identity.js";
import { relocate } from "./locate.js";
import { observe, unless } from "./observe.js";
import { type Owner, ownerOf } from "./owner.js";
import { throwAll } from "./refusals.js";
import type { Entry } from "./target.js";
import type { Work } from "./work.js";

/** What removing some entries comes to. */
export interface Removal {
  /** Entries whose objects are already gone. */
  gone: Entry[];
  /** Entries whose objects stay. */
  orphaned: ObjectChange[];
  steps: DeletionStep[];
  /** The live objects of the entries. */
  live: Map<string, LiveObject>;
}

/** Looks at the objects behind `entries`, and settles which may be deleted and in what order. It writes nothing. */
export async function planRemoval(
  work: Work,
  stored: readonly Entry[],
  owner: Pick<Owner, "id" | "labels">,
  options: DeletionOptions,
): Promise<Removal> {
  const entries = await relocate(work, stored);
  const live = await observe(work, entries, owner.labels);
  const gone: Entry[] = [];
  const orphaned: ObjectChange[] = [];
  const doomed: Entry[] = [];
  const orphan = (entry: Entry, reason: string) =>
    orphaned.push({ ...pickRef(entry), action: "orphaned", reason });

  for (const entry of entries) {
    const object = live.get(keyOf(entry));
    const reason = object && whyItStays(entry, object, owner.id);
    if (reason) orphan(entry, reason);
    else (object ? doomed : gone).push(entry);
  }
  const { steps, spared } = orderDeletion(doomed, options);
  for (const entry of spared) orphan(entry, "CRDs and namespaces are kept unless asked for");
  return { gone, orphaned, steps, live };
}

function whyItStays(entry: Entry, live: LiveObject, owner: string): string | undefined {
  const marked = ownerOf(live)?.id;
  if (marked && marked !== owner) return `it now belongs to ${marked}`;
  const ours =
    entry.uid === undefined ? marked !== undefined || entry.shared : entry.uid === live.metadata.uid;
  if (!ours) return "it is not the object that was deployed";
  if (entry.found) return "it was there before";
  if (entry.keep) return "its policy is keep";
  return isKeptByHelm(live) ? "its helm.sh/resource-policy is keep" : undefined;
}

/** How one step is carried out. */
export interface StepOptions {
  labels: Record<string, string>;
  force: boolean;
  onGone: (ref: ObjectRef) => void;
}

/** Deletes objects in parallel, and waits until they are gone. A failure of one does not spare the others. */
export async function deleteObjects(
  work: Work,
  objects: readonly { live: LiveObject; entry?: Entry }[],
  { labels, force, onGone }: StepOptions,
): Promise<void> {
  const { cluster, signal } = work;
  const errors: LongshoreError[] = [];
  // The UID makes sure that each request meets the object that was judged. A conflict means that it is gone.
  const whileThere = unless("KUBE_NOT_FOUND", "KUBE_CONFLICT", "KUBE_UNKNOWN_KIND");

  await mapConcurrent(objects, work.concurrency, async ({ live, entry }) => {
    const { uid, deletionTimestamp } = live.metadata;
    try {
      for (const patch of deletionTimestamp ? [] : (entry?.beforeDelete ?? [])) {
        const { metadata } = patch as { metadata?: object };
        await cluster
          .patch(refOf(live), { ...patch, metadata: { ...metadata, uid } }, { signal })
          .catch(whileThere);
      }
      await cluster.delete(refOf(live), { preconditions: { uid }, signal }).catch(whileThere);
    } catch (error) {
      if (signal.aborted || !isLongshoreError(error)) throw error;
      errors.push(error);
    }
  });
  throwAll(errors);

  const release = (left: LiveObject[]) =>
    mapConcurrent(
      left.filter(({ metadata }) => metadata.finalizers?.length),
      work.concurrency,
      (live) => {
        const patch = { metadata: { resourceVersion: live.metadata.resourceVersion, finalizers: null } };
        return cluster.patch(refOf(live), patch, { signal }).catch(whileThere);
      },
    );
  await awaitGone(
    work,
    objects.map(({ live }) => live),
    { labels, onGone: (live) => onGone(refOf(live)), onLeft: force ? release : undefined },
  );
}

/** Every object in a cluster that a group with `all` picks. */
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
          .catch(unless("KUBE_UNKNOWN_KIND"));
        for (const live of objects ?? []) if (matches(match, refOf(live))) found.set(live.metadata.uid, live);
      }
    }
  }
  return [...found.values()];
}

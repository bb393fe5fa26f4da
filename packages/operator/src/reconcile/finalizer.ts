// Enrols an object before its first side effect, with one patch: the finalizer, the label that says which shard
// holds it, and a probe for orphan deletions.
import { isLongshoreError } from "@longshore/core";
import { createLimiter, ignoreCodes } from "@longshore/core/internal";
import { acquireLease, type LiveObject, type ObjectRef, refOf } from "@longshore/kube";
import { retry } from "@longshore/waiter";
import { isDeleting, servedLabel, servedValue } from "../config/metadata.js";
import { type Election, type Environment, leaderLease, type Selection } from "../config/options.js";

export interface Finalizer {
  /**
   * The object as it is now, enrolled. `held` if another shard may still be running it. `ignored` if it is gone,
   * is outside the selector, or was deleted before it was enrolled. `cached` is the watch's copy.
   */
  enrol(
    ref: ObjectRef,
    cached: LiveObject | undefined,
    signal: AbortSignal,
  ): Promise<LiveObject | "held" | "ignored">;
  /** Removes the finalizer, which lets the deletion finish. */
  remove(object: LiveObject, signal: AbortSignal): Promise<void>;
}

export function createFinalizer(
  { cluster, clock }: Environment,
  selection: Selection,
  election: Election,
): Finalizer {
  const { name, finalizer, labels, shard } = selection;
  const serially = createLimiter(1);

  async function enrol(
    object: LiveObject,
    isCached: boolean,
    signal: AbortSignal,
  ): ReturnType<Finalizer["enrol"]> {
    const deleting = isDeleting(object);
    if (deleting && !hasFinalizer(selection, object)) return "ignored";
    const holder = heldBy(name, object);
    const isOurs = holder === undefined || holder === shard;
    const selected = isCached || (deleting && isOurs) || (await isSelected(object, signal));

    if (!selected) {
      // No run of ours is in flight, since this is one. So the next shard may have it.
      if (isOurs && holder !== undefined) await mark(object, undefined, signal);
      return "ignored";
    }
    if (!isOurs) return takeOver(object, holder, signal);
    const isMarked = deleting ? holder === shard : isEnrolled(selection, object);
    return isMarked ? object : mark(object, shard, signal);
  }

  /** Whoever has a shard's Lease knows that the shard runs nothing, and may take its objects. */
  async function takeOver(
    object: LiveObject,
    holder: string,
    signal: AbortSignal,
  ): Promise<LiveObject | "held"> {
    const taken = await serially(async () => {
      const lease = await acquireLease(cluster, { ...leaderLease(election, holder), signal, clock }).catch(
        ignoreCodes("KUBE_LEASE_HELD"),
      );
      return lease && mark(object, shard, signal).finally(() => lease.release());
    }, signal);
    if (taken) return taken;
    // The holder finds its objects by this label, which `kubectl replace` drops.
    if (object.metadata.labels?.[servedLabel(name)] === undefined) await mark(object, holder, signal);
    return "held";
  }

  function mark(object: LiveObject, holder: string | undefined, signal: AbortSignal): Promise<LiveObject> {
    const { finalizers = [], managedFields, labels: current } = object.metadata;
    const label = servedLabel(name);
    const needsLabel = labels !== undefined || current?.[label] !== undefined;
    const others = managedFields?.filter(({ manager }) => manager !== probeManager(name));
    const changes = {
      ...(needsLabel && { labels: { [label]: servedValue(holder) } }),
      ...(!isDeleting(object) && {
        finalizers: [...new Set([...finalizers, finalizer])],
        managedFields: others && [...others, createProbe(name, object, holder)],
      }),
    };
    return patchMetadata(object, changes, signal);
  }

  /** The server decides, so that a selector means here what it means to the watch. */
  async function isSelected(object: LiveObject, signal: AbortSignal): Promise<boolean> {
    if (labels === undefined) return true;
    const { name: objectName, ...scope } = refOf(object);
    const selector = { ...scope, labels, fields: { "metadata.name": objectName } };
    return (await cluster.list(selector, { metadataOnly: true, signal })).length > 0;
  }

  /** A merge patch replaces whole lists, so it is guarded by the resourceVersion that they were read at. */
  function patchMetadata(object: LiveObject, changes: object, signal: AbortSignal): Promise<LiveObject> {
    const patch = { metadata: { resourceVersion: object.metadata.resourceVersion, ...changes } };
    return cluster.patch(refOf(object), patch, { fieldManager: finalizer, signal });
  }

  function retryOnConflict<T>(signal: AbortSignal, task: (attempt: number) => Promise<T>): Promise<T> {
    const retryIf = (error: unknown) =>
      isLongshoreError(error, "KUBE_CONFLICT") || isLongshoreError(error, "KUBE_NOT_FOUND");
    return retry(task, { attempts: 8, backoff: { initial: 5 }, retryIf, signal, clock });
  }

  return {
    enrol: (ref, cached, signal) =>
      retryOnConflict(signal, async (attempt) => {
        // A new object needs a patch anyway, which fails if the cached copy is stale. That saves a read.
        const isNew = attempt === 1 && cached && !isDeleting(cached) && !hasFinalizer(selection, cached);
        const object = isNew ? cached : await cluster.get(ref, { signal });
        if (!object) return "ignored";
        return enrol(object, object.metadata.resourceVersion === cached?.metadata.resourceVersion, signal);
      }),

    remove: (object, signal) =>
      retryOnConflict(signal, async (attempt) => {
        const live = attempt === 1 ? object : await cluster.get(refOf(object), { signal });
        if (live?.metadata.uid !== object.metadata.uid) return;
        await patchMetadata(
          live,
          { finalizers: live.metadata.finalizers?.filter((other) => other !== finalizer) },
          signal,
        );
      }),
  };
}

const hasFinalizer = ({ finalizer }: Selection, { metadata }: LiveObject) =>
  metadata.finalizers?.includes(finalizer) === true;

/** Whether the object has all that enrolling puts on it. */
export function isEnrolled(selection: Selection, object: LiveObject): boolean {
  const { name, labels, shard } = selection;
  return (
    hasFinalizer(selection, object) &&
    (labels === undefined || object.metadata.labels?.[servedLabel(name)] === servedValue(shard)) &&
    (!object.metadata.managedFields || readProbe(name, object)?.includes(ORPHAN) === true)
  );
}

/** The shard that holds the object, and so may be running it. */
export function heldBy(operator: string, object: LiveObject): string | undefined {
  const value =
    object.metadata.labels?.[servedLabel(operator)] ??
    readProbe(operator, object)
      ?.find((entry) => entry.startsWith(SERVED))
      ?.slice(SERVED.length);
  return /^shard\.(.+)/.exec(value ?? "")?.[1];
}

/** Whether a deletion was asked for with `--cascade=orphan`. */
export const isOrphanDeletion = (operator: string, object: LiveObject): boolean =>
  object.metadata.finalizers?.includes(ORPHAN) === true ||
  readProbe(operator, object)?.includes(ORPHAN) === false;

// An orphan deletion adds the finalizer `orphan`, which the garbage collector removes a moment later. An operator
// that is down or busy would never know. So the probe, an entry in `managedFields`, claims that finalizer while it
// is still absent. The server drops a field from its managers when it is removed, which leaves lasting evidence.
// The probe's second field never exists. It keeps the entry alive, and repeats the label, since managed fields
// survive a `kubectl replace`.
const ORPHAN = "orphan";
const SERVED = "longshore.dev/served.";

const probeManager = (operator: string) => `longshore.probe.${operator}`;

function createProbe(operator: string, { apiVersion }: LiveObject, holder: string | undefined) {
  const finalizers = [ORPHAN, SERVED + servedValue(holder)].map(
    (value) => [`v:${JSON.stringify(value)}`, {}] as const,
  );
  return {
    manager: probeManager(operator),
    // The server merges old entries of the other operation, Update, into one.
    operation: "Apply",
    apiVersion,
    fieldsType: "FieldsV1",
    fieldsV1: { "f:metadata": { "f:finalizers": Object.fromEntries(finalizers) } },
  };
}

/** The finalizers that the probe still claims. Undefined if there is no probe. */
function readProbe(operator: string, { metadata }: LiveObject): string[] | undefined {
  const fields = metadata.managedFields?.find(({ manager }) => manager === probeManager(operator))
    ?.fieldsV1 as { "f:metadata"?: { "f:finalizers"?: object } } | undefined;
  const claimed = fields?.["f:metadata"]?.["f:finalizers"];
  return claimed && Object.keys(claimed).map((key) => key.slice('v:"'.length, -1));
}

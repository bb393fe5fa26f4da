// Kubernetes deletes everything in a Namespace, or of a CRD's kind, along with it. This finds out what that would be.
import { isLongshoreError } from "@longshore/core";
import { groupBy, ignoreCodes, mapConcurrent } from "@longshore/core/internal";
import { describeObject, type KindRef, keyOf, kindKey, type LiveObject, refOf } from "@longshore/kube";
import { at, listAt, stringAt } from "@longshore/readiness/internal";
import type { ObjectChange } from "../spec/results.js";
import type { ObjectContext } from "./context.js";
import { isCrd, servedKinds } from "./kinds.js";
import type { Owner } from "./target.js";

/** What deleting a Namespace or a CRD would mean for the objects that go with it. */
export type Cascade =
  /** It must stay. With `forbidden`, that is only because the user may not look into it. */
  | { keptBecause: string; forbidden?: true }
  /** It may go, and takes these objects along, which nobody is known to manage. */
  | { keptBecause?: undefined; along: ObjectChange[] };

/** The deletion that a Namespace or a CRD is part of. */
export interface Deletion {
  owner: Owner;
  /** Whether it lists an object as deleted. */
  deletes: (live: LiveObject) => boolean;
  /** Why it leaves an object in place, if it lists it so. */
  whyLeft: (live: LiveObject) => string | undefined;
}

/** Looks into a Namespace or a CRD that is about to be deleted. It writes nothing. */
export async function planCascade(
  context: ObjectContext,
  container: LiveObject,
  { owner, deletes, whyLeft }: Deletion,
): Promise<Cascade> {
  const { stack, signal } = context;
  const needed = await stack?.whyNeeded(container, signal);
  if (needed !== undefined) return { keptBecause: needed };
  const { objects, forbidden } = await listContents(context, container);
  const isImplied = impliedBy(context, objects, deletes);
  const reason = `Kubernetes deletes it with ${describeObject(refOf(container))}`;
  const along: ObjectChange[] = [];

  for (const live of objects) {
    const recordOf = owner.recordOf(live);
    if (live.metadata.deletionTimestamp || deletes(live) || recordOf === owner.id) continue;
    if (whyLeft(live) === undefined && (await isImplied(live))) continue;
    const left = whyLeft(live) ?? owner.keepReason(live);
    const manager = recordOf ?? owner.ownerOf(live)?.id;
    if (left === undefined && (await stack?.deletes(live, signal))) continue;
    if (left === undefined && manager === undefined) {
      if (await isWorthListing(context, owner, live))
        along.push({ ...refOf(live), action: "deleted", reason });
    } else if (await stillExists(context, live)) {
      const why =
        left ?? (recordOf ? `it holds the record of ${recordOf}` : `it belongs to ${manager ?? ""}`);
      return { keptBecause: `${describeObject(refOf(live))} would be deleted with it, and ${why}` };
    }
  }
  const [hidden] = forbidden;
  if (!hidden) return { along };
  const keptBecause = `there is no permission to list the ${hidden} objects that would be deleted with it`;
  return { keptBecause, forbidden: true };
}

/** Kinds that store nothing, or only what has happened to other objects. */
const NOT_CONTENT =
  /^(Binding|Event(\.events\.k8s\.io)?|\w+\.authorization\.k8s\.io|[\w.]+\.metrics\.k8s\.io)$/;

/** The metadata of the objects in a Namespace or of a CRD's kind, and the kinds that may not be listed. */
async function listContents(
  { cluster, signal, concurrency, emit }: ObjectContext,
  container: LiveObject,
): Promise<{ objects: LiveObject[]; forbidden: string[] }> {
  const namespace = isCrd(container) ? undefined : container.metadata.name;
  const served: KindRef[] = isCrd(container)
    ? storedFirst(container)
    : (await cluster.resources({ signal, refresh: true, onEvent: emit })).filter(
        ({ namespaced }) => namespaced,
      );
  // Each version of a kind serves the same objects, and discovery has the preferred one first.
  const kinds = [...groupBy(served, kindKey)].filter(([key]) => !NOT_CONTENT.test(key));
  const forbidden: string[] = [];

  const lists = await mapConcurrent(kinds, concurrency, async ([key, [preferred]]) => {
    const { apiVersion, kind } = preferred as KindRef;
    try {
      return await cluster.list({ apiVersion, kind, namespace }, { signal, metadataOnly: true });
    } catch (error) {
      if (isLongshoreError(error, "KUBE_FORBIDDEN")) forbidden.push(key);
      else if (!cannotBeListed(error)) throw error;
      return [];
    }
  });
  return { objects: lists.flat(), forbidden: forbidden.sort() };
}

/** A CRD's served kinds. Reading the storage version needs no conversion webhook, which may be gone by now. */
function storedFirst(crd: LiveObject): KindRef[] {
  const stored = listAt(crd, "spec.versions").find((version) => at(version, "storage") === true);
  const isStored = ({ apiVersion }: KindRef) => apiVersion.endsWith(`/${stringAt(stored, "name") ?? ""}`);
  return servedKinds(crd).sort((a, b) => Number(isStored(b)) - Number(isStored(a)));
}

/** Whether a kind is no longer served, or has no collection. */
const cannotBeListed = (error: unknown) =>
  isLongshoreError(error) &&
  [404, 405].includes((error.details as { status?: number } | undefined)?.status ?? 0);

/**
 * Tells the objects that a controller derives from another one which goes too, as Pods from a ReplicaSet. They need no
 * mention of their own, and the ownership labels that they may have are only copies.
 */
function impliedBy(
  { cluster, signal }: ObjectContext,
  objects: readonly LiveObject[],
  deletes: Deletion["deletes"],
): (live: LiveObject) => Promise<boolean> {
  const uids = new Set(objects.map(({ metadata }) => metadata.uid));
  const keys = new Set(objects.map((live) => keyOf(refOf(live))));

  return async (live) => {
    const { namespace, labels = {}, ownerReferences = [] } = live.metadata;
    if (kindKey(live) === "Endpoints")
      return (
        "endpoints.kubernetes.io/managed-by" in labels || keys.has(keyOf({ ...refOf(live), kind: "Service" }))
      );
    for (const { apiVersion, kind, name, uid } of ownerReferences) {
      if (uids.has(uid)) continue;
      const parent = await cluster
        .get({ apiVersion, kind, namespace, name }, { signal })
        .catch((error: unknown) => {
          if (isLongshoreError(error, "KUBE_FORBIDDEN")) return "unknown" as const;
          return ignoreCodes("KUBE_UNKNOWN_KIND")(error);
        });
      if (parent === "unknown") return false;
      if (parent?.metadata.uid === uid && !parent.metadata.deletionTimestamp && !deletes(parent))
        return false;
    }
    return ownerReferences.length > 0;
  };
}

/** Whether an unmanaged object is listed as deleted. A saved plan holds `up` to that list. */
async function isWorthListing(context: ObjectContext, owner: Owner, live: LiveObject): Promise<boolean> {
  const hook = owner.hookOf(live);
  if (!hook) return !isBuiltIn(live);
  // A delete hook creates its objects after the plan was made. Only a volume holds more than the chart does.
  if (hook.onDelete && kindKey(live) !== "PersistentVolumeClaim") return false;
  return stillExists(context, live);
}

/** Whether Kubernetes puts an object into every Namespace. */
const isBuiltIn = (live: LiveObject) =>
  ["ServiceAccount/default", "ConfigMap/kube-root-ca.crt"].includes(`${kindKey(live)}/${live.metadata.name}`);

/** A resource that the run deletes in parallel may have removed an object since it was listed. */
async function stillExists({ cluster, signal }: ObjectContext, live: LiveObject): Promise<boolean> {
  const now = await cluster.get(refOf(live), { signal }).catch((error: unknown) => {
    if (isLongshoreError(error, "KUBE_FORBIDDEN")) return live;
    return ignoreCodes("KUBE_UNKNOWN_KIND")(error);
  });
  return now !== undefined && !now.metadata.deletionTimestamp;
}

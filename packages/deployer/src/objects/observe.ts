import { isLongshoreError } from "@longshore/core";
import { groupBy, ignoreCodes, mapConcurrent } from "@longshore/core/internal";
import { keyOf, type LiveObject, type ObjectRef, refOf } from "@longshore/kube";
import type { ObjectContext } from "./context.js";

/** Up to this many objects are read one by one, which spares a list of a namespace that may be large. */
const FEW = 4;

/**
 * The live objects among `refs`, by {@link keyOf}, in about one request for each kind and namespace.
 * They have exact integers. `labels` narrows the lists, but an object that lacks them is still found.
 */
export async function observe(
  context: ObjectContext,
  refs: readonly ObjectRef[],
  labels: Record<string, string>,
): Promise<Map<string, LiveObject>> {
  const found = new Map<string, LiveObject>();
  const singles = await mapConcurrent(batches(refs), context.concurrency, (batch) =>
    listBatch(context, batch, labels, found),
  );
  await mapConcurrent(singles.flat(), context.concurrency, async (ref) => {
    const live = await context.cluster
      .get(ref, { signal: context.signal, exactIntegers: true })
      .catch(ignoreCodes("KUBE_UNKNOWN_KIND"));
    if (live) found.set(keyOf(ref), live);
  });
  return found;
}

interface Batch {
  scope: { apiVersion: string; kind: string; namespace: string | undefined };
  refs: ObjectRef[];
}

/** One batch for each kind and namespace, or for a whole kind if it is spread over many namespaces. */
function batches(refs: readonly ObjectRef[]): Batch[] {
  return [...groupBy(refs, (ref) => `${ref.apiVersion} ${ref.kind}`).values()].flatMap((ofKind) => {
    const { apiVersion, kind } = ofKind[0] as ObjectRef;
    const byNamespace = groupBy(ofKind, (ref) => ref.namespace);
    const groups = byNamespace.size > FEW ? [[undefined, ofKind] as const] : [...byNamespace];
    return groups.map(([namespace, members]) => ({ scope: { apiVersion, kind, namespace }, refs: members }));
  });
}

/** Adds what a list finds, and returns the objects that have to be read one by one. */
async function listBatch(
  { cluster, signal }: ObjectContext,
  { scope, refs }: Batch,
  labels: Record<string, string>,
  found: Map<string, LiveObject>,
): Promise<ObjectRef[]> {
  if (refs.length <= FEW) return refs;
  const missing = new Map(refs.map((ref) => [keyOf(ref), ref]));
  try {
    for (const live of await cluster.list({ ...scope, labels }, { signal, exactIntegers: true })) {
      const key = keyOf(refOf(live));
      if (missing.delete(key)) found.set(key, live);
    }
    if (missing.size <= FEW) return [...missing.values()];
    const others = await cluster.list(scope, { signal, metadataOnly: true });
    return others.flatMap((other) => missing.get(keyOf(refOf(other))) ?? []);
  } catch (error) {
    if (isLongshoreError(error, "KUBE_UNKNOWN_KIND")) return [];
    // Reading named objects needs only the `get` permission.
    if (isLongshoreError(error, "KUBE_FORBIDDEN")) return [...missing.values()];
    throw error;
  }
}

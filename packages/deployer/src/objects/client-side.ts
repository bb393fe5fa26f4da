// Writes as `kubectl apply` and Helm 3 do, for the objects that server-side apply refuses and they accept.
import { isLongshoreError, type LongshoreError } from "@longshore/core";
import { type LiveObject, type Manifest, refOf } from "@longshore/kube";
import { causesOf, immutableFieldsOf } from "./conflicts.js";
import type { ObjectContext } from "./context.js";
import { sameContent } from "./diff.js";
import { PATCH_MANAGER } from "./managed-fields.js";
import { type Leftover, mergeObject, mergePatch } from "./merge.js";

/** How to write on the client side. */
export interface ClientSideOptions {
  dryRun: boolean;
  /** The server drops a field that the kind does not have, and does not refuse it. */
  lenient: boolean;
  /** It may remove fields that other appliers manage. */
  force: boolean;
}

/** Whether the manifest may yet be valid: server-side apply is stricter, and keeps fields that contradict it. */
export const mayPassClientSide = (error: unknown): error is LongshoreError =>
  isLongshoreError(error, "KUBE_INVALID") && immutableFieldsOf(error).length === 0;

/** What others store in a Secret or ConfigMap may exist nowhere else. */
const DATA = /^(data|binaryData)(\.|$)/;
/** Removing any field may bring an object under a limit, although none contradicts the manifest. */
const OVER_LIMIT = ["FieldValueTooLong", "FieldValueTooMany"];

const requestOptions = ({ signal }: ObjectContext, { dryRun, lenient }: ClientSideOptions) =>
  ({ signal, dryRun, fieldManager: PATCH_MANAGER, fieldValidation: lenient ? "Warn" : "Strict" }) as const;

/** Creates an object with a plain POST. */
export function createClientSide(
  context: ObjectContext,
  object: Manifest,
  options: ClientSideOptions,
): Promise<LiveObject> {
  return context.cluster.create(object, requestOptions(context, options));
}

/**
 * Updates an object with one merge patch. If the result is invalid, it finds by dry runs the fewest leftovers that have
 * to go, such as a defaulted `rollingUpdate` under `type: Recreate`. If no removal helps, it throws and writes nothing.
 */
export async function patchClientSide(
  context: ObjectContext,
  live: LiveObject,
  wanted: Manifest,
  manager: string,
  options: ClientSideOptions,
): Promise<{ live: LiveObject; removed: string[] }> {
  const { cluster, signal } = context;
  const ref = refOf(live);
  const patchOf = (from: LiveObject, remove: readonly string[]) =>
    mergePatch(from, mergeObject(from, wanted, manager, new Set(remove)).merged);

  async function attempt(
    remove: string[],
  ): Promise<{ live: LiveObject; removed: string[] } | { error: LongshoreError }> {
    try {
      const dryRun = requestOptions(context, { ...options, dryRun: true });
      return { live: await cluster.patch(ref, patchOf(live, remove), dryRun), removed: remove };
    } catch (error) {
      if (!isLongshoreError(error, "KUBE_INVALID")) throw error;
      return { error };
    }
  }

  async function repair(error: LongshoreError): Promise<{ live: LiveObject; removed: string[] }> {
    const { leftovers } = mergeObject(live, wanted, manager);
    const removable = leftovers.filter(({ path, held }) => !DATA.test(path) && (options.force || !held));
    const causes = causesOf(error, "KUBE_INVALID");
    if (causes.some(({ reason }) => OVER_LIMIT.includes(reason))) throw error;
    const fields = causes.map(({ field }) => field);
    for (const remove of mayPassClientSide(error) ? wideningRemovals(removable, fields) : []) {
      let best = await attempt(remove);
      if ("error" in best) continue;
      for (const path of remove) {
        const fewer = await attempt(best.removed.filter((other) => other !== path));
        if ("live" in fewer) best = fewer;
      }
      return best;
    }
    throw error;
  }

  const plain = await attempt([]);
  const result = "error" in plain ? await repair(plain.error) : plain;
  if (options.dryRun) return result;

  // The patch replaces whole lists, so it needs a precondition. Status updates since the first read must not fail that.
  const now = await cluster.get(ref, { signal });
  const { resourceVersion } = (now && sameContent(now, live) ? now : live).metadata;
  const patch = patchOf(live, result.removed);
  const conditional = { ...patch, metadata: { ...(patch.metadata as object | undefined), resourceVersion } };
  return { ...result, live: await cluster.patch(ref, conditional, requestOptions(context, options)) };
}

/** Ever larger sets of leftovers: those at an invalid field, then those beside it, and so on up to the root. */
export function wideningRemovals(
  leftovers: readonly Leftover[],
  invalidFields: readonly string[],
): string[][] {
  // Indexes are ignored, since the server counts the items of the merged list.
  const stepsOf = (path: string) => path.split(/\[\d+\]|[.[\]]/).filter(Boolean);
  const invalid = invalidFields.map(stepsOf);
  const distances = leftovers.map(({ path }) => {
    const steps = stepsOf(path);
    const levelsUp = (field: string[]) => {
      const diverges = field.findIndex((step, index) => step !== steps[index]);
      return diverges === -1 ? 0 : field.length - diverges;
    };
    return { path, distance: Math.min(...invalid.map(levelsUp)) };
  });
  const limits = new Set(distances.map(({ distance }) => distance).filter(Number.isFinite));
  return [...limits]
    .sort((a, b) => a - b)
    .map((limit) => distances.filter(({ distance }) => distance <= limit).map(({ path }) => path));
}

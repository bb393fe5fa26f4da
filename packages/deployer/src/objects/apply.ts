import { createRedactor, isLongshoreError, LongshoreError, secret } from "@longshore/core";
import type { LiveObject, Manifest } from "@longshore/kube";
import { conflictError, conflictsOf, immutableError, immutableFieldsOf } from "./conflicts.js";
import type { ObjectContext } from "./context.js";
import { type Decision, decide } from "./decide.js";
import { awaitGone } from "./delete.js";
import { isCrd, isNamespace } from "./kinds.js";
import { claimFields, fingerprint, formerEntries, inheritFields, leaveFields } from "./managed-fields.js";
import { secretDataOf } from "./secrets.js";
import type { Owner, Target } from "./target.js";

/** What came of a write. In a dry run, `live` is what the object would be, as far as the server can tell. */
export interface Applied {
  action: "created" | "updated" | "recreated" | "unchanged";
  live: LiveObject;
}

type Write = Exclude<Decision, { step: "skip" }>;

/** How often an object is read again because others changed it between two of our requests. */
const ROUNDS = 5;

/** Carries out a decision. The error names where the object was written, and shows none of a Secret's data. */
export async function applyObject(
  context: ObjectContext,
  decision: Write,
  owner: Owner,
  dryRun = false,
): Promise<Applied> {
  const { target } = decision;
  try {
    if (decision.step === "none") return { action: "unchanged", live: decision.live };
    if (decision.step === "adopt") return await adopt(context, target, decision.live, owner, dryRun);
    if (decision.step !== "create")
      return await update(context, target, decision.live, owner, decision.foreign, dryRun);
    if (decision.live && !dryRun) await awaitGone(context, [decision.live]);
    return { action: "created", live: await send(context, target.object, owner, { dryRun, force: dryRun }) };
  } catch (error) {
    if (context.signal.aborted || !isLongshoreError(error)) throw error;
    const secrets = [target.object, decision.live].flatMap((object) => (object ? secretDataOf(object) : []));
    const { code, message, subject, retryable, details, cause } = createRedactor(secret(secrets)).error(
      error,
    );
    throw new LongshoreError(code, target.origin ? `${target.origin}: ${message}` : message, {
      subject,
      retryable,
      details,
      cause,
    });
  }
}

function send(
  { cluster, signal }: ObjectContext,
  object: Manifest,
  owner: Owner,
  how: { dryRun: boolean; force: boolean },
) {
  return cluster.apply(object, { ...how, signal, fieldManager: owner.manager });
}

async function update(
  context: ObjectContext,
  target: Target,
  seen: LiveObject,
  owner: Owner,
  foreign: boolean,
  dryRun: boolean,
): Promise<Applied> {
  const { ignoreFields = [], forceConflicts = false } = target.options;
  // A dry run cannot inherit fields first, so it takes them.
  let force = forceConflicts || foreign || (dryRun && formerEntries(seen, owner).length > 0);
  let live = seen;

  for (let round = 1; ; round++) {
    try {
      if (!dryRun) live = await inheritFields(context, live, owner);
      const applied = await send(
        context,
        leaveFields(target.object, live, ignoreFields, owner.manager),
        owner,
        {
          dryRun,
          force,
        },
      );
      if (foreign && !target.shared)
        return {
          action: "updated",
          live: dryRun ? applied : await claimFields(context, applied, owner.manager),
        };
      const same =
        fingerprint(live, target.object, owner.manager) ===
        fingerprint(applied, target.object, owner.manager);
      return { action: same ? "unchanged" : "updated", live: applied };
    } catch (error) {
      const immutable = immutableFieldsOf(error);
      if (immutable.length > 0) return recreate(context, target, live, owner, immutable, dryRun);
      if (!isLongshoreError(error, "KUBE_CONFLICT") || round === ROUNDS) throw error;

      const now = await context.cluster.get(target.ref, { signal: context.signal });
      if (!now)
        return { action: "created", live: await send(context, target.object, owner, { dryRun, force }) };
      // Whoever got in between may have taken the whole object, which `decide` refuses, or an ignored field.
      if (!foreign && decide(target, now, { ...target.ref, uid: live.metadata.uid }, owner).step === "skip")
        throw error;
      const moved = now.metadata.resourceVersion !== live.metadata.resourceVersion;
      live = now;
      if (moved && ignoreFields.length > 0 && round < ROUNDS - 1) continue;

      const conflicts = conflictsOf(error);
      const held = conflicts.filter((conflict) => !conflict.edited);
      if (held.length > 0) throw conflictError(target, held);
      force ||= conflicts.length > 0;
    }
  }
}

async function recreate(
  context: ObjectContext,
  target: Target,
  live: LiveObject,
  owner: Owner,
  fields: string[],
  dryRun: boolean,
): Promise<Applied> {
  const kept = target.options.policy === "keep" || [live, target.object].some(owner.keepReason);
  // Deleting a CRD or a namespace would take everything in it along.
  const recreatable = !kept && !isCrd(target.ref) && !isNamespace(target.ref);
  if (!target.options.recreate || !recreatable) throw immutableError(target, fields, recreatable);
  if (dryRun) return { action: "recreated", live };
  await context.cluster.delete(target.ref, {
    preconditions: { uid: live.metadata.uid },
    signal: context.signal,
  });
  await awaitGone(context, [live]);
  return { action: "recreated", live: await send(context, target.object, owner, { dryRun, force: false }) };
}

/** Replaces the former owner's labels and annotations with ours, on an object that is otherwise never updated. */
async function adopt(
  context: ObjectContext,
  { ref }: Target,
  live: LiveObject,
  owner: Owner,
  dryRun: boolean,
): Promise<Applied> {
  const { metadata } = owner.mark({ ...ref, metadata: {} });
  const without = (marks: Record<string, string> = {}) =>
    Object.fromEntries(Object.keys(marks).flatMap((key) => (owner.isOwnershipKey(key) ? [[key, null]] : [])));
  const labels = { ...without(live.metadata.labels), ...metadata.labels };
  const annotations = { ...without(live.metadata.annotations), ...metadata.annotations };
  const patch = { metadata: { uid: live.metadata.uid, labels, annotations } };
  return {
    action: "updated",
    live: await context.cluster.patch(ref, patch, {
      dryRun,
      signal: context.signal,
      fieldManager: owner.manager,
    }),
  };
}

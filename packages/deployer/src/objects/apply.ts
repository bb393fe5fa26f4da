import { createRedactor, isLongshoreError, LongshoreError, secret } from "@longshore/core";
import { isRecord, own } from "@longshore/core/internal";
import { describeObject, type LiveObject, type Manifest, refOf } from "@longshore/kube";
import { handsOverReplicas, isStillAutoscaled } from "./autoscaling.js";
import { createClientSide, mayPassClientSide, patchClientSide } from "./client-side.js";
import { conflictError, conflictsOf, immutableError, immutableFieldsOf } from "./conflicts.js";
import type { ObjectContext } from "./context.js";
import { type Decision, decide } from "./decide.js";
import { awaitGone } from "./delete.js";
import { sameContent } from "./diff.js";
import { asRead, withExactIntegers } from "./exact-integers.js";
import { isCrd, isNamespace } from "./kinds.js";
import { claimFields, fingerprint, inheritFields, leaveFields, reclaimDropped } from "./managed-fields.js";
import { mergeObject } from "./merge.js";
import { secretsIn } from "./secrets.js";
import type { Owner, Previous, ApplyTarget } from "./target.js";

/** The result of a write. In a dry run, `live` is what the object would be, as far as the server can tell. */
export interface Applied {
  action: "created" | "updated" | "recreated" | "unchanged";
  live: LiveObject;
  /** The object that was updated. It is newer than the decision's if someone else wrote in between. */
  before?: LiveObject;
  /** Why the server did not check a dry run, which was then worked out on the client. */
  unchecked?: string;
  /** For an update in a stack's preview: what the client alone makes of it, which is the same without write permission. */
  predicted?: LiveObject;
}

/** One object being written. */
interface Write extends ObjectContext {
  readonly target: ApplyTarget;
  readonly owner: Owner;
  readonly previous: Previous | undefined;
  readonly dryRun: boolean;
}

/** How often an object is read again because others changed it between two of our requests. */
const MAX_ATTEMPTS = 5;

/** Carries out a decision. An error names the file that the object came from, and shows none of a Secret's data. */
export async function applyObject(
  context: ObjectContext,
  decision: Exclude<Decision, { step: "skip" }>,
  owner: Owner,
  dryRun = false,
): Promise<Applied> {
  const { target } = decision;
  if (decision.step === "none") return { action: "unchanged", live: decision.live };
  const previous = decision.step === "update" ? decision.previous : undefined;
  const write = { ...context, cluster: withExactIntegers(context.cluster), target, owner, previous, dryRun };
  const earlier = dryRun ? context.stack?.earlier : undefined;
  // The manifest stands in for the result if the dry run is refused.
  earlier?.noteDryRun(decision, owner, target.object);
  const applied =
    decision.step !== "create" && earlier?.affects(target.ref)
      ? await predict(write, decision, "an earlier change writes it too")
      : await send(write, decision);
  if (applied.action !== "recreated")
    earlier?.noteDryRun(decision, owner, applied.action === "unchanged" ? undefined : applied.live);
  if (!earlier || applied.action !== "updated") return applied;
  return { ...applied, predicted: (applied.unchecked ? applied : await predict(write, decision, "")).live };
}

async function send(write: Write, decision: Exclude<Decision, { step: "skip" }>): Promise<Applied> {
  const { target, dryRun, signal } = write;
  try {
    if (decision.step === "adopt") return { action: "updated", live: await relabel(write, decision.live) };
    if (decision.step !== "create") return await update(write, decision.live, decision.foreign);
    if (decision.live && !dryRun) await awaitGone(write, [decision.live]);
    return { action: "created", live: await create(write) };
  } catch (error) {
    if (signal.aborted || !isLongshoreError(error)) throw error;
    const reason = dryRun && whyInconclusive(write, error);
    if (reason) return predict(write, decision, reason);
    const secrets = [target.object, decision.live].flatMap((object) => (object ? secretsIn(object) : []));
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

/** Why the refusal of a dry run says nothing about the real write, if so. */
function whyInconclusive({ stack, target: { ref } }: Write, error: LongshoreError): string | undefined {
  if (isRbacDenial(error)) return "the dry run needs permission to write it";
  if (error.code !== "KUBE_INVALID" && error.code !== "KUBE_UNKNOWN_KIND") return undefined;
  if (stack?.earlier?.defines(ref)) return "an earlier change writes its CRD";
  // The server has judged the creation as an update of the object that is still there.
  const isStale = stack?.earlier?.affects(ref) && immutableFieldsOf(error).length > 0;
  return isStale ? "an earlier change deletes the object that has its name" : undefined;
}

/** Quotas and admission policies answer 403 too, and would refuse the real write as well. */
const isRbacDenial = ({ code, message }: LongshoreError) =>
  code === "KUBE_FORBIDDEN" && / cannot \w+ resource |attempting to grant RBAC permissions/.test(message);

/** The result of a write without asking the server, and so without its defaults, validation and admission. */
async function predict(
  write: Write,
  decision: Exclude<Decision, { step: "skip" }>,
  reason: string,
): Promise<Applied> {
  const { target, owner } = write;
  const unchecked = `${reason}, so it was compared on the client`;
  if (decision.step === "create") return { action: "created", live: target.object as LiveObject, unchecked };
  if (decision.step === "adopt") return { action: "updated", live: decision.live, unchecked };
  const takeover = decision.foreign && !target.shared;
  const live = withOurFields(write, decision.live, takeover);
  const wanted = await toSend(write, live);
  const merged = asRead(mergeObject(live, wanted, owner.manager).merged) as LiveObject;
  return {
    action: takeover || !sameContent(live, merged) ? "updated" : "unchanged",
    live: merged,
    unchecked,
  };
}

function serverSideApply(
  { cluster, signal, owner, dryRun }: Write,
  object: Manifest,
  force: boolean,
): Promise<LiveObject> {
  return cluster.apply(object, { dryRun, force, signal, fieldManager: owner.manager });
}

async function create(write: Write): Promise<LiveObject> {
  const { target, dryRun } = write;
  try {
    // A dry run may meet the terminating object that a real run waits out.
    return await serverSideApply(write, target.object, dryRun);
  } catch (refusal) {
    if (!mayPassClientSide(refusal)) throw refusal;
    const options = { dryRun, force: false, lenient: target.lenient ?? false };
    const live = await createClientSide(write, target.object, options).catch(rethrowClearest(refusal));
    warnOfRefusal(write, refusal);
    return live;
  }
}

async function update(write: Write, seen: LiveObject, foreign: boolean): Promise<Applied> {
  const { cluster, signal, target, owner } = write;
  const { ignoreFields = [], forceConflicts = false } = target.options;
  const takeover = foreign && !target.shared;
  let force = forceConflicts || foreign;
  let live = seen;

  for (let attempt = 1; ; attempt++) {
    try {
      const before = live;
      const after = await applyOver(write, before, takeover, force);
      // A dry run keeps the resourceVersion. Another one means that its result has someone else's write in it too.
      if (write.dryRun && !isSameVersion(before, after) && attempt < MAX_ATTEMPTS - 1) {
        const now = await cluster.get(target.ref, { signal });
        if (
          now?.metadata.uid === before.metadata.uid &&
          owner.ownerOf(now)?.id === owner.ownerOf(before)?.id
        ) {
          live = now;
          continue;
        }
      }
      if (takeover)
        return {
          action: "updated",
          before,
          live: await rewriteManagedFields(write, after, (now) => claimFields(now, owner.manager)),
        };
      // A change of managed fields alone is no change, and neither is what a controller wrote in the meantime.
      const fingerprintOf = (object: LiveObject) => fingerprint(object, target.object, owner.manager);
      const same =
        sameContent(before, after) ||
        fingerprintOf(withDroppedFields(write, before)) === fingerprintOf(after);
      return { action: same ? "unchanged" : "updated", before, live: after };
    } catch (error) {
      const immutable = immutableFieldsOf(error);
      if (immutable.length > 0) return { action: "recreated", live: await recreate(write, live, immutable) };
      if (!isLongshoreError(error, "KUBE_CONFLICT") || attempt === MAX_ATTEMPTS) throw error;

      const now = await cluster.get(target.ref, { signal });
      if (!now) return { action: "created", live: await create(write) };
      // The other writer may have taken the whole object, which `decide` refuses, or an ignored field.
      if (!foreign && decide(target, now, { ...target.ref, uid: live.metadata.uid }, owner).step === "skip")
        throw error;
      const changed = !isSameVersion(live, now);
      live = now;
      const leavesFields =
        ignoreFields.length > 0 || conflictsOf(error).some(({ field }) => field === "spec.replicas");
      if (changed && leavesFields && attempt < MAX_ATTEMPTS - 1) continue;

      const conflicts = conflictsOf(error);
      const scaler = conflicts.find(({ by }) => by === "scale");
      const autoscaled = scaler && (await isStillAutoscaled(write, live, scaler.manager));
      const held = conflicts.filter(({ by }) => by === "apply" || (by === "scale" && autoscaled));
      if (held.length > 0) throw conflictError(target, held);
      if (scaler) warnOfScaler(write, scaler.manager);
      force ||= conflicts.length > 0;
    }
  }
}

const isSameVersion = (a: LiveObject, b: LiveObject) =>
  a.metadata.resourceVersion === b.metadata.resourceVersion;

/** One attempt at an update: inherit the former appliers' fields, apply, and fall back to a patch if that is refused. */
async function applyOver(
  write: Write,
  seen: LiveObject,
  takeover: boolean,
  force: boolean,
): Promise<LiveObject> {
  const { target, owner, dryRun } = write;
  const { forceConflicts = false } = target.options;
  const inherit = (object: LiveObject) => withOurFields(write, object, takeover);
  const live = dryRun ? inherit(seen) : await rewriteManagedFields(write, seen, inherit);
  const wanted = await toSend(write, live);
  const options = { dryRun, force: forceConflicts || takeover, lenient: target.lenient ?? false };
  const patch = () => patchClientSide(write, live, wanted, owner.manager, options);

  // A dry run cannot store what it inherits, so the server would not show the fields that go.
  if (dryRun && live !== seen) return (await patch()).live;
  try {
    return await serverSideApply(write, wanted, force);
  } catch (refusal) {
    if (!mayPassClientSide(refusal)) throw refusal;
    const { live: patched, removed } = await patch().catch(rethrowClearest(refusal));
    if (removed.length === 0) warnOfRefusal(write, refusal);
    if (dryRun) return patched;
    warnOfRemoval(write, mergeObject(live, wanted, owner.manager, new Set(removed)).removedFromOthers);
    const inherited = await rewriteManagedFields(write, patched, inherit);
    if (removed.length === 0) return inherited;
    // With the leftovers gone, an apply records exactly the manifest's fields as ours.
    return serverSideApply(write, wanted, true).catch((error: unknown) => {
      if (!mayPassClientSide(error)) throw error;
      warnOfRefusal(write, error);
      return inherited;
    });
  }
}

/** The object with all that the apply is to manage counted as ours, or `live` itself if that is so already. */
function withOurFields(write: Write, live: LiveObject, takeover: boolean): LiveObject {
  return withDroppedFields(write, inheritFields(live, write.owner, takeover, write.previous?.manifests));
}

/** Takes back the hand-edited fields that the manifest has dropped, except those that are or were left to others. */
function withDroppedFields({ target, owner, previous }: Write, live: LiveObject): LiveObject {
  if (!previous?.applied) return live;
  const ignored = [previous.applied, target].flatMap(({ options }) => options.ignoreFields ?? []);
  const before = leaveFields(previous.applied.object, live, ignored, owner.manager);
  return reclaimDropped(live, before, target.object, owner.manager);
}

/** The manifest, without changes to the fields that are left to others. */
async function toSend(write: Write, live: LiveObject): Promise<Manifest> {
  const { target, owner } = write;
  const replicas = (await handsOverReplicas(write, target, live, owner.manager)) ? ["spec.replicas"] : [];
  return leaveFields(
    withoutUnsetKeys(target.object, live) as Manifest,
    live,
    [...(target.options.ignoreFields ?? []), ...replicas],
    owner.manager,
  );
}

const STRING_MAPS = new Set(["data", "binaryData", "labels", "annotations", "nodeSelector"]);

/**
 * In a map of strings, kubectl and Helm remove a key whose value has become `null`, where server-side apply would store
 * an empty string. All three store an empty string on creation, so an existing empty value is kept.
 */
function withoutUnsetKeys(wanted: unknown, live: unknown, isStringMap = false): unknown {
  if (!isRecord(wanted) || !isRecord(live)) return wanted;
  const entries = Object.entries(wanted)
    .filter(([key, value]) => !isStringMap || value !== null || own(live, key) === "")
    .map(([key, value]) => [key, withoutUnsetKeys(value, own(live, key), STRING_MAPS.has(key))]);
  return Object.fromEntries(entries);
}

/** When both ways of writing fail, server-side apply's error is the clearer one, unless it is about its own limits. */
const rethrowClearest =
  (refusal: LongshoreError) =>
  (error: unknown): never => {
    const ownLimit = /duplicate entries|associative list|Invalid value: "null"/.test(refusal.message);
    throw ownLimit || !mayPassClientSide(error) ? error : refusal;
  };

function warnOfRefusal({ emit, target }: Write, refusal: LongshoreError): void {
  const subject = describeObject(target.ref);
  const reason = createRedactor(secret(secretsIn(target.object))).text(refusal.message);
  const message = `${subject} needs a client-side apply, which does not detect conflicts. Correct its manifest: ${reason}`;
  emit({ type: "release.warning", subject, message, level: "warning" });
}

/** Nothing tells a dashboard from an autoscaler that has no HorizontalPodAutoscaler, and would scale it again. */
function warnOfScaler({ emit, target }: Write, manager: string): void {
  const subject = describeObject(target.ref);
  const message = `${subject}: spec.replicas is taken back from "${manager}", which had scaled it. If that is an autoscaler which is to stay, leave the field to it with ignoreFields.`;
  emit({ type: "release.warning", subject, message, level: "warning" });
}

function warnOfRemoval({ emit, target }: Write, paths: readonly string[]): void {
  if (paths.length === 0) return;
  const subject = describeObject(target.ref);
  const message = `${subject}: removed ${paths.join(" and ")}, which another manager had set and the manifest contradicts.`;
  emit({ type: "release.warning", subject, message, level: "warning" });
}

/** Stores the managed fields that `rewrite` gives, reading the object again if it has changed. */
async function rewriteManagedFields(
  { cluster, signal, owner, dryRun }: Write,
  seen: LiveObject,
  rewrite: (live: LiveObject) => LiveObject,
): Promise<LiveObject> {
  const ref = refOf(seen);
  for (let live = seen, attempt = 1; ; attempt++) {
    const rewritten = rewrite(live);
    if (dryRun || rewritten === live) return live;
    const { resourceVersion, managedFields } = rewritten.metadata;
    try {
      return await cluster.patch(
        ref,
        { metadata: { resourceVersion, managedFields } },
        { signal, fieldManager: owner.manager },
      );
    } catch (error) {
      if (!isLongshoreError(error, "KUBE_CONFLICT") || attempt === MAX_ATTEMPTS) throw error;
      const now = await cluster.get(ref, { signal });
      if (now?.metadata.uid !== seen.metadata.uid || owner.ownerOf(now)?.id !== owner.ownerOf(seen)?.id)
        throw error;
      live = now;
    }
  }
}

async function recreate(write: Write, live: LiveObject, immutableFields: string[]): Promise<LiveObject> {
  const { cluster, signal, target, owner } = write;
  const kept = target.options.policy === "keep" || [live, target.object].some(owner.keepReason);
  // Deleting a CRD or a Namespace would delete everything in it.
  const recreatable = !kept && !isCrd(target.ref) && !isNamespace(target.ref);
  if (!target.options.recreate || !recreatable) throw immutableError(target, immutableFields, recreatable);
  write.stack?.checkRecreation?.(target.ref, immutableFields);
  if (write.dryRun) return live;
  await cluster.delete(target.ref, { preconditions: { uid: live.metadata.uid }, signal });
  await awaitGone(write, [live]);
  return create(write);
}

/** Replaces the former owner's labels and annotations with ours, and changes nothing else. */
function relabel(
  { cluster, signal, target: { ref }, owner, dryRun }: Write,
  live: LiveObject,
): Promise<LiveObject> {
  const { metadata } = owner.mark({ ...ref, metadata: {} });
  const replaced = (field: "labels" | "annotations") => {
    const former = Object.keys(live.metadata[field] ?? {}).filter(owner.isOwnershipKey);
    return { ...Object.fromEntries(former.map((key) => [key, null])), ...metadata[field] };
  };
  const patch = {
    metadata: { uid: live.metadata.uid, labels: replaced("labels"), annotations: replaced("annotations") },
  };
  return cluster.patch(ref, patch, { dryRun, signal, fieldManager: owner.manager });
}

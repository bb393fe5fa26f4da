import {
  changedPaths,
  type Duration,
  type GenericResource,
  is,
  isLongshoreError,
  isPlainObject,
  knownAfterApply,
  type MaybeSecret,
  type Prior,
  type ResourceContext,
  type ResourceOptions,
  reveal,
  secret,
} from "@longshore/core";
import {
  describeObject,
  keyOf,
  type LiveObject,
  type Manifest,
  type ObjectParent,
  objectParents,
  type ObjectRef,
  toPlainJson,
  waitFor,
} from "@longshore/kube";
import { compileCheck, type JsonCheck, type KubeObject } from "@longshore/readiness";
import { awaitDiscovery, notYetReady } from "../actions/wait.js";
import { formerOwnerLookup } from "../helm/former-owner.js";
import { resourceOwner } from "../helm/ownership.js";
import { checkObject } from "../manifests/index.js";
import { applyObject } from "../objects/apply.js";
import { type Decision, decide } from "../objects/decide.js";
import { withSkipAdvice } from "../objects/errors.js";
import {
  deletedWith,
  deleteObjects,
  forecastOrphaned,
  planRemoval,
  warnOfNeeded,
} from "../objects/delete.js";
import { diffFields } from "../objects/diff.js";
import { rounded } from "../objects/exact-integers.js";
import { isCrd, isNamespace } from "../objects/kinds.js";
import { fingerprint } from "../objects/managed-fields.js";
import { redactableKeys, secretKeysOf } from "../objects/secret-keys.js";
import { secretPathsOf } from "../objects/secrets.js";
import { type Owner, type ApplyTarget, toTarget } from "../objects/target.js";
import { applyValidators, nestedIssues, objectCheckValidators } from "../spec/validate.js";
import type { Exported, ExportSpecs } from "../spec/exports.js";
import type { ObjectChange, ObjectDiff, PreviewedObject } from "../spec/results.js";
import type { ApplyOptions, DeletionOptions } from "../spec/spec.js";
import { type ClusterIdentity, checkCluster, identifyCluster, identityUrl } from "./cluster-identity.js";
import {
  addressOf,
  isRefusal,
  type PluginContext,
  type Operation,
  UNCLAIMED,
  withOperation,
} from "./context.js";
import { exportIssues, readExports, rereadExports } from "./exports.js";
import { handOverShared } from "./hand-over.js";
import { dryRunOf, dryRunOfDeletion, plannedExports, tryDryRun, whyPremature } from "./preview.js";
import { wrapSecretData } from "./secrets.js";

/** One object, and how it is applied. */
export interface ObjectInput<Kind extends string = string, Exports extends ExportSpecs = ExportSpecs>
  extends ApplyOptions,
    Pick<DeletionOptions, "deleteCrds" | "deleteNamespaces"> {
  /** It may hold secrets. Default namespace: the cluster's. */
  manifest: (Manifest | KubeObject) & { kind?: Kind };
  /** What to wait for once it is applied, or false for nothing. Default: `ready`. */
  until?: JsonCheck | false;
  /** How long it may be stuck before the wait fails. Default: 60 s. */
  gracePeriod?: Duration;
  /** How long a new container with no readiness probe must stay up. Default: 5 s; 0 turns it off. */
  stableFor?: Duration;
  /** Default: the plugin's, or 10 minutes. */
  timeout?: Duration;
  /** Without `from`, each reads the object itself. */
  exports?: Exports;
}

/** What `kubernetes.object` gives. */
export interface ObjectOutput<Kind extends string = string, Exports extends ExportSpecs = ExportSpecs> {
  /** For an export's `from`, or for a wait. */
  ref: ObjectRef;
  /** Missing if its policy left the object alone. */
  uid?: string;
  exports: {
    -readonly [Key in keyof Exports]: Exported<
      "from" extends keyof Exports[Key] ? Exports[Key] : Exports[Key] & { from: { kind: Kind } }
    >;
  };
  /** The value of its ownership annotation. */
  owner: string;
  /** Where it was applied. */
  cluster: ClusterIdentity;
  /** Opaque. With it, one read shows whether the object is still as it was applied. */
  fingerprint?: MaybeSecret;
  /** The fields that differ from the manifest. Only a refresh fills it. */
  drift: string[];
}

/** `kubernetes.object`. */
export type ObjectResource = GenericResource<
  ObjectInput,
  ObjectInput,
  ObjectOutput,
  <const Kind extends string = string, const Exports extends ExportSpecs = { [Key in never]: never }>(
    id: string,
    input: ObjectInput<Kind, Exports>,
    options?: ResourceOptions,
  ) => Promise<ObjectOutput<Kind, Exports>>
>;

type PriorObject = Prior<ObjectInput, ObjectOutput>;

/** Saved before a write that makes a new object, whose UID is lost if the run ends before its output is stored. */
interface Checkpoint extends Pick<ObjectOutput, "ref" | "owner" | "cluster"> {
  /** When `find` saw no such object. */
  absentAt?: number;
}

/** Without a UID, the ownership annotation tells the object that was made from a later one of the same name. */
type Made = Checkpoint & { uid?: string };

/** For how long `create` relies on that, and does not read again. An approval may come between the two. */
const ABSENCE_FRESH_FOR = 1000;

/** An input's object, ready to be applied. */
interface Resolved {
  target: ApplyTarget;
  /** The resource's address, as the ownership annotation has it. */
  address: string;
  owner: Owner;
  /** False until its CRD exists, since only that says whether the kind is namespaced. */
  hasScope: boolean;
  /** Those of the manifest and of the one before. */
  secretKeys: ReadonlySet<string>;
  /** Makes a request for the object, and tells its parent what the answer was. */
  track: (request: () => Promise<LiveObject | undefined>) => Promise<LiveObject | undefined>;
}

/** A later resource of the program may be an autoscaler, and nothing tells so in advance. */
const HINTS = { autoscaled: true };

export function objectResource(plugin: PluginContext): Omit<ObjectResource, "takesOver"> {
  /** Defaults the namespace. An object that got the default once stays in that namespace. */
  async function resolve(
    { cluster, signal, redactor }: Operation,
    input: ObjectInput,
    context: ResourceContext,
    prior?: PriorObject,
  ): Promise<Resolved> {
    const object = manifestOf(input);
    const resource = await cluster.discover(object, { signal });
    const kept =
      prior && !manifestOf(prior.input).metadata.namespace ? prior.output.ref.namespace : undefined;
    if (resource?.namespaced === false) delete object.metadata.namespace;
    else if (resource ?? kept) object.metadata.namespace ??= kept ?? cluster.namespace;
    const address = (prior?.output ?? checkpointOf(context))?.owner || addressOf(plugin, "object", context);
    const owner = resourceOwner(address);
    const hasScope = resource !== undefined || object.metadata.namespace !== undefined;
    const parent = parentIn(cluster, context);
    // The garbage collector must not delete what this resource would leave.
    const mayStay =
      context.retained === true ||
      input.policy === "keep" ||
      input.policy === "immutable" ||
      owner.keepReason(object) !== undefined ||
      isCrd(object) ||
      isNamespace(object);
    const reference = mayStay ? undefined : parent?.ownerReference(object);
    if (reference) object.metadata.ownerReferences = [...(object.metadata.ownerReferences ?? []), reference];
    const track: Resolved["track"] = async (request) => {
      if (!parent) return request();
      let answer: LiveObject | undefined;
      // The parent compares the answer with what its watch reports, which has rounded integers.
      await parent.track(object, async () => rounded((answer = await request())), signal);
      return answer;
    };
    const secretKeys = secretKeysOf(input.manifest).concat(secretKeysOf(prior?.input.manifest));
    redactor.add(secret(redactableKeys(secretKeys)));
    const options = context.adopt ? { ...input, takeOwnership: true } : input;
    return {
      address,
      owner,
      hasScope,
      track,
      secretKeys: new Set(secretKeys),
      target: toTarget(object, options, owner, HINTS),
    };
  }

  const apply = (input: ObjectInput, context: ResourceContext, prior?: PriorObject) =>
    withOperation(plugin, context, input, async (operation): Promise<ObjectOutput> => {
      const resolved = await resolve(operation, input, context, prior);
      const { target, owner, address } = resolved;
      const { ref } = target;
      const { absentAt } = checkpointOf(context) ?? {};
      const isAbsent =
        !prior && !context.interrupted && operation.clock.now() < (absentAt ?? -Infinity) + ABSENCE_FRESH_FOR;
      const decision = await decideOn(operation, resolved, prior, isAbsent);
      const location = { ref, owner: address, cluster: await identifyCluster(plugin, operation.signal) };
      const secretPaths = new Set(secretPathsOf(input.manifest));

      let applied: Pick<ObjectOutput, "uid" | "fingerprint"> | undefined;
      if (decision.step === "skip") report(operation, { ...ref, action: "skipped", reason: decision.reason });
      else {
        if (decision.step === "create" || (prior && input.recreate))
          await context.saveCheckpoint?.({ ...checkpointOf(context), ...location });
        const { action, live } = await applyObject(operation, decision, owner).catch(
          async (error: unknown) => {
            const isFirstAttempt = !context.interrupted || !context.checkpoint;
            if (!prior && isFirstAttempt && decision.step === "create" && isRefusal(error, operation))
              await context.saveCheckpoint?.(undefined);
            throw error;
          },
        );
        await resolved.track(() => Promise.resolve(live));
        report(operation, { ...ref, action });
        const digests = `${target.hash} ${fingerprint(live, target.object, owner.manager)}`;
        // A weak password could be guessed from its digest.
        applied = { uid: live.metadata.uid, fingerprint: secretPaths.size > 0 ? secret(digests) : digests };
        await awaitObject(operation, input, rounded(live));
        if (isCrd(live) && input.until !== false) await awaitDiscovery(operation, [live]);
      }
      const exports = await readExports(operation, exportsOf(input, ref), ref.namespace, (live) =>
        live.metadata.uid === applied?.uid ? secretPaths : undefined,
      );
      return { ...location, ...applied, exports, drift: [] };
    });

  const remove = (input: ObjectInput, context: ResourceContext, made: Made) =>
    withOperation(plugin, context, input, async (operation) => {
      await checkCluster(plugin, made.cluster, context.id, operation.signal);
      await handOverShared(plugin, context, resourceOwner(made.owner).id, [made.ref]);
      const removal = await planObjectRemoval(operation, input, made);
      const { orphaned, needed, live } = removal;
      for (const change of needed) warnOfNeeded(operation, change, change.reason);
      for (const change of orphaned) report(operation, change);
      if (orphaned.length > 0) return;
      const objects = Array.from(live.values(), (object) => ({ live: object }));
      const onGone = (ref: ObjectRef) =>
        deletedWith(removal, ref).forEach((change) => report(operation, change));
      await deleteObjects(operation, objects, { labels: {}, force: false, onGone });
      const parent = parentIn(operation.cluster, context);
      for (const { live } of objects)
        await parent?.track(live, () => Promise.resolve(undefined), operation.signal);
    });

  return {
    check: (input) => checkInput(plugin, input),

    identity(input, context, output) {
      if (output) return identityUrl(plugin, output.cluster, keyOf(output.ref));
      return withOperation(plugin, context, input, async (operation) => {
        const { target } = await resolve(operation, input, context);
        return identityUrl(plugin, await identifyCluster(plugin, operation.signal), target.key);
      });
    },

    find: (input, context) =>
      withOperation(plugin, context, input, async (operation) => {
        const { cluster, signal } = operation;
        const { target, address } = await resolve(operation, input, context);
        const { ref } = target;
        if (input.policy === "ignore" || !(await cluster.discover(ref, { signal }))) return undefined;
        const live = await cluster.get(ref, { signal });
        if (!live)
          context.proposeCheckpoint?.({
            ref,
            owner: address,
            absentAt: operation.clock.now(),
            cluster: await identifyCluster(plugin, signal),
          } satisfies Checkpoint);
        // `create` waits for a terminating object to go, and makes its own.
        if (!live || live.metadata.deletionTimestamp) return undefined;
        return {
          ref,
          uid: live.metadata.uid,
          owner: UNCLAIMED,
          cluster: await identifyCluster(plugin, signal),
          exports: {},
          drift: [],
        };
      }),

    create: (input, context) => apply(input, context),
    update: (input, prior, context) => apply(input, context, prior),

    diff: (input, prior, context) =>
      withOperation(plugin, context, input, async (operation) => {
        const paths = changedPaths(prior.input, input);
        if ((await checkCluster(plugin, prior.output.cluster, context.id, operation.signal)) === "successor")
          paths.push("cluster");
        const resolved = await resolve(operation, input, context, prior);
        if (resolved.target.key !== keyOf(prior.output.ref)) return { action: "replace", paths };
        const change = await changeOf(operation, resolved, prior).catch((error: unknown) => {
          if (whyPremature(context, input, error) === undefined) throw error;
        });
        if (!change || change.action === "created") paths.push("uid");
        else paths.push(...driftOf(change).map((path) => `manifest.${path}`));
        const recreates = change?.action === "recreated";
        if (recreates) paths.unshift(`${describeObject(change)}: to be recreated`);
        return { action: paths.length > 0 ? "update" : "same", paths: [...new Set(paths)], recreates };
      }),

    read: (prior, context) =>
      withOperation(plugin, context, prior.input, async (operation) => {
        const { input, output } = prior;
        await checkCluster(plugin, output.cluster, context.id, operation.signal);
        // A refresh reports a field that differs, whoever manages it now.
        const resolved = await resolve(
          operation,
          { ...input, forceConflicts: true, recreate: true },
          context,
          prior,
        );
        const unguarded = { ...operation, stack: undefined };
        const change = await changeOf(unguarded, resolved, prior).catch((error: unknown) => {
          if (!isLongshoreError(error, "KUBE_UNKNOWN_KIND") && !isLongshoreError(error, "RELEASE_NOT_OWNER"))
            throw error;
        });
        if (!change || change.action === "created") return undefined;
        const exports = await rereadExports(
          operation,
          output.exports,
          exportsOf(input, output.ref),
          output.ref.namespace,
        );
        return { ...output, exports, drift: driftOf(change) };
      }),

    async delete({ input, output }, context) {
      const made = madeBy(context, output);
      if (made) await remove(input, context, made);
    },

    async discard(input, context) {
      // A creation that saved no checkpoint made no object.
      const made = checkpointOf(context);
      if (made) await remove(input, context, made);
    },

    dryRun: (input, prior, context) =>
      tryDryRun(context, input, () =>
        withOperation(plugin, context, input, async (operation) =>
          dryRunOf([await changeOf(operation, await resolve(operation, input, context, prior), prior)]),
        ),
      ),

    dryRunDelete: (input, context, output) =>
      withOperation(plugin, context, input, async (operation) => {
        const made = madeBy(context, output);
        if (!made) return {};
        await checkCluster(plugin, made.cluster, context.id, operation.signal);
        const removal = await planObjectRemoval(operation, input, made);
        const deleted = removal.steps.flatMap(({ entries }) =>
          entries.flatMap((entry) => deletedWith(removal, entry)),
        );
        return dryRunOfDeletion(plugin, context, [...deleted, ...forecastOrphaned(removal)]);
      }),

    plan: (input, context) =>
      withOperation(plugin, context, input, async (operation) => {
        const output = context.priorOutput as ObjectOutput | undefined;
        const { target, address, hasScope } = await resolve(
          operation,
          input,
          context,
          output && { input, output },
        );
        return {
          ref: hasScope ? target.ref : { ...target.ref, namespace: knownAfterApply() },
          owner: address,
          ...(!output && { uid: knownAfterApply() }),
          ...plannedExports(exportsOf(input, target.ref), context),
        };
      }),
  };
}

const parentIn = (
  { server }: Operation["cluster"],
  { extensions }: ResourceContext,
): ObjectParent | undefined => extensions(objectParents).find((parent) => parent.server === server);

const checkpointOf = ({ checkpoint }: ResourceContext) => checkpoint as Checkpoint | undefined;

const madeBy = (context: ResourceContext, output: ObjectOutput | undefined): Made | undefined =>
  checkpointOf(context) ?? (output?.uid === undefined ? undefined : output);

function planObjectRemoval(operation: Operation, input: ObjectInput, { ref, uid, owner }: Made) {
  const entry = { ...ref, uid, ...(input.policy === "keep" && { keep: true as const }) };
  return planRemoval(operation, [entry], resourceOwner(owner), input);
}

async function decideOn(
  operation: Operation,
  { target, owner, track }: Resolved,
  prior?: PriorObject,
  isAbsent = false,
): Promise<Decision> {
  const { cluster, signal } = operation;
  const live = await track(async () =>
    isAbsent ? undefined : cluster.get(target.ref, { signal, exactIntegers: true }),
  );
  const stored = prior?.output.owner === UNCLAIMED ? undefined : prior;
  const [hash, seen] = reveal(stored?.output.fingerprint ?? "").split(" ");
  const decision = decide(
    target,
    live,
    stored && { ...target.ref, uid: stored.output.uid, hash, seen },
    owner,
  );
  if (decision.step !== "update") return decision;
  if (decision.foreign) return { ...decision, previous: await formerOwnerLookup(operation)(decision.live) };
  if (stored?.output.uid === undefined) return decision;
  const applied = toTarget(manifestOf(stored.input), stored.input, owner);
  return { ...decision, previous: { applied, manifests: [applied.object] } };
}

/** What an apply would do. It asks the server only if the fingerprint has changed. */
async function changeOf(
  operation: Operation,
  resolved: Resolved,
  prior?: PriorObject,
): Promise<PreviewedObject> {
  const { ref, object } = resolved.target;
  const decision = await decideOn(operation, resolved, prior);
  if (decision.step === "skip") return { ...ref, action: "skipped", fields: [] };
  const { action, live, before, unchecked, predicted } = await applyObject(
    operation,
    decision,
    resolved.owner,
    true,
  );
  if (decision.step === "create") return { ...ref, action, fields: [], unchecked };
  if (action === "unchanged") {
    const isSame = live.metadata.uid === prior?.output.uid;
    return isSame
      ? { ...ref, action, fields: [] }
      : { ...ref, action: "updated", fields: [{ path: "metadata.uid" }] };
  }
  const partial = action === "recreated";
  const options = { redactor: operation.redactor, secretKeys: resolved.secretKeys, partial };
  const fields = diffFields(before ?? decision.live, partial ? object : live, options);
  return {
    ...ref,
    action,
    fields,
    unchecked,
    predicted: predicted && diffFields(decision.live, predicted, options),
  };
}

function driftOf({ action, fields }: ObjectDiff): string[] {
  if (action === "unchanged" || action === "skipped") return [];
  return fields.length > 0 ? fields.map(({ path }) => path) : ["metadata.managedFields"];
}

async function awaitObject(operation: Operation, input: ObjectInput, live: LiveObject): Promise<void> {
  const { until = "ready", gracePeriod, stableFor } = input;
  if (
    until === false ||
    (until === "ready" && (await notYetReady(operation, [live], stableFor)).length === 0)
  )
    return;
  const { signal, clock, rules, emit: onEvent } = operation;
  await waitFor(operation.cluster, live, {
    until,
    gracePeriod,
    stableFor,
    timeout: Infinity,
    signal,
    clock,
    rules,
    onEvent,
  }).catch((error: unknown) => {
    throw withSkipAdvice(error, "until: false");
  });
}

function report({ emit }: Operation, change: ObjectChange): void {
  const subject = describeObject(change);
  const message = `${subject} ${change.action}${change.reason === undefined ? "" : `: ${change.reason}`}`;
  const event = { type: "release.object", subject, message, change };
  emit(event);
}

const exportsOf = ({ exports = {} }: ObjectInput, from: ObjectRef): ExportSpecs =>
  Object.fromEntries(
    Object.entries(exports).map(([key, spec]) => [key, { ...spec, from: spec.from ?? from }]),
  );

/** A fresh copy of the input's object, with secrets revealed. */
const manifestOf = ({ manifest }: { manifest: unknown }): Manifest =>
  checkObject(toPlainJson(manifest, "manifest"), { file: "manifest" });

const validManifest: is.Validator = (value, path) => {
  try {
    manifestOf({ manifest: value });
    return [];
  } catch (error) {
    if (!isLongshoreError(error, "MANIFEST_INVALID")) throw error;
    return [{ path, message: error.message.replace(/^manifest: |\.$/g, "") }];
  }
};

/** Throws `INVALID_INPUT` with every issue. A Secret's data comes back wrapped, so that no preview shows it. */
async function checkInput(plugin: PluginContext, input: ObjectInput): Promise<ObjectInput> {
  const validators: is.Validators<ObjectInput> = {
    ...applyValidators,
    manifest: validManifest,
    until: objectCheckValidators.until,
    gracePeriod: is.duration,
    stableFor: is.duration,
    timeout: is.duration,
    exports: is.anything,
    deleteCrds: is.boolean,
    deleteNamespaces: is.boolean,
  };
  const issues = is.object(validators, "manifest")(input, "");
  if (isPlainObject(input)) issues.push(...(await exportIssues(plugin, input.exports)));
  if (issues.length === 0 && input.until)
    issues.push(...(await nestedIssues(compileCheck(input.until), "until")));
  is.throwIfInvalid("an object", issues);
  return { ...input, manifest: wrapSecretData(input.manifest) };
}

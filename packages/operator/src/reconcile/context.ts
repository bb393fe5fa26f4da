// What a program can use beside its scope: reads that are watched, and the labels and owner of its children.
import { isUtf8 } from "node:buffer";
import {
  type Duration,
  is,
  isLongshoreError,
  LongshoreError,
  messageOf,
  type Plugin,
  type Redactor,
  type Secret,
  secret,
} from "@longshore/core";
import type { ProgramContext, Scope } from "@longshore/engine";
import {
  type Cluster,
  describeObject,
  groupOf,
  kindKey,
  type KindRef,
  type LiveObject,
  type Manifest,
  type ObjectParent,
  type ObjectRef,
  refOf,
  secretData,
} from "@longshore/kube";
import { kindId, type ObjectKey, type ObjectWithSpec } from "../config/kind.js";
import { terminal } from "../config/terminal.js";
import { statusOf } from "../status/status.js";

/** What an operator's program is told about its run. A namespace that is left out is this object's. */
export interface ReconcileContext extends ProgramContext {
  /** Put these on a child of a kind in `watches`, and a change to it starts a run. */
  readonly labels: Readonly<Record<string, string>>;
  /**
   * Any object, or undefined if there is none. This object runs again when that changes, appears or is deleted.
   * If the kind's CRD is not installed, it also gives undefined, with a warning.
   */
  readonly get: (object: ObjectRef) => Promise<LiveObject | undefined>;
  /** As `get`, but rejects with `OPERATOR_MISSING_OBJECT` until the object exists. */
  readonly require: (object: ObjectRef) => Promise<LiveObject>;
  /** One UTF-8 value of a Secret. It is watched as by `require`, and rejects likewise until the Secret has the key. */
  readonly readSecret: (source: ObjectKey & { key: string }) => Promise<Secret>;
  /**
   * Another object's outputs; this object runs again when they change. The kind defaults to this object's.
   * Rejects with `OPERATOR_NO_OUTPUTS` until the other has any. `Outputs` is taken on trust.
   */
  readonly outputsOf: <Outputs = unknown>(object: ObjectKey & Partial<KindRef>) => Promise<Outputs>;
  /** Runs a wait of your own without holding a worker. Meanwhile the status says `Waiting for ${what}`. */
  readonly waiting: <T>(what: string, wait: () => Promise<T>) => Promise<T>;
  /** Asks for the next run sooner than the operator's `resync`. The shortest wins. */
  readonly requeueAfter: (duration: Duration) => void;
}

/** Declares one object's resources. What it returns becomes the object's outputs. */
export type OperatorProgram<Spec, Plugins extends readonly Plugin[], Outputs = unknown> = (
  scope: Scope<Plugins>,
  object: ObjectWithSpec<Spec>,
  context: ReconcileContext,
) => Outputs | Promise<Outputs>;

/** Which changes of another object matter: all, its edits as a child, or those of its `status.outputs`. */
export type Interest = "object" | "child" | "outputs";

/** Records what a run depends on. */
export interface Tracker {
  /** Makes a request that returns the object as it then is. */
  track<T extends LiveObject | undefined>(
    interest: Interest,
    ref: ObjectRef,
    request: () => Promise<T>,
    /** `isWatched`: one of the operator's `watches` covers the object already. */
    options: { signal: AbortSignal; isWatched?: boolean },
  ): Promise<T>;
  /** The run wanted an object of a kind that the cluster does not serve yet. */
  trackKind(ref: ObjectRef): void;
  /** A resource of the run has changed this object. */
  wrote(ref: ObjectRef): void;
  /** Reads the outputs in the state of another object of the same operator. */
  trackState(ref: ObjectRef, read: () => Promise<unknown>): Promise<unknown>;
}

/** Whether a run failed only because something that it reads does not exist yet. */
export const isMissingDependency = (error: unknown): boolean =>
  isLongshoreError(error, "OPERATOR_MISSING_OBJECT") || isLongshoreError(error, "OPERATOR_NO_OUTPUTS");

const keyValidators = { name: is.nonEmptyString, namespace: is.nonEmptyString };
const refValidators = { ...keyValidators, apiVersion: is.nonEmptyString, kind: is.nonEmptyString };
const refValidator = is.object(refValidators, "apiVersion", "kind", "name");
const outputsValidator = is.object(refValidators, "name");
const secretValidator = is.object({ ...keyValidators, key: is.nonEmptyString }, "name", "key");

/** The reference with a namespace if its kind has one, and without otherwise. */
export async function resolveNamespace(
  cluster: Cluster,
  ref: ObjectRef,
  signal?: AbortSignal,
): Promise<ObjectRef> {
  const resource = await cluster.discover(ref, { signal });
  return {
    ...ref,
    namespace: resource?.namespaced === false ? undefined : (ref.namespace ?? cluster.namespace),
  };
}

/** The reads of the context of `reader`. Every Secret that they return is added to the redactor. */
export function createReads(
  cluster: Cluster,
  reader: LiveObject,
  run: {
    tracker: Tracker;
    redactor: Redactor;
    signal: AbortSignal;
    /** Reads the outputs in the state of an object of the reader's kind. */
    readState: (key: ObjectKey) => Promise<unknown>;
    /** Whether other processes reconcile objects of the reader's kind too. */
    sharded: boolean;
    /** Tells the user that the cluster does not serve a kind that was read. */
    onUnknownKind: (kind: KindRef, message: string) => Promise<void>;
  },
): Pick<ReconcileContext, "get" | "require" | "readSecret" | "outputsOf"> {
  const { tracker, redactor, signal } = run;
  /** What discovery said of each kind that it lacks, which may be a misspelling. */
  const unknownKinds = new Map<string, string>();

  function resolve(given: ObjectKey & Partial<KindRef>): Promise<ObjectRef> {
    const {
      apiVersion = reader.apiVersion,
      kind = reader.kind,
      namespace = reader.metadata.namespace,
      name,
    } = given;
    return resolveNamespace(cluster, { apiVersion, kind, namespace, name }, signal);
  }

  async function read(interest: Interest, ref: ObjectRef): Promise<LiveObject | undefined> {
    try {
      const get = () => cluster.get(ref, { signal });
      const isServed = (await cluster.discover(ref, { signal })) !== undefined;
      // There is nothing to watch yet, so the `get` serves to explain why, unless the kind has appeared meanwhile.
      if (!isServed && mayBeInstalled(ref)) tracker.trackKind(ref);
      const object = await (isServed ? tracker.track(interest, ref, get, { signal }) : get());
      for (const bytes of object ? secretData(object).values() : []) redactor.add(secret(bytes));
      return object;
    } catch (error) {
      if (!isLongshoreError(error, "KUBE_UNKNOWN_KIND") || !mayBeInstalled(ref)) throw error;
      tracker.trackKind(ref);
      unknownKinds.set(kindId(ref), messageOf(error));
      return undefined;
    }
  }

  function missing(
    code: "OPERATOR_MISSING_OBJECT" | "OPERATOR_NO_OUTPUTS",
    ref: ObjectRef,
    what: string,
  ): never {
    const subject = describeObject(ref);
    const waiting = `Waiting for ${what.replace("%s", () => subject)}.`;
    const why = unknownKinds.get(kindId(ref));
    throw new LongshoreError(code, why ? `${waiting} ${why}` : waiting, { subject, retryable: true });
  }

  async function readRequired(given: ObjectRef): Promise<LiveObject> {
    const ref = await resolve(given);
    return (await read("object", ref)) ?? missing("OPERATOR_MISSING_OBJECT", ref, "%s, which does not exist");
  }

  async function readOutputs(ref: ObjectRef): Promise<unknown> {
    if (kindKey(ref) !== kindKey(reader)) {
      const object = await read("outputs", ref);
      return object && statusOf(object).outputs;
    }
    // Another shard's run shows only in the status that it writes.
    if (run.sharded) await read("object", ref);
    return tracker.trackState(ref, () => run.readState(ref));
  }

  return {
    async get(given) {
      is.assert("get", given, refValidator);
      const ref = await resolve(given);
      const object = await read("object", ref);
      const why = !object && unknownKinds.get(kindId(ref));
      if (why) await run.onUnknownKind(ref, `${describeObject(ref)} is treated as absent. ${why}`);
      return object;
    },
    async require(given) {
      is.assert("require", given, refValidator);
      return readRequired(given);
    },
    async readSecret(given) {
      is.assert("readSecret", given, secretValidator);
      const { key, ...source } = given;
      const object = await readRequired({ apiVersion: "v1", kind: "Secret", ...source });
      const bytes =
        secretData(object).get(key) ??
        missing("OPERATOR_MISSING_OBJECT", refOf(object), `%s to have the key ${JSON.stringify(key)}`);
      if (!isUtf8(bytes))
        throw terminal(
          `The key ${JSON.stringify(key)} of ${describeObject(refOf(object))} is not UTF-8 text. To get its bytes, read the Secret with require, and pass it to secretData from longshore/kube.`,
        );
      return secret(Buffer.from(bytes).toString());
    },
    async outputsOf<Outputs>(given: ObjectKey & Partial<KindRef>) {
      is.assert("outputsOf", given, outputsValidator);
      const ref = await resolve(given);
      const outputs = await readOutputs(ref);
      redactor.add(outputs);
      // Going on without them would look like a program that no longer declares its resources, and delete those.
      if (outputs !== undefined) return outputs as Outputs;
      return missing(
        "OPERATOR_NO_OUTPUTS",
        ref,
        "the outputs of %s: it does not exist, has not succeeded yet, or returns nothing",
      );
    },
  };
}

/** The group of a CRD has a dot. So an unknown kind in a group such as `apps` is a mistake, and will never appear. */
const mayBeInstalled = (kind: KindRef) => groupOf(kind).includes(".");

/** Stands for `parent` before the resources that make Kubernetes objects. */
export function createParent(
  cluster: Cluster,
  parent: LiveObject,
  run: { tracker: Tracker; ownerReferences: boolean; isWatched: (child: Manifest) => boolean },
): ObjectParent {
  const { apiVersion, kind, metadata } = parent;
  const { name, namespace, uid } = metadata;
  return {
    server: cluster.server,
    track: (child, request, signal) =>
      run.tracker.track("child", refOf(child), request, { signal, isWatched: run.isWatched(child) }),
    ownerReference(child) {
      const existing = child.metadata.ownerReferences ?? [];
      // The garbage collector looks for a namespaced owner beside the child, and deletes the child if it is not there.
      const canOwn = namespace === undefined || child.metadata.namespace === namespace;
      if (!run.ownerReferences || !canOwn || existing.some((owner) => owner.uid === uid)) return undefined;
      return { apiVersion, kind, name, uid, controller: !existing.some(({ controller }) => controller) };
    },
  };
}

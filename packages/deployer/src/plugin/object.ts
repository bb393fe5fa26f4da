import {
  changedPaths,
  type Duration,
  type GenericResource,
  type MaybeSecret,
  type Prior,
  type ResourceContext,
  type ResourceOptions,
  reveal,
  secret,
} from "@longshore/core";
import { ignoreCodes } from "@longshore/core/internal";
import {
  describeObject,
  keyOf,
  type LiveObject,
  type Manifest,
  type ObjectRef,
  refOf,
  waitFor,
} from "@longshore/kube";
import type { JsonCheck, KubeObject } from "@longshore/readiness";
import { notYetReady } from "../actions/readiness.js";
import { resourceOwner } from "../helm/ownership.js";
import { applyObject } from "../objects/apply.js";
import { decide } from "../objects/decide.js";
import { deleteObjects, planRemoval } from "../objects/delete.js";
import { diffFields } from "../objects/diff.js";
import { fingerprint } from "../objects/managed-fields.js";
import { toTarget } from "../objects/target.js";
import type { Exported, ExportSpecs } from "../spec/exports.js";
import type { ObjectChange } from "../spec/results.js";
import type { ApplyOptions, DeletionOptions } from "../spec/spec.js";
import { type ClusterIdentity, checkCluster, identifyCluster } from "./cluster-identity.js";
import { type NoExports, readExports, rereadExports } from "./exports.js";
import { addressOf, type Host, type Job, runJob } from "./host.js";
import { checkObjectInput, manifestOf } from "./object-input.js";
import { needsWhatIsToCome } from "./paths.js";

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
  /** Marks the object as this resource's. */
  owner: string;
  /** Where it was applied. */
  cluster: ClusterIdentity;
  /** Opaque. By it, one read shows that the object is still as it was applied. */
  fingerprint?: MaybeSecret;
  /** Empty, but in what a refresh reports: the fields that differ from the manifest. */
  drift: string[];
}

/** `kubernetes.object`. */
export type ObjectResource = GenericResource<
  ObjectInput,
  ObjectInput,
  ObjectOutput,
  <const Kind extends string = string, const Exports extends ExportSpecs = NoExports>(
    id: string,
    input: ObjectInput<Kind, Exports>,
    options?: ResourceOptions,
  ) => Promise<ObjectOutput<Kind, Exports>>
>;

type Earlier = Prior<ObjectInput, ObjectOutput>;

export function objectResource(host: Host): ObjectResource {
  /** The object with its namespace settled. One that was left to the default stays where it was made. */
  async function place(job: Job, input: ObjectInput, context: ResourceContext, prior?: Earlier) {
    const object = manifestOf(input);
    const resource = await job.cluster.discover(object, { signal: job.signal });
    const kept =
      prior && !manifestOf(prior.input).metadata.namespace ? prior.output.ref.namespace : undefined;
    if (resource?.namespaced === false) delete object.metadata.namespace;
    else if (resource ?? kept) object.metadata.namespace ??= kept ?? job.cluster.namespace;
    const address = prior?.output.owner ?? addressOf(host, "object", context);
    const owner = resourceOwner(address);
    // Until its CRD exists, nobody knows whether a kind has namespaces.
    const settled = resource !== undefined || object.metadata.namespace !== undefined;
    return { address, owner, settled, target: toTarget(object, input, owner) };
  }

  type Placed = Awaited<ReturnType<typeof place>>;

  async function weigh({ cluster, signal }: Job, { target, owner }: Placed, prior?: Earlier) {
    const live = await cluster.get(target.ref, { signal });
    const [hash, seen] = reveal(prior?.output.fingerprint ?? "").split(" ");
    return decide(target, live, prior && { ...target.ref, uid: prior.output.uid, hash, seen }, owner);
  }

  /** The fields that an apply would change, by a dry run where the fingerprint leaves doubt. Undefined if it would create the object. */
  async function drift(job: Job, placed: Placed, prior: Earlier): Promise<string[] | undefined> {
    const decision = await weigh(job, placed, prior);
    if (decision.step === "skip") return [];
    if (decision.step === "create") return undefined;
    const { action, live } = await applyObject(job, decision, placed.owner, true);
    if (action === "unchanged") return live.metadata.uid === prior.output.uid ? [] : ["metadata.uid"];
    const recreated = action === "recreated";
    const fields = diffFields(decision.live, recreated ? placed.target.object : live, {
      redactor: job.redactor,
      partial: recreated,
    });
    return fields.length > 0 ? fields.map(({ path }) => path) : ["metadata.managedFields"];
  }

  const apply = (input: ObjectInput, context: ResourceContext, prior?: Earlier) =>
    runJob(host, context, input, async (job): Promise<ObjectOutput> => {
      const placed = await place(job, input, context, prior);
      const { ref } = placed.target;
      const decision = await weigh(job, placed, prior);
      const cluster = await identifyCluster(host, job.signal);
      let applied: Pick<ObjectOutput, "uid" | "fingerprint"> | undefined;
      if (decision.step === "skip") report(job, { ...ref, action: "skipped", reason: decision.reason });
      else {
        const { action, live } = await applyObject(job, decision, placed.owner);
        report(job, { ...ref, action });
        const digests = `${placed.target.hash} ${fingerprint(live, placed.target.object, placed.owner.manager)}`;
        // A weak password could be guessed from its digest.
        applied = { uid: live.metadata.uid, fingerprint: job.secrets.length > 0 ? secret(digests) : digests };
        await awaitObject(job, input, live);
      }
      const exports = await readExports(job, exportsOf(input, ref), ref.namespace);
      return { ref, ...applied, exports, owner: placed.address, cluster, drift: [] };
    });

  return {
    check: (input) => checkObjectInput(host, input),
    create: (input, context) => apply(input, context),
    update: (input, prior, context) => apply(input, context, prior),

    diff: (input, prior, context) =>
      runJob(host, context, input, async (job) => {
        const paths = changedPaths(prior.input, input);
        if ((await checkCluster(host, prior.output.cluster, context.id, job.signal)) === "successor")
          paths.push("cluster");
        const placed = await place(job, input, context, prior);
        if (placed.target.key !== keyOf(prior.output.ref)) return { action: "replace", paths };
        const fields = await drift(job, placed, prior).catch((error: unknown) => {
          if (!needsWhatIsToCome(error)) throw error;
        });
        const all = new Set([...paths, ...(fields?.map((path) => `manifest.${path}`) ?? ["uid"])]);
        return { action: all.size > 0 ? "update" : "same", paths: [...all] };
      }),

    read: (prior, context) =>
      runJob(host, context, prior.input, async (job) => {
        const { input, output } = prior;
        await checkCluster(host, output.cluster, context.id, job.signal);
        // Whoever holds a field now, that it differs is what a refresh is asked for.
        const placed = await place(job, { ...input, forceConflicts: true, recreate: true }, context, prior);
        const fields = await drift(job, placed, prior).catch(
          ignoreCodes("KUBE_UNKNOWN_KIND", "RELEASE_NOT_OWNER"),
        );
        if (!fields) return undefined;
        const exports = await rereadExports(
          job,
          output.exports,
          exportsOf(input, output.ref),
          output.ref.namespace,
        );
        return { ...output, exports, drift: fields };
      }),

    delete: ({ input, output }, context) =>
      runJob(host, context, input, async (job) => {
        if (output.uid === undefined) return;
        await checkCluster(host, output.cluster, context.id, job.signal);
        await remove(job, input, output);
      }),

    discard: (input, context) =>
      runJob(host, context, input, async (job) => {
        const { target, address } = await place(job, input, context);
        if (input.takeOwnership)
          report(job, { ...target.ref, action: "orphaned", reason: "it may be older than this resource" });
        else await remove(job, input, { ref: target.ref, owner: address });
      }),

    plan: (input, context) =>
      runJob(host, context, input, async (job) => {
        const { target, address, settled } = await place(job, input, context);
        return { ...(settled && { ref: target.ref }), owner: address };
      }),
  };
}

async function awaitObject(job: Job, input: ObjectInput, live: LiveObject): Promise<void> {
  const { until = "ready", gracePeriod } = input;
  if (until === false || (until === "ready" && (await notYetReady(job, [live])).length === 0)) return;
  const { signal, clock, rules, emit: onEvent } = job;
  await waitFor(job.cluster, live, { until, gracePeriod, timeout: Infinity, signal, clock, rules, onEvent });
}

async function remove(
  job: Job,
  input: ObjectInput,
  { ref, uid, owner }: Pick<ObjectOutput, "ref" | "uid" | "owner">,
): Promise<void> {
  const entry = { ...ref, uid, ...(input.policy === "keep" && { keep: true as const }) };
  const { orphaned, live } = await planRemoval(job, [entry], resourceOwner(owner), input);
  for (const change of orphaned) report(job, change);
  if (orphaned.length > 0) return;
  const onGone = (gone: ObjectRef) => report(job, { ...refOf(gone), action: "deleted" });
  await deleteObjects(
    job,
    Array.from(live.values(), (object) => ({ live: object })),
    { labels: {}, force: false, onGone },
  );
}

function report({ emit }: Job, change: ObjectChange): void {
  const subject = describeObject(change);
  const message = `${subject} ${change.action}${change.reason === undefined ? "" : `: ${change.reason}`}`;
  const event = { type: "release.object", subject, message, change };
  emit(event);
}

const exportsOf = ({ exports = {} }: ObjectInput, from: ObjectRef): ExportSpecs =>
  Object.fromEntries(
    Object.entries(exports).map(([key, spec]) => [key, { ...spec, from: spec.from ?? from }]),
  );

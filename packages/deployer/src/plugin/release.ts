import {
  changedPaths,
  type GenericResource,
  invalidInput,
  LongshoreError,
  type Prior,
  type ResourceContext,
  type ResourceOptions,
} from "@longshore/core";
import { createDeployer } from "../deployer.js";
import type { ExportSpecs, ExportValues } from "../spec/exports.js";
import type { RunResult } from "../spec/results.js";
import type { ReleaseSpec, Transform } from "../spec/spec.js";
import { type ClusterIdentity, checkCluster, identifyCluster } from "./cluster-identity.js";
import { type NoExports, rereadExports } from "./exports.js";
import { addressOf, type Host, optionsFor, runJob } from "./host.js";
import { fieldEvents, needsWhatIsToCome, pathsOf } from "./paths.js";
import { checkRelease, nameFrom, type StoredRelease } from "./release-input.js";

/** A release as a program declares it. When it runs is up to the stack. */
export interface ReleaseInput<Exports extends ExportSpecs = ExportSpecs>
  extends Omit<ReleaseSpec<Exports>, "name" | "schedule" | "updateOnChangeOnly"> {
  /** Default: the resource's id, with `-` for the `/` of a child scope. Required with a `transform`. */
  name?: string;
}

/** What `kubernetes.release` gives. */
export interface ReleaseOutput<Exports extends ExportSpecs = ExportSpecs> {
  name: string;
  namespace: string;
  revision: number;
  exports: ExportValues<Exports>;
  /** The chart's rendered `NOTES.txt`, with secrets masked. */
  notes?: string;
  /** Marks the release as this resource's. */
  owner: string;
  /** Where it was deployed. */
  cluster: ClusterIdentity;
  /** Empty, but in what a refresh reports: how the objects differ from the latest revision. */
  drift: string[];
}

/** `kubernetes.release`. */
export type ReleaseResource = GenericResource<
  ReleaseInput,
  Omit<ReleaseInput, "transform">,
  ReleaseOutput,
  <const Exports extends ExportSpecs = NoExports>(
    id: string,
    input: ReleaseInput<Exports>,
    options?: ResourceOptions,
  ) => Promise<ReleaseOutput<Exports>>
>;

const OWNER = "longshore.dev/resource";

type Identity = Pick<ReleaseOutput, "name" | "namespace" | "owner">;

export function releaseResource(host: Host): ReleaseResource {
  // State cannot hold a function, so each declaration leaves its own here, under its release's name.
  const transforms = new Map<string, Transform>();
  const slotOf = ({ namespace = "", name = "" }: StoredRelease) => `${namespace}/${name}`;

  async function identify(
    input: StoredRelease,
    context: ResourceContext,
    prior?: Prior<StoredRelease, ReleaseOutput>,
  ): Promise<Identity> {
    // What was once left to a default stays, whatever becomes of the id or of the kubeconfig's context.
    const kept = (key: "name" | "namespace") =>
      prior?.input[key] === undefined ? prior?.output[key] : undefined;
    const name = input.name ?? kept("name") ?? nameFrom(context.id);
    if (!name) {
      const message = "is required, since the resource's id is not a DNS name of at most 53 characters";
      throw invalidInput("a release", [{ path: "name", message }]);
    }
    return {
      name,
      namespace: input.namespace ?? kept("namespace") ?? (await host.connect()).namespace,
      owner: prior?.output.owner ?? addressOf(host, "release", context),
    };
  }

  async function open({ name, namespace, owner }: Identity, context: ResourceContext) {
    const deployer = createDeployer(await optionsFor(host, context));
    const { signal, emit: onEvent } = context;
    const ref = { name, namespace };
    const status = await deployer.status(ref, { signal });
    const holder = status?.labels[OWNER];
    return {
      ...{ deployer, ref, status, holder, call: { signal, onEvent } },
      /** Another resource has taken it over. */
      lost: holder !== undefined && holder !== owner,
    };
  }

  function specOf(input: StoredRelease, { name, namespace, owner }: Identity): ReleaseSpec {
    const transform = transforms.get(slotOf(input));
    return { ...input, name, namespace, labels: { ...input.labels, [OWNER]: owner }, transform };
  }

  async function deploy(
    input: StoredRelease,
    context: ResourceContext,
    prior?: Prior<StoredRelease, ReleaseOutput>,
  ): Promise<ReleaseOutput> {
    const identity = await identify(input, context, prior);
    const cluster = await identifyCluster(host, context.signal);
    const { deployer, call, status, holder, lost } = await open(identity, context);
    if (!input.takeOwnership && (lost || (!prior && holder === undefined && status?.revision)))
      throw notOwner(identity, holder);
    const { revision, exports, notes } = ran(await deployer.reconcile(specOf(input, identity), call));
    return { ...identity, cluster, revision, exports, ...(notes && { notes }), drift: [] };
  }

  return {
    async check(input) {
      const { transform, ...stored } = await checkRelease(host, input);
      if (transform) transforms.set(slotOf(stored), transform);
      else transforms.delete(slotOf(stored));
      return stored;
    },
    create: (input, context) => deploy(input, context),
    update: (input, prior, context) => deploy(input, context, prior),

    async diff(input, prior, context) {
      const identity = await identify(input, context, prior);
      const paths = changedPaths(prior.input, input);
      if ((await checkCluster(host, prior.output.cluster, context.id, context.signal)) === "successor")
        paths.push("cluster");
      if (identity.name !== prior.output.name || identity.namespace !== prior.output.namespace)
        return { action: "replace", paths };

      const { deployer, call, status, holder, lost } = await open(identity, context);
      if (lost && !input.takeOwnership) throw notOwner(identity, holder);
      try {
        const { changed, changes, revision } = await deployer.diff(specOf(input, identity), call);
        paths.push(...pathsOf(changes));
        fieldEvents(changes).forEach((event) => context.emit(event));
        const settled = !changed && status?.phase === "Succeeded" && revision === prior.output.revision;
        if (!settled && paths.length === 0) paths.push("revision");
      } catch (error) {
        if (paths.length === 0 || !needsWhatIsToCome(error)) throw error;
      }
      return { action: paths.length > 0 ? "update" : "same", paths };
    },

    async read({ input, output }, context) {
      await checkCluster(host, output.cluster, context.id, context.signal);
      const { deployer, ref, call, status, lost } = await open(output, context);
      if (!status?.revision || lost) return undefined;
      const [{ changes, revision }, exports] = await Promise.all([
        deployer.diff(ref, call),
        runJob(host, context, input, (job) =>
          rereadExports(job, output.exports, input.exports, ref.namespace),
        ),
      ]);
      return { ...output, revision, exports, drift: pathsOf(changes) };
    },

    async delete({ input, output }, context) {
      await checkCluster(host, output.cluster, context.id, context.signal);
      // A deletion that was cut short is also finished when the release is declared again, just before its creation.
      if (!context.interrupted) transforms.delete(slotOf(input));
      const { deployer, ref, call, lost } = await open(output, context);
      if (!lost) ran(await deployer.delete(ref, call));
    },

    async discard(input, context) {
      // Such a name never reached the cluster.
      if (input.name === undefined && !nameFrom(context.id)) return;
      const { deployer, ref, call, status, holder, lost } = await open(
        await identify(input, context),
        context,
      );
      if (!status || lost) return;
      if (holder === undefined) {
        if (status.revision === 0) await deployer.delete(ref, { ...call, uninstall: false });
      } else if (
        input.takeOwnership ||
        status.history.some((entry) => entry.status === "deployed" || entry.status === "superseded")
      ) {
        // It was taken over, or the stack has lost its state. A corrected input must not uninstall it first.
        const subject = `release ${ref.namespace}/${ref.name}`;
        const message = `The ${subject} is left as it is, since it may be older than this resource.`;
        context.emit({ type: "release.skipped", subject, message, level: "warning" });
      } else ran(await deployer.delete(ref, call));
    },

    plan: (input, context) => identify(input, context),
  };
}

/** State must not say that something was done when a hook called it off. */
function ran<Result extends RunResult>(result: Result): Result {
  if (result.outcome !== "skipped") return result;
  const subject = `release ${result.namespace}/${result.name}`;
  const message = `A hook stopped the run of ${subject}, so it is as it was. Run again when the hook allows it.`;
  throw new LongshoreError("RELEASE_SKIPPED", message, { subject, retryable: true });
}

function notOwner({ name, namespace }: Identity, holder: string | undefined): LongshoreError {
  const subject = `release ${namespace}/${name}`;
  const whose = holder === undefined ? "was not made by a stack" : `belongs to ${holder}`;
  const message = `The ${subject} exists and ${whose}. Give another name, or set takeOwnership to take it over. If you only changed the resource's id, give the old one as formerId.`;
  return new LongshoreError("RELEASE_NOT_OWNER", message, { subject, details: { owner: holder } });
}

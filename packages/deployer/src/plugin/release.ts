import {
  changedPaths,
  type GenericResource,
  invalidInput,
  is,
  isPlainObject,
  LongshoreError,
  type Prior,
  type ResourceContext,
  type ResourceOptions,
} from "@longshore/core";
import { chartSourceIssues, withoutLogin } from "../charts/index.js";
import { createDeployer } from "../deployer.js";
import { RESOURCE_KEY } from "../helm/ownership.js";
import { refShapes, specIssues } from "../spec/check.js";
import type { ExportSpecs, ExportValues } from "../spec/exports.js";
import type { RunResult } from "../spec/results.js";
import type { ReleaseSpec, Transform } from "../spec/spec.js";
import { type ClusterIdentity, checkCluster, identifyCluster, identityUrl } from "./cluster-identity.js";
import { addressOf, deployerOptions, type PluginContext, withOperation } from "./context.js";
import { type NoExports, rereadExports } from "./exports.js";
import { fieldEvents, lacksPrerequisite, pathsOf } from "./preview.js";
import { wrapSecretData, wrapValues } from "./secrets.js";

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
  /** How the objects differ from the latest revision. Only a refresh fills it. */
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

/** What state holds of a release's input. */
type StoredRelease = Omit<ReleaseInput, "transform">;
type PriorRelease = Prior<StoredRelease, ReleaseOutput>;

/** Which release a resource stands for. It is also the checkpoint of a creation, saved once the release was found absent. */
type Location = Pick<ReleaseOutput, "name" | "namespace" | "owner" | "cluster">;

export function releaseResource(plugin: PluginContext): Omit<ReleaseResource, "takesOver"> {
  // State cannot hold a function, so each declaration leaves its own here, under its release's name.
  const transforms = new Map<string, Transform>();
  const transformKey = ({ namespace = "", name = "" }: StoredRelease) => `${namespace}/${name}`;

  async function locate(
    input: StoredRelease,
    context: ResourceContext,
    prior?: PriorRelease,
  ): Promise<Location> {
    // A default is applied once, and outlasts a change of the id or of the kubeconfig's context.
    const kept = (key: "name" | "namespace") =>
      prior?.input[key] === undefined ? prior?.output[key] : undefined;
    const name = input.name ?? kept("name") ?? context.id.replaceAll("/", "-");
    if (refShapes.name(name, "name").length > 0) {
      const message = "is required, since the resource's id is not a DNS name of at most 53 characters";
      throw invalidInput("a release", [{ path: "name", message }]);
    }
    return {
      name,
      namespace: input.namespace ?? kept("namespace") ?? (await plugin.connect()).namespace,
      owner: (prior?.output ?? checkpointOf(context))?.owner ?? addressOf(plugin, "release", context),
      cluster: await identifyCluster(plugin, context.signal),
    };
  }

  async function open({ name, namespace, owner }: Location, context: ResourceContext) {
    const deployer = createDeployer(await deployerOptions(plugin, context));
    const ref = { name, namespace };
    const call = { signal: context.signal, onEvent: context.emit };
    const status = await deployer.status(ref, { signal: context.signal });
    const labelled = status?.labels[RESOURCE_KEY];
    return {
      deployer,
      ref,
      call,
      status,
      /** The other resource that it belongs to, if any. */
      otherOwner: labelled === owner ? undefined : labelled,
      /** It was deployed by helm or by a plain deployer. */
      unowned: labelled === undefined && Boolean(status?.revision),
    };
  }

  function specOf(input: StoredRelease, { name, namespace, owner }: Location): ReleaseSpec {
    const transform = transforms.get(transformKey(input));
    return { ...input, name, namespace, labels: { ...input.labels, [RESOURCE_KEY]: owner }, transform };
  }

  async function deploy(
    input: StoredRelease,
    context: ResourceContext,
    prior?: PriorRelease,
  ): Promise<ReleaseOutput> {
    const location = await locate(input, context, prior);
    const { deployer, call, status, otherOwner, unowned } = await open(location, context);
    if (!input.takeOwnership && (otherOwner !== undefined || (unowned && !prior)))
      throw notOwner(location, otherOwner);
    if (!prior && !status) await context.saveCheckpoint?.(location);
    const { revision, exports, notes } = unlessSkipped(
      await deployer.reconcile(specOf(input, location), call),
    );
    return { ...location, revision, exports, ...(notes && { notes }), drift: [] };
  }

  async function uninstall(location: Location, context: ResourceContext): Promise<void> {
    await checkCluster(plugin, location.cluster, context.id, context.signal);
    const { deployer, ref, call, otherOwner, unowned } = await open(location, context);
    if (otherOwner === undefined && !unowned) return void unlessSkipped(await deployer.delete(ref, call));
    const subject = subjectOf(ref);
    const reason = otherOwner
      ? `it now belongs to ${otherOwner}`
      : "it was last deployed outside of this stack";
    const message = `The ${subject} was not deleted, since ${reason}. To remove it, call a deployer's delete() or helm uninstall.`;
    context.emit({ type: "release.skipped", subject, message, level: "warning" });
  }

  return {
    async check(input) {
      const { transform, ...stored } = await checkInput(plugin, input);
      if (transform) transforms.set(transformKey(stored), transform);
      else transforms.delete(transformKey(stored));
      return stored;
    },

    async identity(input, context, output) {
      const { cluster, namespace, name } = output ?? (await locate(input, context));
      return identityUrl(plugin, cluster, `release/${namespace}/${name}`);
    },

    async find(input, context) {
      const location = await locate(input, context);
      const { status } = await open(location, context);
      return status && { ...location, revision: status.revision, exports: {}, drift: [] };
    },

    create: (input, context) => deploy(input, context),
    update: (input, prior, context) => deploy(input, context, prior),

    async diff(input, prior, context) {
      const location = await locate(input, context, prior);
      const paths = changedPaths(prior.input, input);
      if ((await checkCluster(plugin, prior.output.cluster, context.id, context.signal)) === "successor")
        paths.push("cluster");
      if (location.name !== prior.output.name || location.namespace !== prior.output.namespace)
        return { action: "replace", paths };

      const { deployer, call, status, otherOwner } = await open(location, context);
      if (otherOwner !== undefined && !input.takeOwnership) throw notOwner(location, otherOwner);
      try {
        const { changed, changes, revision } = await deployer.diff(specOf(input, location), call);
        paths.push(...pathsOf(changes));
        for (const event of fieldEvents(changes)) context.emit(event);
        const upToDate = !changed && status?.phase === "Succeeded" && revision === prior.output.revision;
        if (!upToDate && paths.length === 0) paths.push("revision");
      } catch (error) {
        if (paths.length === 0 || !lacksPrerequisite(error)) throw error;
        paths.push("objects: not compared yet, so any may be pruned");
      }
      return { action: paths.length > 0 ? "update" : "same", paths };
    },

    async read({ input, output }, context) {
      await checkCluster(plugin, output.cluster, context.id, context.signal);
      const { deployer, ref, call, status, otherOwner } = await open(output, context);
      if (!status?.revision || otherOwner !== undefined) return undefined;
      const [{ changes, revision }, exports] = await Promise.all([
        deployer.diff(ref, call),
        withOperation(plugin, context, input, (operation) =>
          rereadExports(operation, output.exports, input.exports, ref.namespace),
        ),
      ]);
      return { ...output, revision, exports, drift: pathsOf(changes) };
    },

    async delete({ input, output }, context) {
      // An interrupted deletion is also finished when the release is declared again, just before its creation.
      if (!context.interrupted) transforms.delete(transformKey(input));
      await uninstall(output, context);
    },

    async discard(input, context) {
      // A creation that saved no checkpoint made no release.
      const location = checkpointOf(context);
      if (location) return uninstall(location, context);
      // Until the engine stores checkpoints.
      const guess = await locate(input, context).catch(() => undefined);
      const history = guess && (await open(guess, context)).status?.history;
      const older = history?.some(({ status }) => status === "deployed" || status === "superseded");
      if (guess && !older && !input.takeOwnership) await uninstall(guess, context);
    },

    async plan(input, context) {
      const { name, namespace, owner } = await locate(input, context);
      return { name, namespace, owner };
    },
  };
}

const checkpointOf = ({ checkpoint }: ResourceContext) => checkpoint as Location | undefined;

const subjectOf = ({ name, namespace }: { name: string; namespace: string }) =>
  `release ${namespace}/${name}`;

/** State must not say that something was done when a hook stopped it. */
function unlessSkipped<Result extends RunResult>(result: Result): Result {
  if (result.outcome !== "skipped") return result;
  const subject = subjectOf(result);
  const message = `A hook stopped the run of ${subject}, so nothing was changed. Run again when the hook allows it.`;
  throw new LongshoreError("RELEASE_SKIPPED", message, { subject, retryable: true });
}

function notOwner(location: Location, owner: string | undefined): LongshoreError {
  const subject = subjectOf(location);
  const whose = owner === undefined ? "was not made by a stack" : `belongs to ${owner}`;
  const message = `The ${subject} exists and ${whose}. Give another name, or set takeOwnership to take it over. If you only changed the resource's id, give the old one as formerId.`;
  return new LongshoreError("RELEASE_NOT_OWNER", message, { subject, details: { owner } });
}

/** Throws `INVALID_INPUT` with every issue. Credentials and the data of Secrets come back wrapped, so that no preview shows them. */
async function checkInput({ settings }: PluginContext, input: ReleaseInput): Promise<ReleaseInput> {
  const issues = await specIssues(input as ReleaseSpec, Object.keys(settings.targets ?? {}), ["source"]);
  if (isPlainObject(input)) {
    if (input.chart !== undefined && !issues.some(({ path }) => path.startsWith("chart")))
      issues.push(...chartSourceIssues(input.chart));
    if (input.transform && input.name === undefined)
      issues.push({ path: "name", message: "is required with a transform" });
    for (const path of ["schedule", "updateOnChangeOnly"]) {
      if (path in input)
        issues.push({ path, message: "is not for a stack, whose runs decide when a release runs" });
    }
  }
  is.throwIfInvalid("a release", issues);

  const { manifests } = input;
  if (manifests !== undefined) return { ...input, manifests: wrapSecretData(manifests) };
  const chart = input.chart && withoutLogin(input.chart);
  if (typeof chart !== "object" || !("credentials" in chart) || !chart.credentials) return input;
  const credentials = wrapValues(
    chart.credentials,
    (value, key) => typeof value === "string" && key !== "username",
  );
  return { ...input, chart: { ...chart, credentials } };
}

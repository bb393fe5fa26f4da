import {
  changedPaths,
  type GenericResource,
  holdsPlaceholder,
  invalidInput,
  is,
  isPlainObject,
  knownAfterApply,
  LongshoreError,
  type Prior,
  type ResourceContext,
  type ResourceOptions,
} from "@longshore/core";
import { isInline } from "@longshore/yaml/text";
import { diffDeletion } from "../actions/delete.js";
import { createConfig } from "../actions/options.js";
import { chartSourceIssues, withoutLogin } from "../charts/index.js";
import { createDeployer, deployerWith } from "../deployer.js";
import { RESOURCE_KEY, releaseOwner } from "../helm/ownership.js";
import { helmStorage } from "../helm/storage.js";
import { refValidators, specIssues } from "../spec/validate.js";
import type { DeployerEvent } from "../spec/events.js";
import type { ExportSpecs, ExportValues } from "../spec/exports.js";
import type { RunResult } from "../spec/results.js";
import type { ReleaseSpec } from "../spec/spec.js";
import { MADE_BY_HELM } from "../storage/helm-import.js";
import { type ClusterIdentity, checkCluster, identifyCluster, identityUrl } from "./cluster-identity.js";
import {
  addressOf,
  isRefusal,
  deployerOptions,
  type PluginContext,
  UNCLAIMED,
  withOperation,
} from "./context.js";
import { dependentsLookup, leavingLookup } from "./dependents.js";
import { rereadExports } from "./exports.js";
import { forecastOf } from "./forecast.js";
import { handOverShared } from "./hand-over.js";
import {
  diffEvent,
  dryRunOf,
  dryRunOfDeletion,
  hookSteps,
  pathsOf,
  plannedExports,
  tryDryRun,
  whyPremature,
} from "./preview.js";
import { guardRelease } from "./recreation.js";
import { wrapSecretData, wrapValues } from "./secrets.js";

/** A release as a program declares it. When it runs is up to the stack. */
export interface ReleaseInput<Exports extends ExportSpecs = ExportSpecs>
  extends Omit<ReleaseSpec<Exports>, "name" | "schedule" | "updateOnChangeOnly"> {
  /** Default: the resource's id, with `-` for the `/` of a child scope. Required with a `transform`. */
  name?: string;
  /** Do not run the chart's own hooks, as with Helm's `--no-hooks`. Its deletion and rollback follow the last `up`. */
  skipHelmHooks?: boolean;
}

/** What `kubernetes.release` gives. */
export interface ReleaseOutput<Exports extends ExportSpecs = ExportSpecs> {
  name: string;
  namespace: string;
  revision: number;
  exports: ExportValues<Exports>;
  /** The chart's rendered `NOTES.txt`, with secrets masked. */
  notes?: string;
  /** The value of its ownership label. */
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
  <const Exports extends ExportSpecs = { [Key in never]: never }>(
    id: string,
    input: ReleaseInput<Exports>,
    options?: ResourceOptions,
  ) => Promise<ReleaseOutput<Exports>>
>;

/** What state holds of a release's input. */
export type StoredRelease = Omit<ReleaseInput, "transform">;
type PriorRelease = Prior<StoredRelease, ReleaseOutput>;

/** Which release a resource stands for. It is also the checkpoint of a creation, saved once the release was found absent. */
type Location = Pick<ReleaseOutput, "name" | "namespace" | "owner" | "cluster">;

export function releaseResource(plugin: PluginContext): Omit<ReleaseResource, "takesOver"> {
  const { transforms } = plugin;

  /** Throws `RELEASE_NOT_OWNER` unless the resource may deploy the release. */
  async function openForWrite(input: StoredRelease, context: ResourceContext, prior?: PriorRelease) {
    const location = await locate(plugin, input, context, prior);
    const opened = await open(plugin, location, context, input);
    const isReinstalled = opened.status?.history.every(({ description }) => description === MADE_BY_HELM);
    const isNew = !prior || prior.output.owner === UNCLAIMED || isReinstalled === true;
    const isForeign = opened.otherOwner !== undefined || (opened.unowned && isNew);
    if (isForeign && !input.takeOwnership && !context.adopt) throw notOwner(location, opened.otherOwner);
    return { ...opened, call: { ...opened.call, skipHelmHooks: input.skipHelmHooks }, location };
  }

  async function deploy(
    input: StoredRelease,
    context: ResourceContext,
    prior?: PriorRelease,
  ): Promise<ReleaseOutput> {
    const { location, deployer, call, status } = await openForWrite(input, context, prior);
    const installs = !prior && !status;
    if (installs) await context.saveCheckpoint?.(location);

    let wrote = false;
    function onEvent(event: DeployerEvent): void {
      wrote ||= isWrite(event);
      // The stack reports the same error, so a log would show the whole diagnosis twice.
      context.emit(event.type === "release.failed" ? { ...event, level: "debug" } : event);
    }
    const { revision, exports, notes } = await deployer
      .reconcile(specOf(plugin, input, location, context), { ...call, onEvent })
      .then(unlessSkipped)
      .catch(async (error: unknown) => {
        // If cleaning up fails, the checkpoint stays, and the creation counts as unfinished.
        if (installs && !wrote && isRefusal(error, context))
          await forgetInstall(location, context).catch(() => undefined);
        throw error;
      });
    return { ...location, revision, exports, ...(notes && { notes }), drift: [] };
  }

  /** Removes the records of a first install that was refused before it wrote any object. It runs no hook. */
  async function forgetInstall(location: Location, context: ResourceContext): Promise<void> {
    const { ref, status, otherOwner, unowned } = await open(plugin, location, context);
    if (status && otherOwner === undefined && !unowned) {
      const [cluster, signal] = [await plugin.connect(), context.signal];
      await helmStorage(cluster, ref).clear({ signal });
      const deployer = createDeployer({ ...plugin.settings, cluster, hooks: [], onEvent: undefined });
      await deployer.delete(ref, { uninstall: false, signal });
    }
    await context.saveCheckpoint?.(undefined);
  }

  async function uninstall(
    { skipHelmHooks }: StoredRelease,
    location: Location,
    context: ResourceContext,
  ): Promise<void> {
    await checkCluster(plugin, location.cluster, context.id, context.signal);
    const { deployer, ref, call, status, otherOwner, unowned } = await open(plugin, location, context);
    if (otherOwner === undefined && !unowned) {
      await handOverShared(plugin, context, releaseOwner(ref, false).id, status?.objects ?? []);
      unlessSkipped(await deployer.delete(ref, { ...call, skipHelmHooks }));
      return;
    }
    const subject = subjectOf(ref);
    const message = `The ${subject} was not deleted, since ${whyNotOurs(otherOwner)}. To remove it, call a deployer's delete() or helm uninstall.`;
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
      const { cluster, namespace, name } = output ?? (await locate(plugin, input, context));
      return identityUrl(plugin, cluster, `release/${namespace}/${name}`);
    },

    async find(input, context) {
      const location = await locate(plugin, input, context);
      const { status } = await open(plugin, location, context);
      return status && { ...location, owner: UNCLAIMED, revision: status.revision, exports: {}, drift: [] };
    },

    create: (input, context) => deploy(input, context),
    update: (input, prior, context) => deploy(input, context, prior),

    async diff(input, prior, context) {
      const location = await locate(plugin, input, context, prior);
      const paths = changedPaths(prior.input, input);
      if ((await checkCluster(plugin, prior.output.cluster, context.id, context.signal)) === "successor")
        paths.push("cluster");
      if (location.name !== prior.output.name || location.namespace !== prior.output.namespace)
        return { action: "replace", paths };

      if (whyUnreadable(input, context)) return { action: "update", paths: [...paths, NOT_COMPARED] };
      const { deployer, call, status } = await openForWrite(input, context, prior);
      try {
        const { changed, changes, revision } = await deployer.diff(
          specOf(plugin, input, location, context),
          call,
        );
        paths.push(...pathsOf(changes));
        for (const change of changes.filter(({ fields }) => fields.length > 0))
          context.emit(diffEvent(change));
        const upToDate = !changed && status?.phase === "Succeeded" && revision === prior.output.revision;
        if (!upToDate && paths.length === 0) paths.push("revision");
        if (paths.length === 0 && forecastOf(context)?.doubts.size) paths.push(MAY_CHANGE);
      } catch (error) {
        if (whyPremature(context, input, error) === undefined) throw error;
        paths.push(NOT_COMPARED);
      }
      return { action: paths.length > 0 ? "update" : "same", paths };
    },

    async read({ input, output }, context) {
      await checkCluster(plugin, output.cluster, context.id, context.signal);
      const { deployer, ref, call, status, otherOwner } = await open(plugin, output, context);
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
      await uninstall(input, output, context);
    },

    async discard(input, context) {
      // A creation that saved no checkpoint made no release.
      const location = checkpointOf(context);
      if (location) await uninstall(input, location, context);
    },

    dryRun: (input, prior, context) =>
      tryDryRun(context, input, async () => {
        const { location, deployer, call, status } = await openForWrite(input, context, prior);
        const forecast = forecastOf(context);
        const spec = specOf(plugin, input, location, context);
        const noteUntried = () => forecast?.noteUntried(releaseOwner(location, false).id, takesOverAny(spec));
        const unreadable = whyUnreadable(input, context);
        if (unreadable) {
          noteUntried();
          return { unchecked: [unreadable] };
        }
        const { changes, hooks, lostValues, digest } = await deployer
          .diff(spec, call)
          .catch((error: unknown) => {
            noteUntried();
            throw error;
          });
        // What a hook deletes has a reason, and may be back by the end of the run.
        forecast?.noteDeleted(
          changes.filter(({ action, reason }) => action === "deleted" && reason === undefined),
        );
        if (!status && input.createNamespace !== false)
          await forecast?.noteNamespace(await plugin.connect(), location.namespace, context.signal);
        const { steps, warnings, unchecked, overwrites } = dryRunOf(changes);
        const adopts = prior?.output.owner === UNCLAIMED;
        const lost =
          adopts && lostValues
            ? [`The release loses these values, which the input lacks: ${lostValues.join(", ")}`]
            : [];
        return {
          steps: [...steps, ...hookSteps(hooks)],
          warnings: [...lost, ...warnings],
          unchecked,
          overwrites,
          digest,
        };
      }),

    async dryRunDelete({ skipHelmHooks }, context, output) {
      const location = output ?? checkpointOf(context);
      if (!location) return {};
      await checkCluster(plugin, location.cluster, context.id, context.signal);
      const { config, ref, call, otherOwner, unowned } = await open(plugin, location, context);
      if (otherOwner !== undefined || unowned)
        return { warnings: [`The ${subjectOf(ref)} is not deleted: ${whyNotOurs(otherOwner)}`] };
      const { changes, hooks } = await diffDeletion(config, ref, { ...call, skipHelmHooks });
      const { steps, ...notes } = await dryRunOfDeletion(plugin, context, changes);
      forecastOf(context)?.noteRemoved([releaseOwner(ref, false).id]);
      return { steps: [...steps, ...hookSteps(hooks)], ...notes };
    },

    async plan(input, context) {
      const output = context.priorOutput as ReleaseOutput | undefined;
      const { name, namespace, owner } = await locate(plugin, input, context, output && { input, output });
      const notes = !output && input.chart !== undefined && { notes: knownAfterApply() };
      return { name, namespace, owner, ...notes, ...plannedExports(input.exports, context) };
    },
  };
}

/** The release that an input names. */
export async function locate(
  plugin: PluginContext,
  input: StoredRelease,
  context: ResourceContext,
  prior?: PriorRelease,
): Promise<Location> {
  // A default is applied once, and outlasts a change of the id or of the kubeconfig's context.
  const kept = (key: "name" | "namespace") =>
    prior?.input[key] === undefined ? prior?.output[key] : undefined;
  const name = input.name ?? kept("name") ?? context.id.replaceAll("/", "-");
  if (refValidators.name(name, "name").length > 0) {
    const message = "is required, since the resource's id is not a DNS name of at most 53 characters";
    throw invalidInput("a release", [{ path: "name", message }]);
  }
  return {
    name,
    namespace: input.namespace ?? kept("namespace") ?? (await plugin.connect()).namespace,
    owner: (prior?.output ?? checkpointOf(context))?.owner || addressOf(plugin, "release", context),
    cluster: await identifyCluster(plugin, context.signal),
  };
}

/** A deployer for a release, and the release's status and owner. Give the `input` if the deployer is to apply objects. */
export async function open(
  plugin: PluginContext,
  { name, namespace, owner }: Location,
  context: ResourceContext,
  input?: StoredRelease,
) {
  const ref = { name, namespace };
  const config = {
    ...createConfig(await deployerOptions(plugin, context)),
    addSecrets: context.addSecrets,
    stack: {
      whyNeeded: dependentsLookup(plugin, context, ref),
      deletes: leavingLookup(plugin, context),
      checkRecreation: input && guardRelease(input, context),
      earlier: forecastOf(context),
    },
  };
  const deployer = deployerWith(config);
  const call = { signal: context.signal, onEvent: context.emit };
  const status = await deployer.status(ref, { signal: context.signal });
  const labelled = status?.labels[RESOURCE_KEY];
  return {
    deployer,
    config,
    ref,
    call,
    status,
    /** The other resource that it belongs to, if any. */
    otherOwner: labelled === owner ? undefined : labelled,
    /** It was deployed by helm or by a plain deployer. */
    unowned: labelled === undefined && Boolean(status?.revision),
  };
}

const whyNotOurs = (otherOwner: string | undefined) =>
  otherOwner ? `it now belongs to ${otherOwner}` : "it was last deployed outside of this stack";

const transformKey = ({ namespace = "", name = "" }: StoredRelease) => `${namespace}/${name}`;

/** The spec that the deployer gets for an input. */
export function specOf(
  { transforms }: PluginContext,
  { skipHelmHooks, ...input }: StoredRelease,
  { name, namespace, owner }: Location,
  { adopt }: ResourceContext,
): ReleaseSpec {
  const transform = transforms.get(transformKey(input));
  return {
    ...input,
    name,
    namespace,
    labels: { ...input.labels, [RESOURCE_KEY]: owner },
    transform,
    ...(adopt && { takeOwnership: true }),
  };
}

const takesOverAny = (spec: ReleaseSpec) =>
  [spec, ...(spec.overrides ?? [])].some(({ takeOwnership }) => takeOwnership);

const isWrite = (event: DeployerEvent) =>
  event.type === "release.helmHook" ||
  (event.type === "release.object" && !["skipped", "unchanged"].includes(event.change.action));

const NOT_COMPARED = "objects: not compared yet, so any may be pruned";
const MAY_CHANGE = "objects: may change with what the chart reads from the cluster";

/** Why a preview must not read the chart, values or manifests yet, if so. */
function whyUnreadable(
  { chart, values, manifests }: StoredRelease,
  { willWrite }: ResourceContext,
): string | undefined {
  const locations = [chart, values, manifests]
    .flat()
    .map((source: unknown) =>
      isPlainObject(source) && !("kind" in source) ? (source.folder ?? source) : source,
    )
    .filter((source): source is string => typeof source === "string" && !isInline(source));
  if (holdsPlaceholder([chart, locations])) return "the location of its chart or files is not known yet";
  const pending = locations.find((location) => willWrite?.(location));
  return pending && `an earlier change writes ${pending}`;
}

const checkpointOf = ({ checkpoint }: ResourceContext) => checkpoint as Location | undefined;

export const subjectOf = ({ name, namespace }: { name: string; namespace: string }) =>
  `release ${namespace}/${name}`;

/** State must not say that something was done when a hook stopped it. */
export function unlessSkipped<Result extends RunResult>(result: Result): Result {
  if (result.outcome !== "skipped") return result;
  const subject = subjectOf(result);
  const message = `A hook stopped the run of ${subject}, so nothing was changed. Run again when the hook allows it.`;
  throw new LongshoreError("RELEASE_SKIPPED", message, { subject, retryable: true });
}

export function notOwner(location: Location, owner: string | undefined): LongshoreError {
  const subject = subjectOf(location);
  const whose = owner === undefined ? "was not made by a stack" : `belongs to ${owner}`;
  const message = `The ${subject} exists and ${whose}. Give another name, or take it over with the resource option { adopt: true } or with takeOwnership. If you only changed the resource's id, give the old one as formerId.`;
  return new LongshoreError("RELEASE_NOT_OWNER", message, { subject, details: { owner } });
}

/** Throws `INVALID_INPUT` with every issue. Credentials and the data of Secrets come back wrapped, so that no preview shows them. */
async function checkInput({ settings }: PluginContext, input: ReleaseInput): Promise<ReleaseInput> {
  const issues = await specIssues(input as ReleaseSpec, Object.keys(settings.targets ?? {}), ["source"], {
    skipHelmHooks: is.boolean,
  });
  if (isPlainObject(input)) {
    if (input.chart !== undefined && !issues.some(({ path }) => path.startsWith("chart")))
      issues.push(...chartSourceIssues(input.chart));
    if (input.transform && input.name === undefined)
      issues.push({ path: "name", message: "is required with a transform" });
    for (const path of ["schedule", "updateOnChangeOnly"]) {
      if (path in input)
        issues.push({
          path,
          message: "is not supported in a stack, where the release runs whenever the stack does",
        });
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

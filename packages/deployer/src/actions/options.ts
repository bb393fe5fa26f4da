import { hostname } from "node:os";
import { type Duration, invalidInput, is, type LongshoreError } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import type { Cluster } from "@longshore/kube";
import type { Rule } from "@longshore/readiness";
import { ruleValidator } from "@longshore/readiness/internal";
import { type Clock, systemClock } from "@longshore/waiter";
import type { ChartOptions } from "../charts/index.js";
import type { DeployerHooks } from "../extensions/hooks.js";
import { continuousReconcile } from "../extensions/schedule.js";
import type { StackRules } from "../objects/context.js";
import { deletionValidators, specIssues, specValidators } from "../spec/validate.js";
import type { DeployerEvent } from "../spec/events.js";
import type { DeletionOptions, ReleaseRef, ReleaseSpec } from "../spec/spec.js";

/** What all runs of a deployer share. */
export interface DeployerOptions extends ChartOptions {
  cluster: Cluster;
  /** Other clusters by name, for the `target` of a readiness check, an export or a deletion group. */
  targets?: Readonly<Record<string, Cluster>>;
  /** The hooks of one point run in this order. */
  hooks?: DeployerHooks | readonly DeployerHooks[];
  /** Readiness rules, tried before the built-in ones. */
  rules?: readonly Rule[];
  /** Skip every release that lacks these `labels`. */
  selector?: Record<string, string>;
  /** How many requests a run has in flight. Default: 32. */
  concurrency?: number;
  /** For releases that set none. Default: 10 minutes. */
  timeout?: Duration;
  /** The Lease's holder, which a run that is refused shows. Default: the user, the host and the process id. */
  holder?: string;
  /** How long a release stays locked after its run died on another machine. Default: 30 s. */
  leaseDuration?: Duration;
  onEvent?: (event: DeployerEvent) => void;
  clock?: Clock;
}

/** What every call takes. */
export interface CallOptions {
  signal?: AbortSignal;
  /** Overrides the release's and the deployer's. */
  timeout?: Duration;
  /** Receives this call's events, in addition to the deployer's listener. */
  onEvent?: (event: DeployerEvent) => void;
}

/** What every call that changes a release takes. */
export interface RunOptions extends CallOptions {
  /** Abort a run that holds the release, instead of failing with `RELEASE_LOCKED`. */
  preempt?: boolean;
  /** Do not run the chart's own hooks, as with Helm's `--no-hooks`. */
  skipHelmHooks?: boolean;
}

/** What `diff` takes. */
export type DiffOptions = CallOptions & Pick<RunOptions, "skipHelmHooks">;

/** What `reconcile` takes. */
export interface ReconcileOptions extends RunOptions {
  /** Make a new revision even if nothing changed, and run even if the schedule says that no run is due. */
  force?: boolean;
}

/** What `rollback` takes. */
export interface RollbackOptions extends RunOptions {
  /** Default: the last one before the latest that was ever deployed. A rollback that did not finish is resumed. */
  revision?: number;
}

/** What `delete` takes. The deletion options default to those of the last run. */
export interface DeleteOptions extends RunOptions, DeletionOptions {
  /** False: forget the release, and leave its objects and Helm's record as they are. */
  uninstall?: boolean;
}

/** A deployer's options with their defaults, and its runs. */
export interface DeployerConfig extends DeployerOptions {
  readonly targets: Readonly<Record<string, Cluster>>;
  readonly hooks: readonly DeployerHooks[];
  readonly rules: readonly Rule[];
  readonly concurrency: number;
  readonly timeout: Duration;
  readonly holder: string;
  readonly clock: Clock;
  readonly stack?: StackRules;
  /** Tells the stack that the deployer runs in of the secrets that a chart has generated or derived. */
  readonly addSecrets?: (tree: unknown) => void;
  /** This deployer's runs that may change a release, oldest first. */
  readonly running: Set<{ subject: string; stop: (reason: LongshoreError) => void; ended: Promise<void> }>;
}

const hookValidators: is.Validators<DeployerHooks> = {
  start: is.func,
  duringResponsibilityCheck: is.func,
  afterResponsibilityCheck: is.func,
  shouldReconcile: is.func,
  beforeAnyReconcile: is.func,
  beforeDelete: is.func,
  beforeAbort: is.func,
  beforeForceReconcile: is.func,
  beforeReconcile: is.func,
  afterRender: is.func,
  beforeApply: is.func,
  afterReadiness: is.func,
  end: is.func,
  onFailure: is.func,
};

const cluster = is.rule(
  (value) => isRecord(value) && typeof value.apply === "function",
  "the result of `await connectCluster()`",
);

export const deployerValidators: is.Validators<DeployerOptions> = {
  cluster,
  targets: is.recordOf(cluster),
  hooks: is.oneOrMany(is.object(hookValidators)),
  rules: is.arrayOf(ruleValidator),
  selector: is.labels,
  concurrency: is.positiveInteger,
  timeout: is.duration,
  holder: is.nonEmptyString,
  leaseDuration: is.duration,
  onEvent: is.func,
  clock: is.clock,
  renderer: is.anyObject,
  registry: is.anyObject,
  registryCredentials: is.anything,
  chartProviders: is.arrayOf(is.anyObject),
};

export function createConfig(options: DeployerOptions): DeployerConfig {
  is.throwIfInvalid("createDeployer", is.object(deployerValidators, "cluster")(options, ""));
  const user = process.env.USER ?? process.env.USERNAME;
  return {
    ...options,
    targets: options.targets ?? {},
    hooks: [continuousReconcile, ...[options.hooks ?? []].flat()],
    rules: options.rules ?? [],
    concurrency: options.concurrency ?? 32,
    timeout: options.timeout ?? "10m",
    holder: options.holder ?? `${user ? `${user}@` : ""}${hostname()} (process ${process.pid})`,
    clock: options.clock ?? systemClock,
    running: new Set(),
  };
}

/** The cluster that a `target` names, or the deployer's own. A stored name may be one that this deployer lacks. */
export function targetCluster(
  config: Pick<DeployerConfig, "cluster" | "targets">,
  target: string | undefined,
): Cluster {
  const found = target === undefined ? config.cluster : config.targets[target];
  if (found) return found;
  throw invalidInput("createDeployer", [
    { path: "targets", message: `the release needs one named "${target ?? ""}"` },
  ]);
}

const call: is.Validators<CallOptions> = { signal: is.signal, timeout: is.duration, onEvent: is.func };
const run: is.Validators<RunOptions> = { ...call, preempt: is.boolean, skipHelmHooks: is.boolean };

const optionValidators = {
  reconcile: { ...run, force: is.boolean } satisfies is.Validators<ReconcileOptions>,
  rollback: { ...run, revision: is.positiveInteger } satisfies is.Validators<RollbackOptions>,
  delete: { ...run, ...deletionValidators, uninstall: is.boolean } satisfies is.Validators<DeleteOptions>,
  diff: { ...call, skipHelmHooks: is.boolean } satisfies is.Validators<DiffOptions>,
  render: call,
  test: call,
  abort: call,
  status: { signal: is.signal },
  nextReconcile: { signal: is.signal },
};

type Action = keyof typeof optionValidators;

/** Throws `INVALID_INPUT` with every validation error of a call that takes a spec. */
export async function checkSpec(
  config: DeployerConfig,
  action: Action,
  spec: ReleaseSpec,
  options: unknown,
): Promise<void> {
  const issues = await specIssues(
    spec,
    Object.keys(config.targets),
    action === "reconcile" ? ["name", "source"] : ["name"],
  );
  is.throwIfInvalid(action, [...issues, ...is.object(optionValidators[action])(options, "options")]);
}

/** The same for a call that only names a release, for which a whole spec is accepted too. */
export function checkRef(action: Action, release: ReleaseRef, options: unknown): void {
  is.throwIfInvalid(action, [
    ...is.object(specValidators, "name")(release, ""),
    ...is.object(optionValidators[action])(options, "options"),
  ]);
}

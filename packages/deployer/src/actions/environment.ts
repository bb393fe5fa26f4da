import { hostname } from "node:os";
import { type Duration, invalidInput, is } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import type { Cluster } from "@longshore/kube";
import type { Rule } from "@longshore/readiness";
import { ruleValidator } from "@longshore/readiness/internal";
import { type Clock, systemClock } from "@longshore/waiter";
import { continuousReconcile } from "../extensions/schedule.js";
import type { DeployerHooks } from "../extensions/hooks.js";
import type { DeployerOptions } from "./options.js";
import type { Run } from "./run.js";

/** A deployer's options with their defaults, and its runs. */
export interface Environment extends DeployerOptions {
  readonly targets: Readonly<Record<string, Cluster>>;
  readonly hooks: readonly DeployerHooks[];
  readonly rules: readonly Rule[];
  readonly concurrency: number;
  readonly timeout: Duration;
  readonly holder: string;
  readonly clock: Clock;
  /** The runs that may change a release, oldest first, each with its end. */
  readonly running: Map<Run, Promise<void>>;
}

const hookShapes: is.Validators<DeployerHooks> = {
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
  "what `await connectCluster()` gives",
);

export const deployerShapes: is.Validators<DeployerOptions> = {
  cluster,
  targets: is.recordOf(cluster),
  hooks: is.oneOrMany(is.object(hookShapes)),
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

export function createEnvironment(options: DeployerOptions): Environment {
  is.throwIfInvalid("createDeployer", is.object(deployerShapes, "cluster")(options, ""));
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
    running: new Map(),
  };
}

/** The cluster that a `target` names, or the deployer's own. A stored name may be one that this deployer lacks. */
export function clusterOf(
  env: Pick<Environment, "cluster" | "targets">,
  target: string | undefined,
): Cluster {
  const found = target === undefined ? env.cluster : env.targets[target];
  if (found) return found;
  throw invalidInput("createDeployer", [
    { path: "targets", message: `the release needs one named "${target ?? ""}"` },
  ]);
}

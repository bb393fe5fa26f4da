import type { Duration } from "@longshore/core";
import type { Cluster } from "@longshore/kube";
import type { Rule } from "@longshore/readiness";
import type { Clock } from "@longshore/waiter";
import type { ChartOptions } from "../charts/index.js";
import type { DeployerEvent } from "../spec/events.js";
import type { DeployerHooks } from "../extensions/hooks.js";
import type { DeletionOptions } from "../spec/spec.js";

/** What all runs of a deployer share. */
export interface DeployerOptions extends ChartOptions {
  cluster: Cluster;
  /** Other clusters by name, for the `target` of a readiness check, an export or a deletion group. */
  targets?: Readonly<Record<string, Cluster>>;
  /** The hooks of one point run in this order. */
  hooks?: DeployerHooks | readonly DeployerHooks[];
  /** Readiness rules, tried before the built-in ones. */
  rules?: readonly Rule[];
  /** Leave alone every release that lacks these `labels`. */
  selector?: Record<string, string>;
  /** How many requests a run has in flight. Default: 32. */
  concurrency?: number;
  /** For releases that set none. Default: 10 minutes. */
  timeout?: Duration;
  /** Who others are told is running. Default: the user, the host and the process id. */
  holder?: string;
  /** How long a release stays locked after its run died on another machine. Default: 30 s. */
  leaseDuration?: Duration;
  onEvent?: (event: DeployerEvent) => void;
  clock?: Clock;
}

/** What every call takes. */
export interface CallOptions {
  signal?: AbortSignal;
  /** Wins over the release's and the deployer's. */
  timeout?: Duration;
  /** Hears of this call, as the deployer's listener also does. */
  onEvent?: (event: DeployerEvent) => void;
}

/** What every call that changes a release takes. */
export interface RunOptions extends CallOptions {
  /** Abort a run that holds the release, in place of being refused. */
  preempt?: boolean;
  /** Do not run the chart's own hooks, as with Helm's `--no-hooks`. */
  skipHelmHooks?: boolean;
}

/** What `reconcile` takes. */
export interface ReconcileOptions extends RunOptions {
  /** Run although nothing is due, and make a new revision although nothing changed. */
  force?: boolean;
}

/** What `rollback` takes. */
export interface RollbackOptions extends RunOptions {
  /** Default: the last one before the latest that was ever deployed. A rollback that did not finish goes on. */
  revision?: number;
}

/** What `delete` takes. The deletion options default to those of the last run. */
export interface DeleteOptions extends RunOptions, DeletionOptions {
  /** False: forget the release, and leave its objects and Helm's record as they are. */
  uninstall?: boolean;
}

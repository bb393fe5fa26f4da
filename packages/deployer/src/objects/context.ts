import type { LongshoreEvent } from "@longshore/core";
import type { Cluster } from "@longshore/kube";
import type { Rule } from "@longshore/readiness";
import type { Clock } from "@longshore/waiter";

/** What every operation on objects needs. */
export interface ObjectContext {
  readonly cluster: Cluster;
  readonly signal: AbortSignal;
  readonly clock: Clock;
  readonly concurrency: number;
  readonly rules: readonly Rule[];
  readonly emit: (event: LongshoreEvent) => void;
}

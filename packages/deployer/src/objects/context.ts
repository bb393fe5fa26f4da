import type { LongshoreEvent } from "@longshore/core";
import type { Cluster, KindRef, LiveObject, Manifest, ObjectRef } from "@longshore/kube";
import type { Rule } from "@longshore/readiness";
import type { Clock } from "@longshore/waiter";
import type { Decision } from "./decide.js";
import type { Owner } from "./target.js";

/** What every operation on objects needs. */
export interface ObjectContext {
  readonly cluster: Cluster;
  readonly signal: AbortSignal;
  readonly clock: Clock;
  readonly concurrency: number;
  readonly rules: readonly Rule[];
  readonly emit: (event: LongshoreEvent) => void;
  /** Set when the operation is for a resource of a stack. */
  readonly stack?: StackRules | undefined;
}

/** What a stack adds to the operations of one of its resources. */
export interface StackRules {
  /** Why a Namespace or a CRD must not be deleted, if another resource of the stack would go with it. */
  readonly whyNeeded: (live: LiveObject, signal: AbortSignal) => Promise<string | undefined>;
  /** Whether the run deletes an object, or the record that it stores, with another resource. */
  readonly deletes: (live: LiveObject, signal: AbortSignal) => Promise<boolean>;
  /** Throws if the resource's options forbid recreating this object, whose immutable `fields` would change. */
  readonly checkRecreation?: ((ref: ObjectRef, fields: readonly string[]) => void) | undefined;
  /** Set in a preview, where the context's `cluster` reads as if the earlier changes had been made. */
  readonly earlier?: EarlierChanges | undefined;
}

/** The changes that come earlier in a preview. The API server knows nothing of them when it judges a dry run. */
export interface EarlierChanges {
  /** Whether one of them writes or deletes an object. */
  affects(ref: ObjectRef): boolean;
  /** Whether one of them writes the CRD of a kind. */
  defines(kind: KindRef): boolean;
  /** The cluster for a chart's `lookup` and `.Capabilities`, which notes what the chart reads. */
  forCharts(cluster: Cluster): Cluster;
  /** Notes what a dry run would make of an object, or with undefined that it would not change. */
  noteDryRun(decision: Decision, owner: Owner, result: Manifest | undefined): void;
}

import type { LongshoreEvent } from "@longshore/core";
import type { Cluster, LiveObject, ObjectRef } from "@longshore/kube";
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
  /** Set when the operation is for a resource of a stack. */
  readonly stack?: StackRules | undefined;
}

/** What a stack adds to the operations of one of its resources. */
export interface StackRules {
  /** Why a Namespace or a CRD must not be deleted, if another resource of the stack would go with it. */
  readonly whyNeeded: (live: LiveObject, signal: AbortSignal) => Promise<string | undefined>;
  /** Throws if the resource's options forbid recreating this object, whose immutable `fields` would change. */
  readonly checkRecreation?: ((ref: ObjectRef, fields: readonly string[]) => void) | undefined;
}

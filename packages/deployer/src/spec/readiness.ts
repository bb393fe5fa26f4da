import type { Duration } from "@longshore/core";
import type { ObjectRef, ObjectSelector } from "@longshore/kube";
import type { JsonCheck } from "@longshore/readiness";

/** What must hold for some objects, which need not be the release's own. */
export interface ObjectCheck {
  /** Default namespace: the release's. */
  objects?: readonly ObjectRef[];
  /** Its matches are added to `objects`. Default namespace: all. At least `minCount` must match; default: 1. */
  selector?: ObjectSelector & { minCount?: number };
  /** Default: `ready`. */
  until?: JsonCheck;
}

/** A custom readiness check. */
export interface ReadinessCheck extends ObjectCheck {
  /** Names it in checkpoints and errors. */
  name: string;
  disabled?: boolean;
  /** Look in this one of the deployer's `targets`. */
  target?: string;
}

/** When a release is ready. */
export interface ReadinessSpec {
  /** False: only `checks` count, and not the rule for each object's kind. */
  default?: boolean;
  /** Run in order, after the default readiness. */
  checks?: readonly ReadinessCheck[];
  /** How long an object may be stuck before the run fails. Default: 60 s. */
  gracePeriod?: Duration;
  /** How long a new container with no readiness probe must stay up. Default: 5 s; 0 turns it off. */
  stableFor?: Duration;
}

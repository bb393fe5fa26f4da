import type { ResourceName } from "../address.js";
import type { Assumptions } from "../plan/assumptions.js";
import type { PlanHook } from "../plan/saved-plan.js";
import type { Instance } from "../state/records.js";
import type { Order } from "./order.js";

/** What one pass over a program has found so far. */
export interface Pass {
  readonly order: Order;
  readonly assumptions: Assumptions;
  /** Records a plan, or holds the run to one. */
  readonly planHook: PlanHook | undefined;
  /** The addresses that the program has declared. */
  readonly declared: Set<string>;
  /** For each address that is some resource's former one: that resource's. */
  readonly successors: Map<string, string>;
  /** The declarations that are not targets, and that state does not hold. */
  readonly skipped: { name: ResourceName; input: unknown }[];
  /** Those of them that a deletion may concern, once they are checked. */
  readonly untargeted: { name: ResourceName; input: unknown }[];
  /** The old halves of this run's replacements, whose deletions those changes stand for. */
  readonly replaced: Set<Instance>;
  /** What a preview could not compare, for resources that it counts as unchanged. */
  readonly unchecked: { address: string; message: string }[];
  /** Gets each checked input of a target in the place of any change, for a command that works on what is declared. */
  readonly onInput?: ((address: string, input: unknown) => void) | undefined;
  unchanged: number;
}

import { is, parseDuration, type ResourceOptions } from "@longshore/core";
import { runCheck, sameValue, snapshot } from "@longshore/core/internal";
import type { ResourceName } from "../address.js";
import type { AnyResource } from "../plugins.js";
import type { Declaration } from "../scope.js";
import { resourceShape } from "../stack-options.js";
import { dropInstance, type Instance, instancesOf } from "../state/records.js";
import { apply } from "./apply.js";
import { call } from "./call.js";
import { decide } from "./decide.js";
import type { Order } from "./order.js";
import { keepStored } from "./paths.js";
import { perform } from "./perform.js";
import { recordFor } from "./rename.js";
import type { Run, Target } from "./run.js";
import { plannedOutput } from "./unknown.js";

/** What the declarations of one run of a program share. */
export interface Pass {
  readonly order: Order;
  readonly declared: Set<string>;
  /** For each address that is some resource's former one: that resource's. */
  readonly successors: Map<string, string>;
  unchanged: number;
  partial: boolean;
}

/** Where a declaration stands among the others. */
export interface Turn {
  /** See {@link Order}. */
  readonly mark: number;
  /** Runs work within the concurrency limit. */
  readonly slot: <T>(work: () => Promise<T>) => Promise<T>;
}

export interface Outcome {
  output: unknown;
  instance: Instance | undefined;
  changed: boolean;
}

/** The checked input of a declaration, or a promise of it. */
export function check(
  run: Run,
  resource: AnyResource,
  { address }: ResourceName,
  { input, options }: Declaration,
): unknown {
  if (options !== undefined) is.assert(`the options of ${address}`, options, resourceShape);
  const checked = runCheck(resource, input, address);
  if (checked instanceof Promise) return checked;
  // Taken at once, since the program may go on to alter the object for its next declaration.
  const stored = run.ledger.records.get(address)?.current?.input;
  return sameValue(stored, checked) ? stored : snapshot(checked, address, "input");
}

/** Takes one declared resource from its checked input to its output: at once, if there is nothing to ask it. */
export function converge(
  run: Run,
  pass: Pass,
  { name, resource, input }: Omit<Target, "record">,
  declaration: Declaration,
  turn: Turn,
): Outcome | Promise<Outcome> {
  const { options } = declaration;
  const record = recordFor(run, pass, name, declaration);
  const { current } = record;
  if (options?.ignoreChanges) {
    // While a replacement is being created, the values to keep are those of the old thing.
    const made = instancesOf(record).find(({ pending }) => pending !== "create");
    if (made) input = keepStored(input, made.input, options.ignoreChanges);
  }
  const identical = current !== undefined && sameValue(current.input, input);
  const target = {
    name,
    resource,
    record,
    input: identical ? current.input : snapshot(input, name.address, "input"),
  };
  storeOptions(run, target, options);

  // Most resources in most runs: nothing to ask, so no slot to wait for.
  if (identical && !resource.diff && !current.pending && !current.drift) return keep(run, pass, target, turn);
  return turn.slot(() => change(run, pass, target, turn));
}

async function change(run: Run, pass: Pass, target: Target, turn: Turn): Promise<Outcome> {
  const { name, resource, record, input } = target;
  const decision = await decide(run, target);
  if (!decision) return keep(run, pass, target, turn);

  await perform(run, decision.change, input, () => {
    const rank = (decision.reuse ?? instancesOf(record)[0])?.rank ?? pass.order.above(turn.mark);
    pass.order.keepAbove(turn.mark, rank, true);
    return apply(run, target, decision, rank);
  });
  if (!run.preview) {
    const output = snapshot(record.current?.output, name.address, "output");
    return { output, instance: record.current, changed: true };
  }

  for (const instance of [...decision.clear, decision.reuse]) if (instance) dropInstance(record, instance);
  const planned = await call(run, target, decision.interrupted, (context) =>
    resource.plan?.(snapshot(input, name.address, "input"), context),
  );
  const output = plannedOutput(name.address, planned, () => (pass.partial = true));
  return { output, instance: undefined, changed: true };
}

function keep(run: Run, pass: Pass, { name: { address }, record, input }: Target, { mark }: Turn): Outcome {
  const instance = record.current as Instance;
  // `diff` may pass over an input that a later call needs, such as a new credential.
  if (instance.input !== input) {
    instance.input = input;
    run.ledger.touch(address);
  }
  pass.order.keepAbove(mark, instance.rank, false);
  pass.unchanged++;
  run.emit?.({
    type: "stack.unchanged",
    level: "debug",
    subject: address,
    message: `${address} is unchanged`,
  });
  return { output: snapshot(instance.output, address, "output"), instance, changed: false };
}

/** These options outlive the declaration, since they govern its deletion. */
function storeOptions(run: Run, { name, record }: Target, options: ResourceOptions = {}): void {
  const protect = options.protect || undefined;
  const retainOnDelete = options.retainOnDelete || undefined;
  const timeout = options.timeout === undefined ? undefined : parseDuration(options.timeout);
  if (record.protect === protect && record.retainOnDelete === retainOnDelete && record.timeout === timeout)
    return;
  Object.assign(record, { protect, retainOnDelete, timeout });
  run.ledger.touch(name.address);
}

// `up`, `preview`, `refresh` and `destroy`, each from top to bottom. They throw `STACK_FAILED` after a phase with failures.
import { is, LongshoreError } from "@longshore/core";
import { snapshot, throwIfAborted } from "@longshore/core/internal";
import { matcherOf, parseAddress } from "../address.js";
import type { RunOptions, UpOptions } from "../options.js";
import { createAssumptions, isUnknownOutput } from "../plan/assumptions.js";
import type { DestroyResult, PreviewResult, RefreshResult, UpResult } from "../results.js";
import { listSome, mustStop, type Run, stackFailed, warn } from "../run/run.js";
import { instancesOf } from "../state/records.js";
import { prune } from "./deletion.js";
import { createOrder } from "./order.js";
import type { Pass } from "./pass.js";
import { type AnyProgram, runProgram } from "./program.js";
import { refreshAll, startRefresh } from "./refresh.js";

type PassOptions = UpOptions & Partial<Pick<Pass, "planHook" | "onInput">>;

export async function up(run: Run, program: AnyProgram, options: PassOptions): Promise<UpResult<unknown>> {
  const { pass, returned } = await declareAll(run, program, options);
  const { changes } = run;
  const outputs = outputsOf(run, pass, returned);
  if (pass.assumptions.endedBranch()) {
    warn(
      run,
      run.stack,
      "The program needs the output of a resource that does not exist yet and is not a target. So nothing was deleted, and its outputs were not stored.",
    );
    return { outputs: undefined, changes, unchanged: pass.unchanged };
  }
  run.state.setOutputs(outputs);
  throwIfFailed(run, await prune(run, pass));
  return {
    outputs: options.concealOutputs ? run.secrets.conceal(outputs) : returned,
    changes,
    unchanged: pass.unchanged,
  };
}

export async function preview(
  run: Run,
  program: AnyProgram,
  options: PassOptions,
): Promise<PreviewResult<unknown>> {
  const { pass, returned } = await declareAll(run, program, options);
  const { assumptions, unchanged, unchecked } = pass;
  const unreached = assumptions.endedBranch() ? undeclared(run, pass) : [];
  if (!assumptions.endedBranch()) throwIfFailed(run, await prune(run, pass));
  const partial = assumptions.made() || !run.state.isReadable() || run.changes.some(({ assumed }) => assumed);
  // Reading what the program returned may itself come upon an assumed value, which takes nothing from the plan.
  const read = partial ? undefined : outputsOf(run, pass, returned);
  const outputs = assumptions.made() ? undefined : options.concealOutputs ? run.secrets.conceal(read) : read;
  return {
    outputs,
    changes: run.changes,
    unchanged,
    partial,
    unreached,
    ...(unchecked.length > 0 && { unchecked }),
    ...(run.warnings.length > 0 && { warnings: run.warnings }),
  };
}

export async function refresh(run: Run, { targets }: RunOptions): Promise<RefreshResult> {
  requirePlugins(run);
  requireMatches(run, targets, [...run.state.records.keys()]);
  const drift = await refreshAll(run);
  throwIfFailed(run, []);
  return { drift };
}

export async function destroy(run: Run, { targets }: RunOptions): Promise<DestroyResult> {
  requirePlugins(run);
  requireMatches(run, targets, [...run.state.records.keys()]);
  const pass = createPass(run, {});
  throwIfFailed(run, await prune(run, pass));
  if ([...run.state.records.values()].every((record) => instancesOf(record).length === 0))
    run.state.setOutputs(undefined);
  return { changes: run.changes };
}

/** Runs the program. It deletes nothing, and throws unless every declaration succeeded. */
export async function declareAll(
  run: Run,
  program: AnyProgram,
  options: PassOptions,
): Promise<{ pass: Pass; returned: unknown }> {
  requirePlugins(run);
  const pass = createPass(run, options);
  const reads = options.refresh ? startRefresh(run) : new Map<string, Promise<unknown>>();
  // With `keepGoing`, each resource waits only for its own read, so that a dead host holds up no other.
  if (!run.keepGoing) await Promise.all(reads.values());
  throwIfAborted(run.signal);
  const returned = mustStop(run) ? undefined : await runProgram(run, pass, program, reads);
  await Promise.all(reads.values());
  throwIfAborted(run.signal);
  if (run.failures.length > 0) throw stackFailed(run, undeclared(run, pass));
  requireMatches(run, options.targets, [...pass.declared, ...run.state.records.keys()]);
  return { pass, returned };
}

function createPass(run: Run, { planHook, onInput }: PassOptions): Pass {
  return {
    order: createOrder(run.state),
    assumptions: createAssumptions(),
    planHook,
    onInput,
    declared: new Set(),
    successors: new Map(),
    skipped: [],
    untargeted: [],
    replaced: new Set(),
    unchecked: [],
    unchanged: 0,
  };
}

const undeclared = (run: Run, { declared }: Pass) =>
  [...run.state.records.keys()].filter((address) => !declared.has(address) && run.isTarget(address));

function throwIfFailed(run: Run, left: readonly string[]): void {
  if (run.failures.length > 0) throw stackFailed(run, left);
}

/** What the program returned, as it would be stored. Undefined if it holds an output that is not known. */
function outputsOf(run: Run, { assumptions }: Pass, returned: unknown): unknown {
  const subject = `What the program of stack "${run.stack}" returned`;
  try {
    const outputs = snapshot(returned, subject, "outputs");
    run.secrets.add(outputs);
    return outputs;
  } catch (error) {
    if (assumptions.endedBranch() && isUnknownOutput(error)) return undefined;
    if (error instanceof RangeError) is.assert(subject, returned, is.data);
    throw error;
  }
}

/** A mistyped target must not pass for a run with nothing to do. */
function requireMatches(
  { stack }: Run,
  targets: readonly string[] | undefined,
  addresses: readonly string[],
): void {
  const unmatched = targets?.filter((target) => !addresses.some(matcherOf([target]))) ?? [];
  if (unmatched.length === 0) return;
  const known =
    addresses.length > 0 ? `It has ${listSome([...new Set(addresses)]).join(", ")}` : "It has none";
  const message = `No resource of stack "${stack}" matches the target ${unmatched.join(" or ")}. ${known}.`;
  throw new LongshoreError("STACK_UNKNOWN_RESOURCE", message, {
    subject: stack,
    details: { addresses: unmatched },
  });
}

/** Refuses, before anything is changed, state that holds a resource which no plugin of the stack could delete. */
function requirePlugins({ stack, state, plugins }: Run): void {
  const addresses: string[] = [];
  let known = ":";
  state.records.forEach((record, address) => {
    // Neighbours are mostly of one kind.
    if (address.startsWith(known) || record.retainOnDelete) return;
    const name = parseAddress(address);
    if (plugins.resource(name)) known = `${name.plugin}.${name.kind}:`;
    else addresses.push(address);
  });
  if (addresses.length === 0) return;

  const kinds = new Set(addresses.map((address) => `"${address.slice(0, address.indexOf(":"))}"`));
  throw new LongshoreError(
    "STACK_PLUGIN_MISSING",
    `The state of stack "${stack}" holds ${listSome(addresses).join(", ")}, but no plugin of the stack has ${[...kinds].join(" or ")}. Put the plugin back until its resources are deleted, or leave them in place with "longshore state forget" or stack.forget().`,
    { subject: stack, details: { addresses } },
  );
}

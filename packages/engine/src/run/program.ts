import { setImmediate as nextTurn } from "node:timers/promises";
import { abortable, invalidInput, LongshoreError } from "@longshore/core";
import { secretTexts, throwIfAborted } from "@longshore/core/internal";
import { nameOf, type ResourceName } from "../address.js";
import type { AnyResource } from "../plugins.js";
import { createScope, type Declaration, type ProgramContext } from "../scope.js";
import { check, converge, type Pass } from "./converge.js";
import { fail } from "./failures.js";
import { maskError } from "./masking.js";
import { createOrder } from "./order.js";
import type { Run } from "./run.js";
import { isUnknownOutput } from "./unknown.js";

export type AnyProgram = (scope: never, context: ProgramContext) => unknown;

/** Runs a program, and waits for all that it declared, awaited or not. Failures go to the run. */
export async function runProgram(run: Run, program: AnyProgram): Promise<Pass & { returned: unknown }> {
  const pass: Pass = {
    order: createOrder(run.ledger),
    declared: new Set(),
    successors: new Map(),
    unchanged: 0,
    partial: false,
  };
  let inFlight = 0;
  let declarations = 0;
  let onIdle: (() => void) | undefined;
  /** Set once the program has failed or the run is over. From then on, nothing new is started. */
  let halted: LongshoreError | undefined;
  let over = false;
  // An output that an earlier preview left in the program must fail this run, or the rest would count as dropped.
  const endsBranch = (error: unknown) => pass.partial && isUnknownOutput(error);

  const slotNow = <T>(work: () => Promise<T>) => run.limit(work, run.signal);
  const slotUnlessHalted = <T>(work: () => Promise<T>) =>
    slotNow(() => (halted ? Promise.reject(halted) : work()));

  async function track(name: ResourceName, declaration: Declaration): Promise<unknown> {
    const number = ++declarations;
    const first = inFlight === 0;
    const slot = inFlight++ < run.concurrency ? slotNow : slotUnlessHalted;
    try {
      if (halted) throw halted;
      throwIfAborted(run.signal);
      claim(pass, name, declaration.id);
      const turn = { mark: pass.order.mark(), slot };
      const resource = run.plugins.find(name) as AnyResource;
      // Always awaited, so that all which are declared together take their turn before any of them settles.
      const input = await check(run, resource, name, declaration);
      const outcome = converge(run, pass, { name, resource, input }, declaration, turn);
      const { output, instance, changed } = outcome instanceof Promise ? await outcome : outcome;
      if (instance) pass.order.settle(name.address, instance, changed || (first && number === declarations));
      return output;
    } catch (thrown) {
      if (thrown === halted || endsBranch(thrown)) throw thrown;
      const error = maskError(thrown, textsIn(declaration.input));
      if (!run.signal.aborted || error !== run.signal.reason) fail(run, name.address, error);
      throw error;
    } finally {
      if (--inFlight === 0) onIdle?.();
    }
  }

  function declare(declaration: Declaration): Promise<unknown> {
    const { plugin, kind, prefix, id } = declaration;
    const name = nameOf(plugin, kind, prefix + (typeof id === "string" ? id : ""));
    if (over && !halted && !pass.partial) {
      const error = ended(name.address);
      // If deletions are still under way, this stops them: the program had not dropped all that it seemed to.
      run.failures.push({ address: name.address, error });
      return Promise.reject(error);
    }
    const output = track(name, declaration);
    // The run reports the failure, so a declaration that nobody awaits must not crash the process with it.
    output.catch(ignore);
    return output;
  }

  let returned: unknown;
  try {
    const scope = createScope(run.plugins.all, declare) as never;
    const context = { stack: run.stack, preview: run.preview, signal: run.signal };
    returned = await abortable(Promise.resolve(program(scope, context)), run.signal);
  } catch (error) {
    if (!endsBranch(error)) {
      halted = ended("The resource");
      const known = run.signal.aborted || run.failures.some((failure) => failure.error === error);
      if (!known)
        run.failures.push({ error: maskError(error, secretTexts([...run.ledger.records.values()])) });
    }
  }

  // A branch that nobody awaits may declare more as soon as its last declaration has settled.
  for (let seen = -1; seen !== declarations; await nextTurn()) {
    seen = declarations;
    if (inFlight > 0) await new Promise<void>((resolve) => (onIdle = resolve));
  }
  over = true;
  if (pass.partial || run.signal.aborted) halted ??= ended("The resource");
  return { ...pass, returned };
}

const ignore = () => undefined;

function claim({ declared }: Pass, { address, plugin, kind }: ResourceName, id: unknown): void {
  if (typeof id !== "string" || id === "") {
    const message = "expected text that is not empty as the first argument";
    throw invalidInput(`${plugin}.${kind}`, [{ path: "id", message }]);
  }
  if (declared.has(address)) {
    const message = `${address} is declared twice. Give each its own id, or declare them in child scopes.`;
    throw new LongshoreError("STACK_DUPLICATE_ID", message, { subject: address });
  }
  declared.add(address);
}

function textsIn(input: unknown): string[] {
  try {
    return secretTexts(input);
  } catch {
    // An unchecked input may hold a cycle, which is then the very failure being reported.
    return [];
  }
}

function ended(subject: string): LongshoreError {
  const message = `${subject} was not started, because its run has ended. Await every branch of the program.`;
  return new LongshoreError("STACK_ENDED", message, { subject });
}

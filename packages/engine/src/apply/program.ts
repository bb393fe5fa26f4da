import { setImmediate as nextTurn } from "node:timers/promises";
import { abortable, is, LongshoreError, messageOf } from "@longshore/core";
import { throwIfAborted } from "@longshore/core/internal";
import { nameOf, type ResourceName } from "../address.js";
import type { AnyResource } from "../plugins.js";
import { fail, type Run, warn } from "../run/run.js";
import { createScope, type Declaration, type ProgramContext } from "../scope.js";
import { check, converge, type Outcome, type Position, skip } from "./declaration.js";
import type { Pass } from "./pass.js";
import { addressesOf } from "./rename.js";

export type AnyProgram = (scope: never, context: ProgramContext) => unknown;

/**
 * Runs a program, waits for all that it declared, awaited or not, and gives what it returned. Failures go to the run.
 * `reads` are those of a refresh, by address.
 */
export async function runProgram(
  run: Run,
  pass: Pass,
  program: AnyProgram,
  reads: ReadonlyMap<string, Promise<unknown>>,
): Promise<unknown> {
  const { assumptions } = pass;
  let inFlight = 0;
  let declarations = 0;
  let onIdle: (() => void) | undefined;
  /** Set once the program has failed or the run is over. From then on, nothing new is started. */
  let halted: LongshoreError | undefined;
  let over = false;
  /** What declarations have rejected with, and the run has recorded. */
  const recorded = new Set<unknown>();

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
      run.secrets.add(declaration.input);
      register(pass, name, declaration.id);
      const position: Position = { mark: pass.order.mark(), assumed: assumptions.made(), slot };
      const resource = run.plugins.resource(name) as AnyResource;
      const isTarget = run.isTarget(name.address);
      // Always awaited, so that all which are declared together take their position before any of them finishes.
      const checked = await (isTarget ? check(run, resource, name, declaration) : undefined);
      if (reads.size > 0)
        await Promise.all(addressesOf(name, declaration).flatMap((address) => reads.get(address) ?? []));
      if (isTarget) pass.onInput?.(name.address, checked);
      const outcome: Outcome | Promise<Outcome> =
        isTarget && !pass.onInput
          ? converge(run, pass, { name, resource, checked }, declaration, position)
          : skip(run, pass, name, declaration);
      const { output, instance, changed } = outcome instanceof Promise ? await outcome : outcome;
      if (instance) pass.order.finish(name.address, instance, changed || (first && number === declarations));
      return output;
    } catch (thrown) {
      if (thrown === halted || assumptions.endsBranch(thrown)) throw thrown;
      const error = run.secrets.redactor().error(thrown);
      recorded.add(error);
      if (!run.signal.aborted || error !== run.signal.reason) fail(run, name.address, error);
      throw error;
    } finally {
      if (--inFlight === 0) onIdle?.();
    }
  }

  function declare(declaration: Declaration): Promise<unknown> {
    const { plugin, kind, scope, id } = declaration;
    const name = nameOf(plugin, kind, scope.prefix + (typeof id === "string" ? id : ""));
    if (over && !halted) {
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

  function onProgramError(error: unknown): void {
    const known = run.signal.aborted || recorded.has(error);
    if (assumptions.endsBranch(error) || (known && run.keepGoing)) return;
    if (!known && assumptions.blamePlaceholder()) {
      return warn(
        run,
        run.stack,
        `The program threw, perhaps on a value that is known only after apply, so the preview ends there: ${messageOf(error)}`,
      );
    }
    halted = ended("The resource");
    if (!known) run.failures.push({ error });
  }

  let returned: unknown;
  try {
    const scope = createScope(run.plugins.all, declare) as never;
    const context = { stack: run.stack, preview: run.preview, signal: run.signal };
    returned = await abortable(Promise.resolve(program(scope, context)), run.signal);
  } catch (error) {
    onProgramError(error);
  }

  // A branch that nobody awaits may declare more as soon as its last declaration has finished.
  for (let seen = -1; seen !== declarations; await nextTurn()) {
    seen = declarations;
    if (inFlight > 0) await new Promise<void>((resolve) => (onIdle = resolve));
  }
  over = true;
  if (assumptions.endedBranch() || run.signal.aborted) halted ??= ended("The resource");
  return returned;
}

const ignore = () => undefined;

function register({ declared }: Pass, { address, plugin, kind }: ResourceName, id: unknown): void {
  is.throwIfInvalid(`${plugin}.${kind}`, is.nonEmptyString(id, "id"));
  if (declared.has(address)) {
    const message = `${address} is declared twice. Give each its own id, or declare them in child scopes.`;
    throw new LongshoreError("STACK_DUPLICATE_ID", message, { subject: address });
  }
  declared.add(address);
}

function ended(subject: string): LongshoreError {
  const message = `${subject} was not started, because its run has ended. Await every branch of the program.`;
  return new LongshoreError("STACK_ENDED", message, { subject });
}

import { resolve, sep } from "node:path";
import { isLongshoreError, type ResourceContext, type Sibling } from "@longshore/core";
import { abortError, onAbort, snapshot, throwIfAborted } from "@longshore/core/internal";
import { createDeadline } from "@longshore/waiter";
import { startTimer } from "@longshore/waiter/internal";
import { parseAddress } from "../address.js";
import { type Instance, instancesOf } from "../state/records.js";
import type { Declared, Run, Subject } from "./run.js";

// How long a call may go on after its signal has fired. One that ends in that time is recorded as usual.
const GRACE_AFTER_CANCEL = "10s";
const GRACE_AFTER_TIMEOUT = "2s";

interface CallOptions
  extends Partial<
    Pick<ResourceContext, "interrupted" | "priorOutput" | "saveCheckpoint" | "proposeCheckpoint">
  > {
  /** The stored instance that the call is about, if there is one. */
  instance?: Instance | undefined;
  /** Siblings that state does not hold. */
  untargeted?: readonly Sibling[];
}

/** Calls a method of a resource under its timeout, keeping the stack's secrets out of what it emits and throws. */
export async function call<T>(
  run: Run,
  subject: Subject | Declared,
  { instance, interrupted = instance?.pending !== undefined, untargeted = [], ...options }: CallOptions,
  method: (context: ResourceContext) => T | Promise<T>,
): Promise<T> {
  throwIfAborted(run.signal);
  const { name, record } = subject;
  const deadline =
    record.timeout === undefined
      ? undefined
      : createDeadline(record.timeout, { subject: name.address, signal: run.signal, clock: run.clock });
  const signal = deadline?.signal ?? run.signal;

  const context: ResourceContext = {
    ...options,
    stack: run.stack,
    id: instance?.id ?? name.id,
    signal,
    interrupted,
    preview: run.preview,
    runKey: keyFor(run, name.plugin),
    adopt: "adopt" in subject && subject.adopt,
    retained: record.protect === true || record.retainOnDelete === true,
    protect: record.protect === true,
    checkpoint: snapshot(instance?.checkpoint, name.address, "checkpoint"),
    extensions: run.plugins.extensions,
    siblings: () => [...siblingsOf(run, name.plugin, instance), ...untargeted],
    willWrite: (path) => willWrite(run, path),
    addSecrets: run.secrets.add,
    emit(emitted) {
      if (!run.emit) return;
      const event = run.secrets.redactor().data(emitted);
      const { message, level, transfer } = event;
      run.emit({ type: "stack.progress", subject: name.address, message, level, transfer, event });
    },
  };
  try {
    return await withGracePeriod(run, Promise.resolve(method(context)), signal);
  } catch (error) {
    throw signal.aborted && !isLongshoreError(error)
      ? abortError(signal)
      : run.secrets.redactor().error(error);
  } finally {
    deadline?.close();
  }
}

/** Whether an earlier change of a preview would write this local path, or something in or above it. */
export function willWrite({ writes }: Pick<Run, "writes">, path: string): boolean {
  const asked = resolve(path) + sep;
  return writes.some((written) => asked.startsWith(written + sep) || written.startsWith(asked));
}

function siblingsOf(
  { state, leaving, leftInPlace }: Run,
  plugin: string,
  self: Instance | undefined,
): Sibling[] {
  const siblings: Sibling[] = [];
  function add(address: string, instance: Instance): void {
    if (instance === self || !address.startsWith(`${plugin}.`)) return;
    const { kind, id } = parseAddress(address);
    const { input, output, checkpoint, found } = instance;
    siblings.push({
      kind,
      id: instance.id ?? id,
      input,
      output,
      checkpoint,
      leaving: leaving.has(instance),
      ...(found && { found }),
    });
  }
  for (const [address, record] of state.records)
    for (const instance of instancesOf(record)) if (!leftInPlace.has(instance)) add(address, instance);
  for (const [instance, address] of leftInPlace) add(address, instance);
  return siblings;
}

/** Settles as `work` does, unless it ignores its signal for too long. */
function withGracePeriod<T>(run: Run, work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    let stopWaiting: (() => void) | undefined;
    const stopListening = onAbort(signal, () => {
      const period = run.signal.aborted ? GRACE_AFTER_CANCEL : GRACE_AFTER_TIMEOUT;
      stopWaiting = startTimer(run.clock, period, () => reject(abortError(signal)));
    });
    void work.then(resolve, reject).then(() => {
      stopListening();
      stopWaiting?.();
    });
  });
}

/** Two plugins of one package may work on different servers, so what one has found must not reach the other. */
function keyFor({ keys }: Run, plugin: string): object {
  const key = keys.get(plugin) ?? {};
  keys.set(plugin, key);
  return key;
}

import { setMaxListeners } from "node:events";
import { hostname } from "node:os";
import { type LockedState, messageOf } from "@longshore/core";
import {
  abortError,
  createEmitter,
  createLimiter,
  linkAbort,
  onAbort,
  throwIfAborted,
} from "@longshore/core/internal";
import { systemClock } from "@longshore/waiter";
import { type PluginSet, usePlugins } from "../plugins.js";
import type { Failure, ResourceChange } from "../results.js";
import type { RunOptions, StackOptions } from "../stack-options.js";
import { createCodec } from "../state/codec.js";
import { defaultCipher } from "../state/default-cipher.js";
import { openLedger } from "../state/ledger.js";
import { stackFailed } from "./failures.js";
import { type Run, warn } from "./run.js";

const DEFAULT_CONCURRENCY = 32;

/** Opens state, runs an operation on it, and stores, releases and closes everything however that ends. */
export async function inSession<T>(
  stack: StackOptions,
  plugins: PluginSet,
  options: RunOptions & { preview: boolean },
  operation: (run: Run) => Promise<T | undefined>,
): Promise<T> {
  const { name, state, clock = systemClock } = stack;
  const { preview, approve, concurrency = stack.concurrency ?? DEFAULT_CONCURRENCY } = options;
  const limit = createLimiter(concurrency);
  const changes: ResourceChange[] = [];
  const failures: Failure[] = [];
  const emit = (stack.onEvent ?? options.onEvent) && createEmitter(stack.onEvent, options.onEvent);
  const tell = (message: string) => warn({ emit }, name, message);

  // The reason is always one of our errors, so every step that the signal stops throws that very object.
  const { signal, abort } = linkAbort();
  const follow = (parent?: AbortSignal) => onAbort(parent, () => abort(parent && abortError(parent)));
  // Every resource in flight may listen to it.
  setMaxListeners(0, signal);

  async function work(held?: LockedState): Promise<T> {
    const entries = held?.entries ?? (await state.read(name, { signal }));
    const codec = createCodec(name, stack.cipher ?? defaultCipher(state, tell));
    let writeError: unknown;
    const onWriteError = (error: unknown) => {
      writeError ??= error;
      abort(abortError(AbortSignal.abort(error)));
    };
    const ledger = await openLedger({ stack: name, entries, codec, held, onWriteError });
    const run = {
      stack: name,
      preview,
      plugins,
      ledger,
      signal,
      clock,
      concurrency,
      limit,
      approve,
      emit,
      changes,
      failures,
    };

    const unfollow = follow(held?.lost);
    const [outcome] = await Promise.allSettled([operation(run)]);
    unfollow();
    await ledger.commit();
    if (outcome.status === "rejected") throw writeError ?? outcome.reason;
    if (outcome.value === undefined || failures.length > 0) throw stackFailed(name, { failures, changes });
    return outcome.value;
  }

  const unfollow = follow(options.signal);
  const closePlugins = usePlugins(plugins.all, stack.keepPluginsOpen);
  try {
    throwIfAborted(signal);
    return await (preview ? work() : withLock(stack, signal, tell, work));
  } finally {
    unfollow();
    await closePlugins(tell);
  }
}

export async function withLock<T>(
  { name, state, holder = `process ${process.pid} on ${hostname()}` }: StackOptions,
  signal: AbortSignal | undefined,
  tell: (message: string) => void,
  work: (held: LockedState) => Promise<T>,
): Promise<T> {
  const held = await state.lock(name, { holder, signal });
  try {
    return await work(held);
  } finally {
    await held.release().catch((error: unknown) => {
      tell(`The lock of stack "${name}" was not released, and is left to expire: ${messageOf(error)}`);
    });
  }
}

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
import { matcherOf } from "../address.js";
import type { RunOptions, StackOptions } from "../options.js";
import { type PluginSet, usePlugins } from "../plugins.js";
import type { Run } from "../run/run.js";
import { createStackSecrets } from "../run/secrets.js";
import { createCodec } from "../state/codec.js";
import { defaultCipher } from "../state/default-cipher.js";
import { openWorkingCopy } from "../state/working-copy.js";

const DEFAULT_CONCURRENCY = 32;

interface SessionOptions extends RunOptions {
  /** Takes no lock and writes nothing. */
  preview: boolean;
  /** Goes on without the key to the state's secrets. */
  keyOptional?: boolean;
  /** In the place of `targets`. */
  isTarget?: (address: string) => boolean;
}

/** Opens state, runs an operation on it, and stores, releases and closes everything however that ends. */
export async function inSession<T>(
  stack: StackOptions,
  plugins: PluginSet,
  options: SessionOptions,
  operation: (run: Run) => Promise<T>,
): Promise<T> {
  const { name, state: store, clock = systemClock } = stack;
  const {
    preview,
    approve,
    targets,
    keepGoing = false,
    concurrency = stack.concurrency ?? DEFAULT_CONCURRENCY,
  } = options;
  const { isTarget = targets ? matcherOf(targets) : () => true } = options;
  const emit = (stack.onEvent ?? options.onEvent) && createEmitter(stack.onEvent, options.onEvent);
  const warn = warnerOf(stack, options);

  // The reason is always one of our errors, so every step that the signal stops throws that very object.
  const { signal, abort } = linkAbort();
  const follow = (parent?: AbortSignal) => onAbort(parent, () => abort(parent && abortError(parent)));
  // Every resource in flight may listen to it.
  setMaxListeners(0, signal);

  async function work(held?: LockedState): Promise<T> {
    const entries = held?.entries ?? (await store.read(name, { signal }));
    const codec = createCodec(name, stack.cipher ?? defaultCipher(store, warn), options);
    const secrets = createStackSecrets(codec, options.redactor);
    let writeError: unknown;
    const onWriteError = (error: unknown) => {
      writeError ??= error;
      abort(abortError(AbortSignal.abort(error)));
    };
    const state = await openWorkingCopy({
      stack: name,
      entries,
      codec,
      held,
      secrets,
      onWriteError,
    });
    options.redactor?.add(codec.secrets);
    const settings = {
      stack: name,
      keys: new Map<string, object>(),
      preview,
      keepGoing,
      concurrency,
      isTarget,
      approve,
      emit,
      clock,
      plugins,
    };
    const progress = {
      leaving: new Set<never>(),
      leftInPlace: new Map<never, never>(),
      writes: [],
      changes: [],
      warnings: [],
      failures: [],
    };

    const unfollow = follow(held?.lost);
    const [outcome] = await Promise.allSettled([
      operation({ ...settings, ...progress, state, secrets, signal, limit: createLimiter(concurrency) }),
    ]);
    unfollow();
    await state.commit();
    if (state.touchLeaks()) await state.commit().then(() => held?.compact?.());
    if (outcome.status === "rejected") throw writeError ?? outcome.reason;
    return outcome.value;
  }

  const unfollow = follow(options.signal);
  const closePlugins = usePlugins(plugins.all, stack.keepPluginsOpen);
  try {
    throwIfAborted(signal);
    return await (preview ? work() : withLock(stack, signal, warn, work));
  } finally {
    unfollow();
    await closePlugins(warn);
  }
}

/** The function that emits a warning about the stack as a whole. */
export function warnerOf(
  { name, onEvent }: StackOptions,
  options: Pick<RunOptions, "onEvent"> = {},
): (message: string) => void {
  const emit = createEmitter(onEvent, options.onEvent);
  return (message) => emit({ type: "stack.warning", level: "warning", subject: name, message });
}

export async function withLock<T>(
  { name, state, holder = `process ${process.pid} on ${hostname()}` }: StackOptions,
  signal: AbortSignal | undefined,
  warn: (message: string) => void,
  work: (held: LockedState) => Promise<T>,
): Promise<T> {
  const held = await state.lock(name, { holder, signal });
  try {
    return await work(held);
  } finally {
    await held.release().catch((error: unknown) => {
      warn(`The lock of stack "${name}" was not released, and is left to expire: ${messageOf(error)}`);
    });
  }
}

/** What JSON can hold. */
export type Json = null | boolean | number | string | readonly Json[] | { readonly [key: string]: Json };

/**
 * Keeps each stack's state as a map of JSON values, which it does not interpret. State that it cannot
 * read is refused untouched, with `STATE_CORRUPT` or `STATE_TOO_NEW`.
 */
export interface StateStore {
  /** The state ends with this process, so the key to its secrets may too. */
  readonly ephemeral?: boolean;
  /** Reads without a lock and writes nothing. A stack that was never stored is empty. */
  read(stack: string, options?: { signal?: AbortSignal }): Promise<ReadonlyMap<string, Json>>;
  /** Takes the stack's lock and reads. Rejects with `STATE_LOCKED`, naming the holder, while a live run has it. */
  lock(stack: string, options: { holder: string; signal?: AbortSignal }): Promise<LockedState>;
}

/** A stack's state, held by one run. */
export interface LockedState {
  /** The state as it was when the lock was taken. */
  readonly entries: ReadonlyMap<string, Json>;
  /** Fires, with a `STATE_LOCK_LOST` error as its reason, if another run takes the lock. */
  readonly lost: AbortSignal;
  /**
   * Stores all of `changes` or none, durably; `undefined` removes a key. The caller awaits one write before
   * the next. Rejects with `STATE_LOCK_LOST`, having stored nothing, once the lock is another's.
   */
  write(changes: ReadonlyMap<string, Json | undefined>): Promise<void>;
  /** Erases what earlier writes left of values that have since been replaced, if the store keeps any. */
  compact?(): Promise<void>;
  /** Gives the lock up. An empty state leaves nothing behind in the store. */
  release(): Promise<void>;
}

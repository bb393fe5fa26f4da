import { abortable } from "@longshore/core";
import { blankLedger, type Ledger, readLedger } from "./ledger.js";
import { abortedError, type Lock, lockRelease } from "./lease.js";
import type { Run } from "../actions/run.js";

/** A run's hold on its release: what it has read, and whether it may write. */
export interface Access {
  /** Blank until {@link read} or {@link lock}. */
  readonly ledger: Ledger;
  readonly locked: boolean;
  /** Whether a live run had to be stopped. */
  readonly preempted: boolean;
  read(): Promise<void>;
  /** Takes the Lease and reads the record again. It stays unlocked if the namespace is missing or being deleted. */
  lock(options?: { preempt: boolean }): Promise<void>;
  unlock(): Promise<void>;
}

export function openAccess(run: Run): Access {
  let ledger = blankLedger(run);
  let lock: Lock | undefined;
  let current = false;
  let preempted = false;

  /** Runs in this process need no round trip, and may not have come as far as the Lease. */
  async function stopEarlierRuns(): Promise<void> {
    const ends = [];
    for (const [other, end] of run.env.running) {
      if (other === run) break;
      if (other.subject !== run.subject) continue;
      other.stop(abortedError(run, run.env.holder));
      ends.push(end);
    }
    preempted ||= ends.length > 0;
    await abortable(Promise.all(ends), run.signal);
  }

  return {
    get ledger() {
      return ledger;
    },
    get locked() {
      return current && lock?.lost.aborted === false;
    },
    get preempted() {
      return preempted;
    },
    async read() {
      ledger = await readLedger(run);
    },
    async lock({ preempt } = { preempt: run.options.preempt ?? false }) {
      run.checkpoint("lock");
      if (preempt) await stopEarlierRuns();
      lock ??= await lockRelease(run, preempt);
      if (!lock) return;
      preempted ||= lock.preempted;
      ledger = await readLedger(run);
      current = true;
    },
    async unlock() {
      current = false;
      await lock?.release();
      lock = undefined;
    },
  };
}

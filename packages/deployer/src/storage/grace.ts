import { linkAbort, onAbort } from "@longshore/core/internal";
import type { Run } from "../actions/run.js";

/** How long bookkeeping may go on after the run was stopped. */
const GRACE = 10_000;

/** Runs bookkeeping that the end of the run must not cut short, since its outcome would then be unknown. */
export async function withGrace<T>(run: Run, task: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const { signal, abort } = linkAbort();
  let timer: NodeJS.Timeout | undefined;
  const ended = run.signal;
  const unsubscribe = onAbort(ended, () => (timer = setTimeout(() => abort(ended.reason), GRACE)));
  try {
    return await task(signal);
  } finally {
    unsubscribe();
    clearTimeout(timer);
  }
}

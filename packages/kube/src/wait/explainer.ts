import { abortable } from "@longshore/core";
import { onAbort } from "@longshore/core/internal";
import { systemClock } from "@longshore/waiter";
import type { LiveObject } from "../cluster.js";
import { diagnose } from "../diagnosis/diagnose.js";
import { type Entry, isSameRevision } from "./board.js";
import { openLiveLists } from "./live-lists.js";
import type { TrackerContext } from "./trackers.js";

// These pace our own I/O and decide nothing, so they are real time whatever the wait's clock.
const TICK = 250;
/** Some causes depend on how long a state has lasted, so diagnosis is repeated even when nothing changes. */
const REPEAT = 1000;
/** In a large wait the repeats are further apart, so that they cost the same each second. */
const REPEAT_PER_OBJECT = 5;
/** How long a wait that is over holds its error back for a last diagnosis. */
const LAST_WORD = 5000;

interface Attempt {
  object: LiveObject;
  at: number;
  busy: boolean;
}

/**
 * Diagnoses the objects that are not ready until the wait ends. A wait that ends within the first tick
 * opens no watch for it. Returns the function that diagnoses some entries at once.
 */
export function startExplaining(
  { cluster, board, signal, fail }: TrackerContext,
  logLines: number | undefined,
): (entries: Iterable<Entry>) => Promise<void> {
  const lists = openLiveLists(cluster);
  const last = new WeakMap<Entry, Attempt>();
  const outdated = new WeakSet<Entry>();

  async function explain(entry: Entry): Promise<void> {
    const { object } = entry;
    if (!object || entry.gone) return;
    const { uid } = object.metadata;
    if (last.get(entry)?.object.metadata.uid !== uid) lists.onChange(uid, () => outdated.add(entry));
    const attempt = { object, at: systemClock.now(), busy: true };
    last.set(entry, attempt);
    outdated.delete(entry);
    const diagnosis = await diagnose(cluster, object, { signal, logLines, list: lists.list });
    attempt.busy = false;
    if (last.get(entry) === attempt && isCurrent(entry, object)) board.explain(entry, diagnosis);
  }

  const isCurrent = (entry: Entry, object: LiveObject) =>
    board.unready.has(entry) && !entry.gone && isSameRevision(entry.object, object);

  function tick(): void {
    const due = systemClock.now() - Math.max(REPEAT, board.unready.size * REPEAT_PER_OBJECT);
    for (const entry of board.unready) {
      const { object, at = due, busy } = last.get(entry) ?? {};
      if (!busy && (object !== entry.object || outdated.has(entry) || at <= due)) explain(entry).catch(fail);
    }
  }

  const timer = setInterval(tick, TICK);
  onAbort(signal, () => {
    clearInterval(timer);
    lists.close();
  });

  return async (entries) => {
    clearInterval(timer);
    const all = Promise.all([...entries].map((entry) => explain(entry)));
    await abortable(Promise.race([all, systemClock.sleep(LAST_WORD, { signal })]), signal);
  };
}

import { abortable } from "@longshore/core";
import { onAbort } from "@longshore/core/internal";
import { systemClock } from "@longshore/waiter";
import type { Cluster, LiveObject } from "../cluster.js";
import { diagnose } from "../diagnosis/diagnose.js";
import { type TrackedObject, isSameRevision } from "./status-tracker.js";
import { type Listers, openListers } from "../informer/lister.js";
import type { WaitContext } from "./watch-targets.js";

// These pace our own I/O and decide nothing, so they are real time whatever the wait's clock.
const TICK = 250;
/** Some causes depend on how long a state has lasted, so diagnosis is repeated even when nothing changes. */
const REPEAT = 1000;
/** In a large wait the repeats are further apart, so that they cost the same each second. */
const REPEAT_PER_OBJECT = 5;
/** How long a wait that is over holds its error back for a last diagnosis. Longer than a read of logs may take. */
const FINAL_DIAGNOSIS_TIMEOUT = 20_000;

interface Attempt {
  object: LiveObject;
  at: number;
  busy: boolean;
}

/**
 * Diagnoses the objects that are not ready until the wait ends. A wait that ends within the first tick
 * opens no watch for it. Returns the function that diagnoses some entries at once.
 */
export function startDiagnosisLoop(
  { cluster, tracker, signal, fail }: WaitContext,
  logLines: number | undefined,
): (entries: Iterable<TrackedObject>) => Promise<void> {
  const listers = openListers(cluster);
  const last = new WeakMap<TrackedObject, Attempt>();
  const outdated = new WeakSet<TrackedObject>();

  async function diagnoseEntry(entry: TrackedObject, list = listers.list): Promise<void> {
    const { object } = entry;
    if (!object || entry.gone) return;
    const { uid } = object.metadata;
    if (last.get(entry)?.object.metadata.uid !== uid) listers.onChange(uid, () => outdated.add(entry));
    const attempt = { object, at: systemClock.now(), busy: true };
    last.set(entry, attempt);
    outdated.delete(entry);
    const diagnosis = await diagnose(cluster, object, { signal, logLines, list });
    attempt.busy = false;
    if (last.get(entry) === attempt && isCurrent(entry, object)) tracker.setDiagnosis(entry, diagnosis);
  }

  const isCurrent = (entry: TrackedObject, object: LiveObject) =>
    tracker.unready.has(entry) && !entry.gone && isSameRevision(entry.object, object);

  function tick(): void {
    const due = systemClock.now() - Math.max(REPEAT, tracker.unready.size * REPEAT_PER_OBJECT);
    for (const entry of tracker.unready) {
      const { object, at = due, busy } = last.get(entry) ?? {};
      if (!busy && (object !== entry.object || outdated.has(entry) || at <= due))
        diagnoseEntry(entry).catch(fail);
    }
  }

  const timer = setInterval(tick, TICK);
  onAbort(signal, () => {
    clearInterval(timer);
    listers.close();
  });

  return async (entries) => {
    clearInterval(timer);
    // A failure ends the wait at once, when the watch of pods may not have brought the crash behind it yet.
    const list = tracker.failed.size > 0 ? freshLists(cluster, signal) : listers.list;
    const all = Promise.all([...entries].map((entry) => diagnoseEntry(entry, list)));
    await abortable(Promise.race([all, systemClock.sleep(FINAL_DIAGNOSIS_TIMEOUT, { signal })]), signal);
  };
}

/** Lists from the server and not from a cache, once for each selector. */
function freshLists(cluster: Cluster, signal: AbortSignal): Listers["list"] {
  const lists = new Map<string, Promise<LiveObject[]>>();
  return (selector) => {
    const key = JSON.stringify(selector);
    const list = lists.get(key) ?? cluster.list(selector, { signal });
    lists.set(key, list);
    return list;
  };
}

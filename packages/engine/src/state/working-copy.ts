import { setImmediate as nextTurn } from "node:timers/promises";
import type { Json, LockedState } from "@longshore/core";
import { sameValue } from "@longshore/core/internal";
import { type Codec, sealed, wrapMatches } from "./codec.js";
import {
  checkEntries,
  editable,
  instancesOf,
  mapData,
  OUTPUTS_KEY,
  type ResourceRecord,
  VERSION,
  VERSION_KEY,
} from "./records.js";

/** A run's working copy of state. Whatever is altered before a write begins goes into that one write. */
export interface WorkingCopy {
  readonly records: Map<string, ResourceRecord>;
  /** Notes that a record was altered. It is stored with the next commit, or shortly if none comes. */
  readonly touch: (address: string) => void;
  readonly setOutputs: (outputs: unknown) => void;
  /** Resolves once all that was altered so far is durable. Writes nothing if nothing was. */
  readonly commit: () => Promise<void>;
  /** Notes work that is followed by a commit, so that one that comes just before it waits and shares its write. */
  readonly expectCommit: <T>(work: Promise<T>) => Promise<T>;
  /** Touches what is stored with a secret in the clear, as it is if the secret became known only afterwards. Says if there was any. */
  readonly touchLeaks: () => boolean;
  /** False in a preview that lacks the key, where each stored secret is a placeholder. */
  readonly isReadable: () => boolean;
}

interface WorkingCopyOptions {
  stack: string;
  entries: ReadonlyMap<string, Json>;
  codec: Codec;
  /** Absent in a preview. */
  held: LockedState | undefined;
  /** `leaks` says whether a plain value contains a secret, and must be stored encrypted. */
  secrets: { isEmpty: () => boolean; leaks: (value: unknown) => boolean };
  onWriteError: (error: unknown) => void;
}

// How long a result waits for the next intent to share its write. A kill meanwhile leaves it in doubt, which is
// safe. This is a batching window and not a wait of the run, so it is not on the run's clock.
const LINGER_MS = 250;
/** How long a commit waits for those that are expected. */
const GATHER_MS = 50;

export async function openWorkingCopy({
  stack,
  entries,
  codec,
  held,
  secrets,
  onWriteError,
}: WorkingCopyOptions): Promise<WorkingCopy> {
  checkEntries(stack, entries);
  const keys = [...entries.keys()];
  const values = await codec.decode([...entries.values()]);
  const records = new Map<string, ResourceRecord>();
  let outputs: unknown;
  keys.forEach((key, index) => {
    if (key === OUTPUTS_KEY) outputs = values[index];
    else if (key !== VERSION_KEY) records.set(key, editable(values[index] as ResourceRecord));
  });

  const dirty = new Set<string>();
  const written = new Map<string, Json | undefined>();
  const sealLeaks = (data: unknown) => wrapMatches(data, secrets.leaks, sealed);
  const expected = new Set<Promise<unknown>>();
  let stored: Set<string> | undefined;
  let lingering: NodeJS.Timeout | undefined;
  let queued: Promise<void> | undefined;
  let previous = Promise.resolve();

  function valueOf(key: string): unknown {
    if (key === OUTPUTS_KEY) return outputs;
    const record = records.get(key);
    return record && instancesOf(record).length > 0 ? record : undefined;
  }

  async function write(): Promise<void> {
    queued = undefined;
    const batch = [...dirty];
    dirty.clear();
    if (!held || batch.length === 0) return;
    // This may hold keys that a failed write did not store: removing those again does no harm.
    const present = (stored ??= new Set(keys.filter((key) => key !== VERSION_KEY)));
    const kept = batch.filter((key) => valueOf(key) !== undefined);
    const removed = batch.filter((key) => valueOf(key) === undefined && present.has(key));
    if (kept.length + removed.length === 0) return;
    try {
      const encoded = await codec.encode(
        kept.map(secrets.isEmpty() ? valueOf : (key) => mapData(key, valueOf(key), sealLeaks)),
      );
      const changes = new Map<string, Json | undefined>(kept.map((key, index) => [key, encoded[index]]));
      for (const key of kept) present.add(key);
      for (const key of removed) changes.set(key, undefined);
      await held.write(changes.set(VERSION_KEY, present.size > removed.length ? VERSION : undefined));
      for (const key of removed) present.delete(key);
      changes.forEach((json, key) => written.set(key, json));
    } catch (error) {
      for (const key of batch) dirty.add(key);
      onWriteError(error);
      throw error;
    }
  }

  function commit(): Promise<void> {
    clearTimeout(lingering);
    lingering = undefined;
    if (queued) return queued;
    queued = previous.then(gather).then(write);
    previous = queued.catch(() => undefined);
    return queued;
  }

  async function gather(): Promise<void> {
    if (expected.size > 0) {
      let timer: NodeJS.Timeout | undefined;
      const timeout = new Promise((resolve) => (timer = setTimeout(resolve, GATHER_MS)));
      await Promise.race([Promise.allSettled(expected), timeout]);
      clearTimeout(timer);
    }
    // The turn of the event loop lets concurrent branches join this write.
    await nextTurn();
  }

  function expectCommit<T>(work: Promise<T>): Promise<T> {
    expected.add(work);
    return work.finally(() => expected.delete(work));
  }

  function touch(key: string): void {
    if (!held) return;
    dirty.add(key);
    if (!queued) lingering ??= setTimeout(() => void commit(), LINGER_MS);
  }

  function setOutputs(next: unknown): void {
    if (sameValue(outputs, next)) return;
    outputs = next;
    touch(OUTPUTS_KEY);
  }

  function touchLeaks(): boolean {
    if (written.size === 0 || secrets.isEmpty()) return false;
    for (const [key, json] of new Map<string, Json | undefined>([...entries, ...written])) {
      if (key === VERSION_KEY || json === undefined) continue;
      mapData(key, json, (data) => sealLeaks(data) !== data && touch(key));
    }
    return dirty.size > 0;
  }

  return {
    records,
    touch,
    setOutputs,
    commit,
    expectCommit,
    touchLeaks,
    isReadable: () => !codec.lacksKey(),
  };
}

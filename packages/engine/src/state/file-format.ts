import type { Json } from "@longshore/core";
import { isRecord, stateCorrupt, stateTooNew } from "@longshore/core/internal";

/** A state file, read. Its first line is a snapshot, and each further line is one write. */
export interface StateFile {
  entries: Map<string, Json>;
  snapshotBytes: number;
  /** Up to the end of the last whole line. Anything after that is a write that never finished. */
  bytes: number;
}

/** A key with its value, or alone for a removal. */
type Pair = [key: string, value?: Json];

const NEWLINE = 0x0a;

export function snapshotLine(entries: ReadonlyMap<string, Json>): Buffer {
  return Buffer.from(`${JSON.stringify({ version: 1, entries: [...entries] })}\n`);
}

export function changeLine(changes: ReadonlyMap<string, Json | undefined>): Buffer {
  const pairs = Array.from(changes, ([key, value]): Pair => (value === undefined ? [key] : [key, value]));
  return Buffer.from(`${JSON.stringify(pairs)}\n`);
}

export function applyChanges(entries: Map<string, Json>, changes: Iterable<Readonly<Pair>>): void {
  for (const pair of changes) {
    if (pair[1] === undefined) entries.delete(pair[0]);
    else entries.set(pair[0], pair[1]);
  }
}

export function parseStateFile(path: string, content: Buffer): StateFile {
  // A snapshot is renamed into place whole, so one that is cut short is damage and not a kill.
  const snapshotBytes = content.indexOf(NEWLINE) + 1;
  const snapshot = parseLine(content, 0, snapshotBytes || content.length);
  if (isRecord(snapshot) && typeof snapshot.version === "number" && snapshot.version > 1) {
    throw stateTooNew(path, snapshot.version);
  }
  if (snapshotBytes === 0 || !isRecord(snapshot) || snapshot.version !== 1 || !isPairs(snapshot.entries)) {
    const advice = "Restore it from a backup, or move it away to start afresh and lose track of what it held";
    throw stateCorrupt(path, "its first line is not a whole snapshot", advice);
  }

  const entries = new Map<string, Json>();
  applyChanges(entries, snapshot.entries);
  let bytes = snapshotBytes;
  for (let line = 2; ; line++) {
    const end = content.indexOf(NEWLINE, bytes) + 1;
    if (end === 0) return { entries, snapshotBytes, bytes };
    const changes = parseLine(content, bytes, end);
    if (!isPairs(changes)) {
      const advice = `Restore it from a backup, or cut it off before line ${line} to go back to the state of that time`;
      throw stateCorrupt(path, `line ${line} is not a list of changes`, advice);
    }
    applyChanges(entries, changes);
    bytes = end;
  }
}

function parseLine(content: Buffer, start: number, end: number): unknown {
  try {
    return JSON.parse(content.toString("utf8", start, end));
  } catch {
    return undefined;
  }
}

function isPairs(value: unknown): value is Pair[] {
  return Array.isArray(value) && value.every((pair) => Array.isArray(pair) && typeof pair[0] === "string");
}

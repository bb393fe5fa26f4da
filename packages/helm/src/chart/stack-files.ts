// A project may be a chart's directory too. What a stack writes there changes with every run, and must not be copied
// into Helm's release record. A state directory and a plan may have any name, so they are recognised by their form.
import { isRecord } from "@longshore/core/internal";

const UUID = /^[\da-f-]{36}$/;

/** The usual state directory, and the lock of a stack in any other, which holds nothing but a directory for its holder. */
export function isStackFolder(name: string, list: () => string[]): boolean {
  if (name === ".longshore" || /.\.lock\.[\da-f-]{36}$/.test(name)) return true;
  return name.endsWith(".lock") && list().every((entry) => UUID.test(entry));
}

/** A stack's state, an export of it, or a saved plan. */
export function isStackFile(name: string, data: Buffer): boolean {
  const start = data.toString("latin1", 0, 64);
  if (name.endsWith(".jsonl")) return /^\{"version":\d+,"entries":\[/.test(start);
  if (!/^\{\s*"version":\s*\d+,\s*"stack":/.test(start)) return false;
  try {
    const { changes, entries } = JSON.parse(data.toString()) as Record<string, unknown>;
    if (!Array.isArray(changes)) return isRecord(entries);
    return changes.every((change) => isRecord(change) && "address" in change);
  } catch {
    return false;
  }
}

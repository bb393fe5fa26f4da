import type { Json, Prior } from "@longshore/core";
import { isRecord, mapValues, snapshot, stateCorrupt, stateTooNew } from "@longshore/core/internal";
import { parseAddress } from "../address.js";
import type { StoredResource } from "../results.js";

/** Version 2 only adds fields to version 1, which is read as it is. A release that ignored them would delete too much. */
export const VERSION = 2;

/** The two keys of a stack's state that are not addresses. */
export const VERSION_KEY = "version";
export const OUTPUTS_KEY = "outputs";

/** One external resource. A resource has several while a replacement is unfinished. */
export interface Instance {
  input: unknown;
  /** There is none until its creation has finished. */
  output?: unknown;
  /** Whatever it may depend on has a lower rank. */
  rank: number;
  /** The call that was begun and is not known to have finished. */
  pending?: "create" | "update" | "delete";
  /**
   * What `find` said before the creation began. True: the stack did not make it, and must not delete it. False is the
   * proof for an unfinished creation, and is dropped once that has finished.
   */
  found?: boolean;
  /** Of an unfinished creation. That of a finished one is worked out from its output. */
  identity?: string;
  /** The id under which an unfinished creation began, if the resource was renamed since. */
  id?: string;
  /** What the pending call last saved. */
  checkpoint?: unknown;
  /** The error code, or an empty string for none, if every attempt to create it ended in that same error. */
  failure?: string;
  drift?: "changed" | "gone";
  /** While it has drifted: the output that the last change gave. */
  expected?: unknown;
}

/** What state holds under an address. A record with no instance is not stored. */
export interface ResourceRecord {
  current?: Instance;
  /** Superseded, and to be deleted after a run that succeeds. */
  replaced?: Instance[];
  protect?: boolean;
  retainOnDelete?: boolean;
  /** In milliseconds. */
  timeout?: number;
}

export const isFinished = (instance: Instance): boolean => instance.pending !== "create";

export function instancesOf({ current, replaced = [] }: ResourceRecord): Instance[] {
  return current ? [current, ...replaced] : replaced;
}

/** A copy for a run to edit. Inputs and outputs are only ever replaced whole, so they stay shared with the store. */
export function editable({
  current,
  replaced,
  protect,
  retainOnDelete,
  timeout,
}: ResourceRecord): ResourceRecord {
  return {
    current: current && { ...current },
    replaced: replaced?.map((old) => ({ ...old })),
    protect,
    retainOnDelete,
    timeout,
  };
}

export function dropInstance(record: ResourceRecord, instance: Instance): void {
  if (record.current === instance) record.current = undefined;
  const rest = record.replaced?.filter((other) => other !== instance);
  record.replaced = rest?.length ? rest : undefined;
}

/** A copy, so that no resource can alter state by altering its arguments. */
export function priorOf({ input, output }: Instance): Prior<unknown, unknown> {
  return snapshot({ input, output }, "A stored resource", "prior");
}

/** Maps the parts of an entry that came from a program or a plugin. The rest must stay readable without the key. */
export function mapData(key: string, entry: unknown, map: (data: unknown) => unknown): unknown {
  if (key === OUTPUTS_KEY) return map(entry);
  const { current, replaced, ...options } = entry as ResourceRecord;
  const mapped = ({ input, output, expected, checkpoint, identity, ...rest }: Instance) => ({
    ...mapValues({ input, output, expected, checkpoint, identity }, map),
    ...rest,
  });
  return { current: current && mapped(current), replaced: replaced?.map(mapped), ...options };
}

export const isAddress = (key: string) => key !== VERSION_KEY && key !== OUTPUTS_KEY;

/** Refuses state that this release cannot read. Needs no key. */
export function checkEntries(stack: string, entries: ReadonlyMap<string, Json>): void {
  if (entries.size === 0) return;
  const subject = `stack "${stack}"`;
  const version = entries.get(VERSION_KEY);
  if (typeof version === "number" && version > VERSION) throw stateTooNew(subject, version, VERSION);
  if (version !== 1 && version !== VERSION) throw stateCorrupt(subject, "it has no version");
  entries.forEach((value, key) => {
    if (!isAddress(key) || (/^[^.:]+\.[^.:]+:/.test(key) && isResourceRecord(value))) return;
    const advice = "Restore it from a backup, or fix or remove that entry";
    throw stateCorrupt(subject, `the entry "${key}" is not a resource's record`, advice);
  });
}

function isResourceRecord(value: unknown): boolean {
  if (!isRecord(value)) return false;
  const { current, replaced } = value;
  if (replaced === undefined) return isInstance(current);
  return (
    Array.isArray(replaced) && replaced.every(isInstance) && (current === undefined || isInstance(current))
  );
}

const pendings: unknown[] = [undefined, "create", "update", "delete"];
const drifts: unknown[] = [undefined, "changed", "gone"];

function isInstance(value: unknown): boolean {
  return (
    isRecord(value) &&
    typeof value.rank === "number" &&
    pendings.includes(value.pending) &&
    drifts.includes(value.drift)
  );
}

const statuses = {
  create: "creating",
  update: "updating",
  delete: "deleting",
  changed: "drifted",
  gone: "gone",
} as const;

/** The resources in entries that {@link checkEntries} has passed, in the order of their creation. */
export function listResources(entries: ReadonlyMap<string, Json>): StoredResource[] {
  return [...entries]
    .filter(([key]) => isAddress(key))
    .map(([address, record]) => ({ address, ...(record as ResourceRecord) }))
    .sort((a, b) => (a.current?.rank ?? 0) - (b.current?.rank ?? 0))
    .map(({ address, current, replaced = [], protect = false, retainOnDelete = false }) => {
      const flag =
        current?.drift === "gone" ? "gone" : current ? (current.pending ?? current.drift) : "delete";
      const status = flag ? statuses[flag] : "ready";
      return { ...parseAddress(address), status, protect, retainOnDelete, replaced: replaced.length };
    });
}

// Work on a stack's state as a whole. Each operation is one write, so a kill leaves the old state or the new.
import { is, type Json, type LockedState, LongshoreError } from "@longshore/core";
import { isRecord, sameValue, stateTooNew } from "@longshore/core/internal";
import type { Cipher } from "./cipher.js";
import { cipherFailed } from "./errors.js";
import { checkEntries, isAddress, VERSION_KEY } from "./records.js";

/** A stack's state as plain JSON, with its secrets still encrypted. */
export interface ExportedState {
  readonly version: 1;
  readonly stack: string;
  readonly entries: Readonly<Record<string, Json>>;
}

/** Removes records without decoding them, so that it works with their plugin or their key lost. */
export async function forget(stack: string, held: LockedState, addresses: readonly string[]): Promise<void> {
  checkEntries(stack, held.entries);
  const absent = addresses.filter((address) => !isAddress(address) || !held.entries.has(address));
  if (absent.length > 0) throw notStored(stack, absent);
  if (addresses.length === 0) return;
  const changes = new Map<string, Json | undefined>(addresses.map((address) => [address, undefined]));
  if (changes.size === held.entries.size - 1) changes.set(VERSION_KEY, undefined);
  await held.write(changes);
}

function notStored(stack: string, addresses: readonly string[]): LongshoreError {
  return new LongshoreError(
    "STACK_UNKNOWN_RESOURCE",
    `The state of stack "${stack}" does not hold ${addresses.join(", ")}, so nothing was forgotten. An address is "plugin.kind:id"; "longshore state" and stack.resources() list them.`,
    { subject: stack, details: { addresses: [...addresses] } },
  );
}

const validExport = is.object(
  {
    version: is.oneOf(1),
    stack: is.nonEmptyString,
    entries: is.anyObject,
  } satisfies is.Validators<ExportedState>,
  "version",
  "stack",
  "entries",
);

/** Stores exported state. It needs the key only if it is another stack's, since a secret is bound to its stack's name. */
export async function importState(
  stack: string,
  held: LockedState,
  exported: ExportedState,
  { cipher, force }: { cipher: Cipher; force: boolean },
): Promise<void> {
  const version: unknown = exported.version;
  if (typeof version === "number" && version > 1) throw stateTooNew("the export", version);
  is.assert("the exported state", exported, validExport);
  let entries = new Map(Object.entries(exported.entries));
  checkEntries(exported.stack, entries);
  async function isImported(): Promise<boolean> {
    const readable = async (state: ReadonlyMap<string, Json>, of: string) =>
      Object.fromEntries(
        exported.stack === stack
          ? state
          : await mapCiphertexts(state, (text) => cipher.decrypt(text, { stack: of })),
      );
    return sameValue(await readable(entries, exported.stack), await readable(held.entries, stack));
  }
  // An import that was killed after its write may be run again.
  if (!force && held.entries.size > 0 && (await isImported())) return;
  if (held.entries.size > 0 && !force) {
    const message = `Stack "${stack}" has state already, so nothing was imported. To replace it, and lose track of what only it holds, pass force (--force).`;
    throw new LongshoreError("STATE_NOT_EMPTY", message, { subject: stack });
  }
  if (exported.stack !== stack) {
    entries = await mapCiphertexts(entries, async (text) =>
      cipher.encrypt(await cipher.decrypt(text, { stack: exported.stack }), { stack }),
    );
  }
  const removals = Array.from(held.entries.keys(), (key) => [key, undefined] as const);
  await held.write(new Map<string, Json | undefined>([...removals, ...entries]));
}

/** Encrypts every secret under `next`, and erases what the store kept under the old key. */
export async function rotateKey(stack: string, held: LockedState, old: Cipher, next: Cipher): Promise<void> {
  checkEntries(stack, held.entries);
  if (held.entries.size === 0) return;
  const entries = await mapCiphertexts(held.entries, async (text) => {
    const plaintext = await old.decrypt(text, { stack }).catch((error: unknown) =>
      // A rotation that was killed after its write may be run again.
      next.decrypt(text, { stack }).catch(() => Promise.reject(cipherFailed(stack, error))),
    );
    return next.encrypt(plaintext, { stack });
  });
  await held.write(entries);
  await held.compact?.();
}

const isEncrypted = (json: unknown): json is { $: string; value: string } =>
  isRecord(json) && (json.$ === "secret" || json.$ === "sealed") && typeof json.value === "string";

/** Each encrypted value in the entries. */
function encryptedIn(entries: ReadonlyMap<string, Json>): { value: string }[] {
  const found: { value: string }[] = [];
  const nodes = new Set<unknown>(entries.values());
  for (const node of nodes) {
    if (isEncrypted(node)) found.push(node);
    else if (typeof node === "object" && node !== null) {
      // An object of the user's that has a key `$` is wrapped, and is no tag itself.
      const parent = isRecord(node) && node.$ === "object" ? (node.value as object) : node;
      for (const child of Object.values(parent)) nodes.add(child);
    }
  }
  return found;
}

async function mapCiphertexts(
  entries: ReadonlyMap<string, Json>,
  map: (ciphertext: string) => Promise<string>,
): Promise<Map<string, Json>> {
  const copy = structuredClone(new Map(entries));
  for (const slot of encryptedIn(copy)) slot.value = await map(slot.value);
  return copy;
}

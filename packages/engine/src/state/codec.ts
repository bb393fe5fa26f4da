import { isPlainObject, isSecret, type Json, knownAfterApply, type Secret, secret } from "@longshore/core";
import { ignoreCodes, mapConcurrent, mapValues, stateCorrupt } from "@longshore/core/internal";
import type { Cipher } from "./cipher.js";
import { cipherFailed } from "./errors.js";

/** Turns storable values into JSON and back. What JSON lacks is written `{ "$": type, "value": … }`. */
export interface Codec {
  /** The values are read at once, so they may change while their secrets are being encrypted. */
  encode(values: readonly unknown[]): Promise<Json[]>;
  /** What it gives may share objects with what it was given. */
  decode(values: readonly Json[]): Promise<unknown[]>;
  /** Holds every secret that `decode` has read. */
  readonly secrets: readonly unknown[];
  /** Every plain value that `decode` has read from under encryption. An object is known by its identity. */
  readonly unsealed: ReadonlySet<unknown>;
  /** Whether `decode` gave {@link UNREADABLE} for lack of a key. */
  readonly lacksKey: () => boolean;
}

/** A plain value that contains a secret. It is stored encrypted, and read back as the plain value that it was. */
class Sealed {
  constructor(readonly value: unknown) {}
}

/** Wraps each string or byte array that passes `test`, and each object with such a key. It copies only what it must. */
export function wrapMatches(
  value: unknown,
  test: (leaf: unknown) => boolean,
  wrap: (value: unknown) => unknown,
): unknown {
  if (isSecret(value)) return value;
  if (Array.isArray(value)) {
    const items = value.map((item) => wrapMatches(item, test, wrap));
    return items.some((item, index) => !Object.is(item, value[index])) ? items : value;
  }
  if (!isPlainObject(value)) return test(value) ? wrap(value) : value;
  if (test(value) || Object.keys(value).some(test)) return wrap(value);
  const fields = mapValues(value, (item) => wrapMatches(item, test, wrap));
  return Object.keys(fields).some((key) => !Object.is(fields[key], value[key])) ? fields : value;
}

export const sealed = (value: unknown): unknown => new Sealed(value);

/** What a preview without the key has in the place of each secret. */
export const UNREADABLE = /* @__PURE__ */ secret(knownAfterApply());

interface Tagged {
  $: string;
  value: Json;
}

// A cipher may be a remote service.
const CIPHER_CONCURRENCY = 16;

export function createCodec(stack: string, cipher: Cipher, { keyOptional = false } = {}): Codec {
  const ciphertexts = new WeakMap<object, string>();
  const secrets: unknown[] = [];
  const unsealed = new Set<unknown>();
  let lacksKey = false;
  const failed = (cause: unknown): never => {
    throw cipherFailed(stack, cause);
  };

  async function decrypt(ciphertext: string, type: string, bad: (type: string) => Error): Promise<unknown> {
    const plaintext = await cipher
      .decrypt(ciphertext, { stack })
      .catch(ignoreCodes(...(keyOptional ? ["STATE_NO_KEY"] : [])));
    if (plaintext === undefined) {
      lacksKey = true;
      return type === "secret" ? UNREADABLE : UNREADABLE.reveal();
    }
    const value = fromJson(parse(plaintext), (nested) => nested, bad);
    if (type === "sealed") {
      unsealed.add(value);
      secrets.push(value);
      return value;
    }
    const hidden = secret(value);
    secrets.push(hidden);
    ciphertexts.set(hidden, ciphertext);
    return hidden;
  }

  return {
    secrets,
    unsealed,
    lacksKey: () => lacksKey,

    async encode(values) {
      const slots: [Tagged, Hidden][] = [];
      const reserve = (hidden: Hidden) => {
        const slot = {
          $: hidden instanceof Sealed ? "sealed" : "secret",
          value: ciphertexts.get(hidden) ?? null,
        };
        if (slot.value === null) slots.push([slot, hidden]);
        return slot;
      };
      const encoded = values.map((value) => toJson(value, reserve));
      await mapConcurrent(slots, CIPHER_CONCURRENCY, async ([slot, hidden]) => {
        const plaintext = JSON.stringify(toJson(contentOf(hidden), nested));
        ciphertexts.set(hidden, (slot.value = await cipher.encrypt(plaintext, { stack })));
      }).catch(failed);
      return encoded;
    },

    async decode(values) {
      const bad = (type: string) =>
        stateCorrupt(`stack "${stack}"`, `it has a malformed value of type "${type}"`);
      // The first pass finds the ciphertexts, and is the only pass when there are none.
      const found = new Map<string, string>();
      const find = (ciphertext: string, type: string) => found.set(ciphertext, type);
      const decoded = values.map((value) => fromJson(value, find, bad));
      if (found.size === 0) return decoded;

      const opened = new Map<string, unknown>();
      await mapConcurrent([...found], CIPHER_CONCURRENCY, async ([ciphertext, type]) => {
        opened.set(ciphertext, await decrypt(ciphertext, type, bad));
      }).catch(failed);
      return values.map((value) => fromJson(value, (ciphertext) => opened.get(ciphertext), bad));
    },
  };
}

type Hidden = Secret<unknown> | Sealed;

const contentOf = (hidden: Hidden) => (hidden instanceof Sealed ? hidden.value : hidden.reveal());

/** A secret within a secret is already under encryption. */
const nested = (hidden: Hidden): Json => ({ $: "nested", value: toJson(contentOf(hidden), nested) });

function parse(plaintext: string): unknown {
  try {
    return JSON.parse(plaintext);
  } catch {
    // The parser's own message quotes the text.
    throw new Error("it decrypted a secret to something that was never encrypted");
  }
}

function toJson(value: unknown, encrypt: (hidden: Hidden) => Json): Json {
  if (value === undefined) return { $: "undefined" };
  if (value === null || typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "number")
    return Number.isFinite(value) ? value : { $: "number", value: String(value) };
  if (typeof value === "bigint") return { $: "bigint", value: String(value) };
  if (Array.isArray(value)) return value.map((item) => toJson(item, encrypt));
  if (value instanceof Sealed || isSecret(value)) return encrypt(value);
  if (value instanceof Date) return { $: "date", value: value.toISOString() };
  if (value instanceof Uint8Array) {
    return { $: Buffer.isBuffer(value) ? "buffer" : "bytes", value: Buffer.from(value).toString("base64") };
  }
  const fields = mapValues(value as Record<string, unknown>, (item) => toJson(item, encrypt));
  return "$" in fields ? { $: "object", value: fields } : fields;
}

const fromString = new Map<string, (text: string) => unknown>([
  ["number", Number],
  ["bigint", (text) => (/^-?\d+$/.test(text) ? BigInt(text) : undefined)],
  ["date", (text) => new Date(text)],
  ["buffer", (text) => Buffer.from(text, "base64")],
  ["bytes", (text) => new Uint8Array(Buffer.from(text, "base64"))],
]);

function fromJson(
  json: unknown,
  open: (ciphertext: string, type: string) => unknown,
  bad: (type: string) => Error,
): unknown {
  if (!hasTags(json)) return json;
  const read = (item: unknown): unknown => {
    if (typeof item !== "object" || item === null) return item;
    if (Array.isArray(item)) return item.map(read);
    if (!("$" in item)) return mapValues(item as Record<string, unknown>, read);

    const { $: type, value } = item as Tagged;
    if (type === "undefined") return undefined;
    if (type === "nested") return secret(read(value));
    if (type === "object" && value) return mapValues(value as Record<string, unknown>, read);
    const convert = type === "secret" || type === "sealed" ? open : fromString.get(type);
    const converted = typeof value === "string" ? convert?.(value, type) : undefined;
    if (converted === undefined) throw bad(type);
    return converted;
  };
  return read(json);
}

/** Most records have none, and looking costs far less than copying. */
function hasTags(json: unknown): boolean {
  if (typeof json !== "object" || json === null) return false;
  if (Array.isArray(json)) return json.some(hasTags);
  for (const key in json) if (key === "$" || hasTags((json as Record<string, unknown>)[key])) return true;
  return false;
}

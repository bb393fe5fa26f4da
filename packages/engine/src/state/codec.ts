import {
  isLongshoreError,
  isSecret,
  type Json,
  LongshoreError,
  messageOf,
  secret,
  type Secret,
} from "@longshore/core";
import { mapConcurrent, mapValues } from "@longshore/core/internal";
import type { Cipher } from "./cipher.js";
import { corrupt } from "./errors.js";

/** Turns storable values into JSON and back. What JSON lacks is written `{ "$": type, "value": … }`. */
export interface Codec {
  /** The values are read at once, so they may change while their secrets are being encrypted. */
  encode(values: readonly unknown[]): Promise<Json[]>;
  /** What it gives may share objects with what it was given. */
  decode(values: readonly Json[]): Promise<unknown[]>;
}

interface Tagged {
  $: string;
  value: Json;
}

// A cipher may be a remote service.
const CIPHER_CONCURRENCY = 16;

export function createCodec(stack: string, cipher: Cipher): Codec {
  const ciphertexts = new WeakMap<Secret<unknown>, string>();
  const failed = (cause: unknown): never => {
    if (isLongshoreError(cause)) throw cause;
    throw new LongshoreError(
      "STATE_CIPHER_FAILED",
      `The cipher of stack "${stack}" failed: ${messageOf(cause)}. Check that it has the key that wrote the state.`,
      { subject: stack, retryable: true, cause },
    );
  };

  return {
    async encode(values) {
      const slots: [Tagged, Secret<unknown>][] = [];
      const seal = (hidden: Secret<unknown>) => {
        const slot = { $: "secret", value: ciphertexts.get(hidden) ?? null };
        if (slot.value === null) slots.push([slot, hidden]);
        return slot;
      };
      const encoded = values.map((value) => toJson(value, seal));
      await mapConcurrent(slots, CIPHER_CONCURRENCY, async ([slot, hidden]) => {
        const plaintext = JSON.stringify(toJson(hidden.reveal(), nested));
        ciphertexts.set(hidden, (slot.value = await cipher.encrypt(plaintext, { stack })));
      }).catch(failed);
      return encoded;
    },

    async decode(values) {
      const bad = (type: string) => corrupt(`stack "${stack}"`, `it has a malformed value of type "${type}"`);
      // The first pass finds the ciphertexts, and is the only pass when there are none.
      const found = new Set<string>();
      const find = (text: string) => found.add(text);
      const decoded = values.map((value) => fromJson(value, find, bad));
      if (found.size === 0) return decoded;

      const opened = new Map<string, Secret<unknown>>();
      await mapConcurrent([...found], CIPHER_CONCURRENCY, async (text) => {
        const plain = parse(await cipher.decrypt(text, { stack }));
        const hidden = secret(fromJson(plain, secret, bad));
        opened.set(text, hidden);
        ciphertexts.set(hidden, text);
      }).catch(failed);
      return values.map((value) => fromJson(value, (text) => opened.get(text), bad));
    },
  };
}

/** A secret within a secret is already under encryption. */
const nested = (hidden: Secret<unknown>): Json => ({ $: "nested", value: toJson(hidden.reveal(), nested) });

function parse(plaintext: string): unknown {
  try {
    return JSON.parse(plaintext);
  } catch {
    // The parser's own message quotes the text.
    throw new Error("it decrypted a secret to something that was never encrypted");
  }
}

function toJson(value: unknown, seal: (hidden: Secret<unknown>) => Json): Json {
  if (value === undefined) return { $: "undefined" };
  if (value === null || typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "number")
    return Number.isFinite(value) ? value : { $: "number", value: String(value) };
  if (typeof value === "bigint") return { $: "bigint", value: String(value) };
  if (Array.isArray(value)) return value.map((item) => toJson(item, seal));
  if (isSecret(value)) return seal(value);
  if (value instanceof Date) return { $: "date", value: value.toISOString() };
  if (value instanceof Uint8Array) {
    return { $: Buffer.isBuffer(value) ? "buffer" : "bytes", value: Buffer.from(value).toString("base64") };
  }
  const fields = mapValues(value as Record<string, unknown>, (item) => toJson(item, seal));
  return "$" in fields ? { $: "object", value: fields } : fields;
}

const fromText = new Map<string, (text: string) => unknown>([
  ["number", Number],
  ["bigint", (text) => (/^-?\d+$/.test(text) ? BigInt(text) : undefined)],
  ["date", (text) => new Date(text)],
  ["buffer", (text) => Buffer.from(text, "base64")],
  ["bytes", (text) => new Uint8Array(Buffer.from(text, "base64"))],
]);

function fromJson(
  json: unknown,
  open: (ciphertext: string) => unknown,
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
    const convert = type === "secret" ? open : fromText.get(type);
    const converted = typeof value === "string" ? convert?.(value) : undefined;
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

import { invalidInput, isSecret, messageOf, type Secret } from "@longshore/core";
import { isRecord, MASK, redact, secretTexts } from "@longshore/core/internal";
import type { KindRef } from "../cluster.js";
import { respell } from "./model-spellings.js";

/** What goes on the wire, and how to keep its secrets out of what comes back. */
export interface Body {
  text: string;
  redact: (text: string) => string;
}

/** Serialises an object or a patch, revealing its `secret()`s. */
export function encodeBody(value: unknown, kind: KindRef): Body {
  const secrets: Secret<unknown>[] = [];
  const text = respell(stringify(value, kind, secrets), kind).replace(NOT_YAML, escaped);
  const holdsSecret = kind.kind === "Secret" && kind.apiVersion === "v1";
  return {
    text,
    redact(message) {
      const texts = [...secretTexts(secrets), ...(holdsSecret ? secretData(JSON.parse(text)) : [])];
      // A refused patch is echoed merged with the stored object, whose data we never saw.
      const bare = holdsSecret || secrets.length > 0 ? message.replace(ECHOED_OBJECT, `$1${MASK}`) : message;
      return redact(bare, texts.flatMap(goSpellings));
    },
  };
}

const ECHOED_OBJECT = /(Invalid value: )"(?:\{|map\[)(?:[^"\\]|\\.)*"/g;

// The server reads an apply as YAML, which refuses these characters or folds them as line breaks.
const NOT_YAML = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

function stringify(value: unknown, { kind }: KindRef, secrets: Secret<unknown>[]): string {
  function replace(this: Record<string, unknown>, key: string, item: unknown): unknown {
    const original = this[key];
    if (isSecret(original)) {
      secrets.push(original);
      return original.reveal();
    }
    // JSON would make `null` or `{}` of these, and a patch reads null as "remove".
    if (typeof item === "number" && !Number.isFinite(item)) throw new Error(`"${key}" is ${item}`);
    if (item instanceof Map || item instanceof Set || item instanceof Promise)
      throw new Error(`"${key}" is a ${item[Symbol.toStringTag]}`);
    return item;
  }
  try {
    return JSON.stringify(value, replace);
  } catch (error) {
    throw invalidInput(kind, [{ path: "", message: `it cannot be sent as JSON: ${messageOf(error)}` }]);
  }
}

/** The values in a Secret, or in a patch of one, as given and decoded. */
function secretData(body: unknown): string[] {
  const values = Array.isArray(body)
    ? body
        .filter(isRecord)
        .map((operation) => (/^\/(metadata|type)\b/.test(String(operation.path)) ? [] : operation.value))
    : isRecord(body) && [body.data, body.stringData];
  return leaves(values).flatMap((text) => {
    const decoded = Buffer.from(text, "base64");
    return decoded.toString("base64") === text ? [text, decoded.toString()] : [text];
  });
}

function leaves(value: unknown): string[] {
  if (typeof value === "object" && value !== null) return Object.values(value).flatMap(leaves);
  return typeof value === "string" || typeof value === "number" ? [String(value)] : [];
}

/** Go's JSON escapes `<`, `>` and `&`, and a message may quote that JSON once more. */
function goSpellings(text: string): string[] {
  const json = JSON.stringify(text).slice(1, -1).replace(/[<>&]/g, escaped);
  return [text, json];
}

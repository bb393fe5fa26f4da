// Helm decodes `Chart.yaml` and the head of each manifest into Go structs. That drops unknown fields, ignores the
// case of names, and turns a number or a boolean into a string where the struct wants one.
import { isRecord, joinPath, mapValues } from "@longshore/core/internal";
import { formatFloat32 } from "@longshore/yaml";

/** A value has the wrong type. The message names its path, and does not quote it. */
export class DecodeError extends Error {}

/** Converts a value that is not `null`. Throws {@link DecodeError}. */
export type Decoder = (value: unknown, path: string) => unknown;

function mismatch(path: string, expected: string): DecodeError {
  return new DecodeError(`${path || "the document"} must be ${expected}`);
}

export const anything: Decoder = (value) => value;

export const string: Decoder = (value, path) => {
  if (typeof value === "number")
    return Number.isInteger(value) ? BigInt(value).toString() : formatFloat32(value);
  if (typeof value === "string" || typeof value === "boolean" || typeof value === "bigint")
    return String(value);
  if (value === null) return "";
  throw mismatch(path, "a string");
};

export const boolean: Decoder = (value, path) => {
  if (typeof value === "boolean") return value;
  throw mismatch(path, "true or false");
};

export const listOf =
  (item: Decoder): Decoder =>
  (value, path) => {
    if (!Array.isArray(value)) throw mismatch(path, "a list");
    return value.map((entry, index) => item(entry, joinPath(path, index)));
  };

export const stringMap: Decoder = (value, path) => {
  if (!isRecord(value)) throw mismatch(path, "a mapping");
  return mapValues(value, (entry, key) => string(entry, joinPath(path, key)));
};

export function struct(fields: Readonly<Record<string, Decoder>>): Decoder {
  const byLowerCase = new Map(Object.entries(fields).map((field) => [field[0].toLowerCase(), field]));
  return (value, path) => {
    if (!isRecord(value)) throw mismatch(path, "a mapping");
    const decoded: Record<string, unknown> = {};
    for (const key of Object.keys(value).sort()) {
      const [name, decode] = byLowerCase.get(key.toLowerCase()) ?? [];
      if (name && decode && value[key] !== null) decoded[name] = decode(value[key], joinPath(path, key));
    }
    return decoded;
  };
}

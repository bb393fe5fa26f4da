import { createRedactor, is, reveal, secret } from "@longshore/core";
import { isRecord, MASK, parseExact, stringifyExact, stringifyJson } from "@longshore/core/internal";
import type { KindRef } from "../cluster.js";
import { kindKey } from "./identity.js";

/** A request body, and the function that masks its secrets in the server's messages. */
export interface Body {
  text: string;
  redact: (message: string) => string;
}

/** Serialises an object or a patch, revealing its `secret()`s. */
export function encodeBody(value: unknown, kind: KindRef, subresource?: string): Body {
  // A status or an Event may quote a masked message, which must not be mistaken for a stringified secret.
  if (subresource !== "status" && kind.kind !== "Event") is.assert(kind.kind, value, is.data);
  const secrets: unknown[] = [];
  const json = stringifyJson(value, kind.kind, (revealed) => secrets.push(revealed));
  const text = toWireNames(json, kind).replace(NOT_YAML, escaped);
  return {
    text,
    redact: (message) =>
      redact(
        message,
        kindKey(kind) === "Secret" ? [secrets, valuesInSecret(parseExact(text) as never)] : secrets,
      ),
  };
}

// The server reads an apply as YAML, which refuses these characters or folds them as line breaks.
const NOT_YAML = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;
const ECHOED_OBJECT = /(Invalid value: )"(?:\{|map\[)(?:[^"\\]|\\.)*"/g;
/** How the server shows a value: in quotes, or as a number. */
const ECHOED_VALUE = /(?<=")[^"\s]+(?=")|(?<=value: |Value:)[\w.-]+/g;

const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

function redact(message: string, secrets: unknown[]): string {
  if (secrets.length === 0) return message;
  const { text } = createRedactor(secret(leaves(secrets)));
  // A refused patch is echoed merged with the stored object, whose data we never saw.
  const masked = text(message.replace(ECHOED_OBJECT, `$1${MASK}`));
  // The redactor masks a short secret only as a whole string.
  return masked.replace(ECHOED_VALUE, (value) => text(value));
}

/** The values in a Secret, or in a patch of one, as given and decoded. */
function valuesInSecret(body: Record<string, unknown> | Record<string, unknown>[]): string[] {
  const given = leaves(
    Array.isArray(body)
      ? body.filter(({ path }) => !/^\/(metadata|type)\b/.test(String(path))).map(({ value }) => value)
      : [body.data, body.stringData],
  );
  const base64 = given.filter((text) => Buffer.from(text, "base64").toString("base64") === text);
  return [...given, ...base64.map((text) => Buffer.from(text, "base64").toString())];
}

function leaves(value: unknown): string[] {
  const plain = reveal(value);
  if (typeof plain === "object" && plain !== null) return Object.values(plain).flatMap(leaves);
  return ["string", "number", "bigint"].includes(typeof plain) ? [String(plain)] : [];
}

/** By group and kind: the fields to rename, and the path of the objects that hold them. */
const renamed: Record<string, ((object: unknown) => void) | undefined> = {
  "NetworkPolicy.networking.k8s.io": (object) => selectAll(object, "spec.ingress.*").forEach(rename("_from")),
  LimitRange: (object) => selectAll(object, "spec.limits.*").forEach(rename("_default")),
  "ResourceSlice.resource.k8s.io": (object) =>
    [
      ...selectAll(object, "spec.devices.*.attributes.*"),
      ...selectAll(object, "spec.devices.*.basic.attributes.*"),
    ].forEach(rename("_int")),
  "CustomResourceDefinition.apiextensions.k8s.io": (object) =>
    selectAll(object, "spec.versions.*.schema.openAPIV3Schema").forEach(renameInSchema),
};

/**
 * The model types of `@kubernetes/client-node` rename a few fields: a NetworkPolicy's `from` is `_from`.
 * This gives those, and nothing else, the names that the API knows.
 */
function toWireNames(json: string, kind: KindRef): string {
  const fix = renamed[kindKey(kind)];
  if (!fix || !/"(_[a-z]+|x_kubernetes_\w+)":/.test(json)) return json;
  const object = parseExact(json);
  fix(object);
  return stringifyExact(object);
}

function renameInSchema(schema: Record<string, unknown>): void {
  const extensions = Object.keys(schema).filter((key) => key.startsWith("x_kubernetes_"));
  for (const key of ["_default", "_enum", ...extensions]) rename(key)(schema);
  for (const path of [
    "properties.*",
    "items",
    "additionalProperties",
    "allOf.*",
    "anyOf.*",
    "oneOf.*",
    "not",
  ]) {
    selectAll(schema, path).forEach(renameInSchema);
  }
}

const rename = (key: string) => (holder: Record<string, unknown>) => {
  const wire = key.replace(/^_/, "").replaceAll("_", "-");
  if (!(key in holder) || wire in holder) return;
  holder[wire] = holder[key];
  holder[key] = undefined;
};

function selectAll(root: unknown, path: string): Record<string, unknown>[] {
  const step = (value: unknown, key: string): unknown[] => {
    if (typeof value !== "object" || value === null) return [];
    return key === "*" ? Object.values(value) : [(value as Record<string, unknown>)[key]];
  };
  return path
    .split(".")
    .reduce<unknown[]>((values, key) => values.flatMap((value) => step(value, key)), [root])
    .filter(isRecord);
}

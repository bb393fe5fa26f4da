// Base64, base32, checksums and JSON.

import { createHash } from "node:crypto";
import { fromBuffer, toBuffer } from "../go/bytes.js";
import { type Func, func, type Functions, reader } from "../go/func.js";
import { decodeJson, encodeJson } from "../go/json.js";
import { checkTree, recover } from "../go/limits.js";
import { ANY_MAP, ANY_SLICE, kindOf, NIL_MAP, nilSlice, type Value } from "../go/value.js";

export const encodeBase64 = (bytes: string): string => toBuffer(bytes).toString("base64");

/** Go's strict decoder, which skips line breaks only. Its error, with the offset, is what `b64dec` returns. */
export function decodeBase64(text: string): string {
  const corrupt = (offset: number) => new Error(`illegal base64 data at input byte ${offset}`);
  const skipBreaks = (from: number): number => from + text.slice(from).search(/[^\r\n]|$/);
  const end = text.search(/[^A-Za-z\d+/\r\n]|$/);
  const inLastGroup = text.slice(0, end).replace(/[\r\n]/g, "").length % 4;
  if (end === text.length) {
    if (inLastGroup > 0) throw corrupt(end - inLastGroup);
  } else {
    if (text[end] !== "=" || inLastGroup < 2) throw corrupt(end);
    let after = skipBreaks(end + 1);
    if (inLastGroup === 2) {
      if (text[after] !== "=") throw corrupt(after === text.length ? after : after - 1);
      after = skipBreaks(after + 1);
    }
    if (after < text.length) throw corrupt(after);
  }
  return fromBuffer(Buffer.from(text, "base64"));
}

const BASE32 = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";

/** Regroups digits of `from` bits into digits of `to` bits. Bits left over are dropped. */
function regroup(digits: Iterable<number>, from: number, to: number): number[] {
  const result: number[] = [];
  let [held, bits] = [0, 0];
  for (const digit of digits) {
    held = (held << from) | digit;
    for (bits += from; bits >= to; bits -= to) result.push((held >> (bits - to)) & ((1 << to) - 1));
  }
  return result;
}

function encodeBase32(bytes: string): string {
  const digits = regroup(toBuffer(`${bytes}\0`), 8, 5).slice(0, Math.ceil((bytes.length * 8) / 5));
  return digits
    .map((digit) => BASE32.charAt(digit))
    .join("")
    .padEnd(Math.ceil(bytes.length / 5) * 8, "=");
}

function decodeBase32(encoded: string): string {
  const text = encoded.replace(/[\r\n]/g, "");
  const corrupt = (offset: number) => new Error(`illegal base32 data at input byte ${offset}`);
  const end = text.search(/[^A-Z2-7]|$/);
  const inLastGroup = end % 8;
  if (end === text.length) {
    if (inLastGroup > 0) throw corrupt(end - inLastGroup);
  } else {
    if (text[end] !== "=" || inLastGroup < 2 || text.length - end > 8) throw corrupt(end);
    const padding = text.slice(end, end + 8 - inLastGroup);
    if (padding.length < 8 - inLastGroup) throw corrupt(text.length);
    if (/[^=]/.test(padding)) throw corrupt(end + padding.search(/[^=]/) - 1);
    if (inLastGroup === 3 || inLastGroup === 6) throw corrupt(end);
  }
  return fromBuffer(
    Uint8Array.from(
      regroup(
        Array.from(text.slice(0, end), (digit) => BASE32.indexOf(digit)),
        5,
        8,
      ),
    ),
  );
}

function adler32(bytes: string): string {
  let [low, high] = [1, 0];
  for (let index = 0; index < bytes.length; index++) {
    low = (low + bytes.charCodeAt(index)) % 65_521;
    high = (high + low) % 65_521;
  }
  return String(high * 65_536 + low);
}

const digest = (algorithm: string): Func =>
  func(["string"], (bytes) => createHash(algorithm).update(bytes, "latin1").digest("hex"));

const JSON_KINDS: Readonly<Record<string, string>> = { map: "object", slice: "array", float64: "number" };

/** What Helm's `fromJson` and its like give for a map or a list. They return the error inside the result. */
export function decodeAs(kind: "map" | "slice", decode: () => Value, mismatchPrefix = ""): Value {
  const decodeChecked = (): Value => {
    const value = decode();
    if (value === null) return kind === "map" ? NIL_MAP : nilSlice(ANY_SLICE);
    if (kindOf(value) === kind) return value;
    const [found, wanted] = [
      JSON_KINDS[kindOf(value)] ?? kindOf(value),
      kind === "map" ? ANY_MAP : ANY_SLICE.name,
    ];
    throw new Error(`${mismatchPrefix}json: cannot unmarshal ${found} into Go value of type ${wanted}`);
  };
  return recover(decodeChecked, (message) => (kind === "map" ? new Map([["Error", message]]) : [message]));
}

const toJson = (options: Parameters<typeof encodeJson>[1], onError?: () => string): Func =>
  func(["any"], function (value) {
    this.spend(checkTree(value));
    const encode = () => encodeJson(value, options);
    return onError ? recover(encode, onError) : encode();
  });

export const encoding: Functions = {
  b64enc: func(["string"], encodeBase64),
  b64dec: func(["string"], (text) => recover(() => decodeBase64(text), String)),
  b32enc: reader(1, encodeBase32),
  b32dec: reader(1, (text) => recover(() => decodeBase32(text), String)),

  sha1sum: digest("sha1"),
  sha256sum: digest("sha256"),
  sha512sum: digest("sha512"),
  adler32sum: reader(16, adler32),

  toJson: toJson({}, () => ""),
  mustToJson: toJson({}),
  toPrettyJson: toJson({ indent: "  " }, () => ""),
  mustToPrettyJson: toJson({ indent: "  " }),
  toRawJson: toJson({ escapeHtml: false }),
  mustToRawJson: toJson({ escapeHtml: false }),
  fromJson: reader(8, (text) => decodeAs("map", () => decodeJson(text))),
  fromJsonArray: reader(8, (text) => decodeAs("slice", () => decodeJson(text))),
  mustFromJson: reader(8, decodeJson),
};

import {
  decodeRune,
  encodeRune,
  hex,
  isInvalidRune,
  isValidRune,
  replaceWideRunes,
  splitRunes,
} from "./bytes.js";

export const MAX_INT64 = 2n ** 63n - 1n;
export const MIN_INT64 = -(2n ** 63n);
export const MAX_UINT64 = 2n ** 64n - 1n;

const ESCAPES: Readonly<Record<string, string>> = {
  a: "\x07",
  b: "\b",
  f: "\f",
  n: "\n",
  r: "\r",
  t: "\t",
  v: "\v",
  "\\": "\\",
};
const ESCAPE_OF = new Map(Object.entries(ESCAPES).map(([letter, character]) => [character, `\\${letter}`]));

/** Go's `unicode.IsPrint`. */
export const isPrint = (code: number): boolean =>
  /[\p{L}\p{M}\p{N}\p{P}\p{S} ]/u.test(String.fromCodePoint(code));

/** Go's `strconv.Quote`, or with `'` as the mark `QuoteRune`. */
export function quote(bytes: string, asciiOnly = false, mark = '"'): string {
  if (!/[^ !#-&(-[\]-~]/.test(bytes)) return mark + bytes + mark;
  const escaped = bytes.replace(/[^ !#-&(-[\]-~\x80-\xff]/g, (character) => {
    if (character === '"' || character === "'") return character === mark ? `\\${mark}` : character;
    return ESCAPE_OF.get(character) ?? `\\x${hex(character.charCodeAt(0), 2)}`;
  });
  const wide = (rune: string): string => {
    if (isInvalidRune(rune)) return `\\x${hex(rune.charCodeAt(0), 2)}`;
    const code = decodeRune(rune);
    if (!asciiOnly && isPrint(code)) return rune;
    return code > 0xffff ? `\\U${hex(code, 8)}` : `\\u${hex(code, 4)}`;
  };
  return mark + replaceWideRunes(escaped, wide) + mark;
}

/** The bytes of a Go string literal, given with its quotes. Undefined if an escape is invalid. */
export function unquote(literal: string): string | undefined {
  const body = literal.slice(1, -1);
  const mark = literal.charAt(0);
  if (mark === "`") return body.replaceAll("\r", "");
  if (!body.includes("\\")) return body;
  let result = "";
  for (const [whole, escape] of body.matchAll(
    /\\(x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}|[0-3][0-7]{2}|[^]?)|[^\\]+/g,
  )) {
    const piece = escape === undefined ? whole : escape === mark ? mark : unescape(escape);
    if (piece === undefined) return undefined;
    result += piece;
  }
  return result;
}

function unescape(escape: string): string | undefined {
  if (escape.length <= 1) return ESCAPES[escape];
  if (/^\d/.test(escape)) return String.fromCharCode(Number.parseInt(escape, 8));
  const code = Number.parseInt(escape.slice(1), 16);
  if (escape.startsWith("x")) return String.fromCharCode(code);
  return isValidRune(code) ? encodeRune(code) : undefined;
}

/** The code point of a Go character literal, given with its quotes. */
export function unquoteRune(literal: string): number | undefined {
  const [rune, more] = splitRunes(unquote(literal) ?? "");
  if (rune === undefined || more !== undefined) return undefined;
  return rune.length === 1 ? rune.charCodeAt(0) : decodeRune(rune);
}

/** Reads an integer of any size in Go's syntax, with a base prefix and underscores. */
export function parseIntegerLiteral(text: string): bigint | undefined {
  if (/^[1-9]\d{0,17}$/.test(text)) return BigInt(text);
  const match =
    /^([+-]?)(0[xX](?:_?[\da-fA-F])+|0[bB](?:_?[01])+|0[oO](?:_?[0-7])+|0(?:_?[0-7])*|[1-9](?:_?\d)*)$/.exec(
      text.length > 200 ? "" : text,
    );
  if (!match) return undefined;
  const magnitude = BigInt((match[2] ?? "").replaceAll("_", "").replace(/^0(?=\d)/, "0o"));
  return match[1] === "-" ? -magnitude : magnitude;
}

/** Reads a decimal integer. One beyond the range of `int64` gives the nearest that is in it, as in Go. */
export function parseDecimal(text: string): bigint | undefined {
  if (!/^[+-]?\d+$/.test(text)) return undefined;
  const rough = Number(text);
  const value = Math.abs(rough) > 1e19 ? BigInt(Math.sign(rough)) * MAX_UINT64 : BigInt(text);
  return value > MAX_INT64 ? MAX_INT64 : value < MIN_INT64 ? MIN_INT64 : value;
}

export const isInt64 = (value: bigint): boolean => value >= MIN_INT64 && value <= MAX_INT64;

/** Go's `strconv.ParseFloat`. Undefined for bad syntax, and for a number too large. */
export function parseFloat64(text: string): number | undefined {
  if (/^[+-]?inf(inity)?$/i.test(text)) return text.startsWith("-") ? -Infinity : Infinity;
  if (/^nan$/i.test(text)) return Number.NaN;
  if (/(?<![\da-fx])_|_(?![\da-f])/i.test(text)) return undefined;
  const plain = text.replaceAll("_", "");
  const binary = /^([+-]?)0x(?=\.?[\da-f])([\da-f]*)(?:\.([\da-f]*))?p([+-]?\d+)$/i.exec(plain);
  let value = Number.NaN;
  if (binary) {
    const [, sign, whole = "", fraction = "", exponent] = binary;
    value =
      Number(`0x${whole}${fraction}`) *
      2 ** (Number(exponent) - 4 * fraction.length) *
      (sign === "-" ? -1 : 1);
  } else if (/^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(plain) && !/_e|e_/i.test(text))
    value = Number(plain);
  return Number.isFinite(value) ? value : undefined;
}

/** The number 0.`digits` × 10^`point`. Zero has no digits. */
interface Decimal {
  digits: string;
  point: number;
}

/** The fewest digits that read back as the magnitude of `value`. */
export function shortestDecimal(value: number): Decimal {
  if (value === 0) return { digits: "", point: 0 };
  const [mantissa = "", exponent] = Math.abs(value).toExponential().split("e");
  return { digits: mantissa.replace(".", ""), point: Number(exponent) + 1 };
}

/** The magnitude of `value` as `mantissa` × 2^`exponent`. */
function decompose(value: number): { mantissa: bigint; exponent: number } {
  const [bits = 0n] = new BigUint64Array(new Float64Array([Math.abs(value)]).buffer);
  const biased = Number(bits >> 52n);
  return {
    mantissa: BigInt.asUintN(52, bits) | (biased ? 1n << 52n : 0n),
    exponent: Math.max(biased, 1) - 1075,
  };
}

/** Rounds the exact value half to even. `toFixed` and `toPrecision` round half up, and stop at 100 digits. */
function roundedDecimal(value: number, digitsToKeep: (point: number) => number): Decimal {
  if (value === 0) return { digits: "", point: 0 };
  const { mantissa, exponent } = decompose(value);
  const exact = String(exponent >= 0 ? mantissa << BigInt(exponent) : mantissa * 5n ** BigInt(-exponent));
  const point = exact.length + Math.min(exponent, 0);
  const keep = Math.min(digitsToKeep(point), exact.length);
  if (keep < 0) return { digits: "", point: 0 };
  let kept = BigInt(exact.slice(0, keep));
  const dropped = exact.slice(keep).replace(/0+$/, "");
  if (dropped === "5" ? kept % 2n === 1n : dropped > "5") kept++;
  if (kept === 0n) return { digits: "", point: 0 };
  return { digits: String(kept).replace(/0+$/, ""), point: point + String(kept).length - keep };
}

const exponentSuffix = (exponent: number): string =>
  (exponent < 0 ? "-" : "+") + String(Math.abs(exponent)).padStart(2, "0");

function scientific({ digits, point }: Decimal, decimals: number): string {
  const fraction = decimals > 0 ? `.${digits.slice(1).padEnd(decimals, "0")}` : "";
  return `${digits[0] ?? "0"}${fraction}e${exponentSuffix(digits ? point - 1 : 0)}`;
}

function positional({ digits, point }: Decimal, decimals: number): string {
  const whole = point > 0 ? digits.slice(0, point).padEnd(point, "0") : "0";
  const fraction = point < 0 ? "0".repeat(-point) + digits : digits.slice(point);
  return decimals > 0 ? `${whole}.${fraction.padEnd(decimals, "0")}` : whole;
}

function hexadecimal(value: number, precision: number): string {
  let { mantissa, exponent } = decompose(value);
  if (mantissa === 0n) exponent = -52;
  else for (; mantissa < 1n << 52n; mantissa <<= 1n) exponent--;
  if (precision >= 0 && precision < 13) {
    const unit = 1n << BigInt(52 - 4 * precision);
    const rest = mantissa % unit;
    mantissa -= rest;
    if (rest * 2n > unit || (rest * 2n === unit && (mantissa & unit) !== 0n)) mantissa += unit;
    if (mantissa >> 53n) [mantissa, exponent] = [mantissa >> 1n, exponent + 1];
  }
  const digits = mantissa.toString(16).padStart(14, "0");
  const fraction = digits.slice(1).replace(/0+$/, "").padEnd(precision, "0");
  return `0x${digits.charAt(0)}${fraction && `.${fraction}`}p${exponentSuffix(exponent + 52)}`;
}

export type FloatFormat = "b" | "e" | "f" | "g" | "x";

/** Go's `strconv.FormatFloat`. A negative precision asks for the fewest digits that read back the same. */
export function formatFloat(value: number, format: FloatFormat = "g", precision = -1): string {
  if (Number.isNaN(value)) return "NaN";
  if (!Number.isFinite(value)) return value > 0 ? "+Inf" : "-Inf";
  return (value < 0 || Object.is(value, -0) ? "-" : "") + formatMagnitude(value, format, precision);
}

function formatMagnitude(value: number, format: FloatFormat, precision: number): string {
  const shortest = precision < 0;
  const decimal = (keep: (point: number) => number) =>
    shortest ? shortestDecimal(value) : roundedDecimal(value, keep);
  switch (format) {
    case "x":
      return hexadecimal(value, precision);
    case "b": {
      const { mantissa, exponent } = decompose(value);
      return `${String(mantissa)}p${exponent < 0 ? "" : "+"}${exponent}`;
    }
    case "e": {
      const number = decimal(() => precision + 1);
      return scientific(number, shortest ? number.digits.length - 1 : precision);
    }
    case "f": {
      const number = decimal((point) => point + precision);
      return positional(number, shortest ? number.digits.length - number.point : precision);
    }
    case "g": {
      const number = decimal(() => precision || 1);
      const { length } = number.digits;
      const exponent = number.point - 1;
      const isScientific = length > 0 && (exponent < -4 || exponent >= (shortest ? 6 : precision || 1));
      return isScientific ? scientific(number, length - 1) : positional(number, length - number.point);
    }
  }
}

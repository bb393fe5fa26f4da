import {
  countRunes,
  encodeRune,
  isAscii,
  isInvalidRune,
  isValidRune,
  splitRunes,
  toBuffer,
} from "./bytes.js";
import { methodOf } from "./func.js";
import { checkBytes, checkTree, UnsupportedError } from "./limits.js";
import { type FloatFormat, formatFloat, isPrint, quote } from "./strconv.js";
import {
  Bytes,
  entriesOf,
  Integer,
  isNil,
  itemsOf,
  sortedKeys,
  Struct,
  typeOf,
  type Value,
} from "./value.js";

/** One `%` directive of a format. */
interface Directive {
  verb: string;
  flags: string;
  width?: number;
  precision?: number;
  /** `%#v`. */
  goSyntax?: boolean;
  /** `%+v`. */
  fieldNames?: boolean;
}

const PLAIN: Directive = { verb: "v", flags: "" };
const MAX_WIDTH = 1_000_000;

/** What the `String` method of a value gives, if it has one. */
export const stringerOf = (value: Value): string | undefined =>
  (methodOf(value, "String")?.run as ((receiver: Value) => string) | undefined)?.(value);

/** A value as `%v` prints it. */
export function format(value: Value): string {
  if (typeof value === "string") return value;
  if (typeof value === "bigint" || typeof value === "boolean") return String(value);
  return formatOperand(value, PLAIN);
}

/** Go's `fmt.Sprint`, which puts a space between two operands when neither is a string. */
export function sprint(operands: readonly Value[]): string {
  let result = "";
  operands.forEach((operand, index) => {
    if (index > 0 && typeof operand !== "string" && typeof operands[index - 1] !== "string") result += " ";
    result += format(operand);
    checkBytes(result.length);
  });
  return result;
}

/** Go's `fmt.Sprintf`, with its `%!` notes for a format that does not fit the operands. */
export function sprintf(template: string, operands: readonly Value[]): string {
  let result = "";
  let at = 0;
  let next = 0;
  let lastBracket: number | undefined;
  // Whether an index such as `%[2]s` stood anywhere, and whether those of this directive are in range.
  const indexes = { used: false, valid: true };

  const readIndex = (): boolean => {
    if (template[at] !== "[") return false;
    indexes.used = true;
    const close =
      template.length - at < 3 || at > (lastBracket ??= template.lastIndexOf("]"))
        ? -1
        : template.indexOf("]", at);
    const digits = close < 0 ? "" : template.slice(at + 1, close);
    at = Math.max(at, close) + 1;
    const isNumber = /^\d{1,7}$/.test(digits);
    if (isNumber && Number(digits) >= 1 && Number(digits) <= operands.length) next = Number(digits) - 1;
    else indexes.valid = false;
    return isNumber;
  };
  const readWhile = (characters: string): string => {
    const start = at;
    while (at < template.length && characters.includes(template.charAt(at))) at++;
    return template.slice(start, at);
  };
  const readNumber = (): number | undefined => {
    const digits = readWhile("0123456789");
    if (Number(digits.slice(0, -1)) <= MAX_WIDTH) return digits ? Number(digits) : undefined;
    at = template.length;
    return undefined;
  };
  const readStar = (): number | undefined => {
    at++;
    const operand = next < operands.length ? operands[next++] : null;
    const value = Number(
      operand instanceof Integer ? operand.value : typeof operand === "bigint" ? operand : Number.NaN,
    );
    return Math.abs(value) <= MAX_WIDTH ? value : undefined;
  };

  for (let percent; (percent = template.indexOf("%", at)) >= 0; ) {
    result += template.slice(at, percent);
    at = percent + 1;
    indexes.valid = true;
    const directive: Directive = {
      verb: "",
      flags: readWhile("#0+- "),
      width: undefined,
      precision: undefined,
    };
    let afterIndex = readIndex();
    if (template[at] === "*") {
      const width = readStar();
      if (width === undefined) result += "%!(BADWIDTH)";
      else directive.width = Math.abs(width);
      if (width !== undefined && width < 0) directive.flags += "-";
      afterIndex = false;
    } else {
      directive.width = readNumber();
      if (afterIndex && directive.width !== undefined) indexes.valid = false;
    }
    if (template[at] === "." && at + 1 < template.length) {
      at++;
      if (afterIndex) indexes.valid = false;
      afterIndex = readIndex();
      if (template[at] === "*") {
        const precision = readStar() ?? -1;
        if (precision < 0) result += "%!(BADPREC)";
        else directive.precision = precision;
        afterIndex = false;
      } else directive.precision = readNumber() ?? 0;
    }
    if (!afterIndex) readIndex();
    if (at >= template.length) {
      result += "%!(NOVERB)";
      break;
    }
    const verb =
      template.charCodeAt(at) < 0x80
        ? template.charAt(at)
        : (splitRunes(template.slice(at, at + 4))[0] ?? "");
    at += verb.length;
    directive.verb = verb;
    if (verb === "v" && directive.flags) {
      directive.goSyntax = directive.flags.includes("#");
      directive.fieldNames = directive.flags.includes("+");
      directive.flags = directive.flags.replace(/[#+]/g, "");
    }
    if (verb === "%") result += "%";
    else if (!indexes.valid) result += `%!${verb}(BADINDEX)`;
    else if (next >= operands.length) result += `%!${verb}(MISSING)`;
    else result += formatOperand(operands[next++] ?? null, directive);
    checkBytes(result.length);
  }
  result += template.slice(at);
  if (indexes.used || next >= operands.length) return result;
  const extra = operands
    .slice(next)
    .map((each) => (each === null ? "<nil>" : `${typeOf(each)}=${format(each)}`));
  return `${result}%!(EXTRA ${extra.join(", ")})`;
}

function formatOperand(value: Value, directive: Directive): string {
  const { verb } = directive;
  if (value === null) return verb === "v" || verb === "T" ? pad("<nil>", directive) : `%!${verb}(<nil>)`;
  if (verb === "T") return formatString(typeOf(value), { ...directive, verb: "s" }) ?? "";
  if (typeof value === "object") checkTree(value);
  if (verb === "p" && typeof value === "object" && !(value instanceof Integer)) {
    throw new UnsupportedError("%p prints a memory address");
  }
  if (verb === "p" || verb === "w") return badVerb(value, directive);
  return formatValue(value, directive);
}

const badVerb = (value: Value, directive: Directive): string =>
  `%!${directive.verb}(${typeOf(value)}=${formatValue(value instanceof Integer ? value.value : value, { ...directive, verb: "v" })})`;

function formatValue(value: Value, directive: Directive): string {
  return formatIfVerbFits(value, directive) ?? badVerb(value, directive);
}

function formatIfVerbFits(value: Value, directive: Directive): string | undefined {
  const { verb } = directive;
  switch (typeof value) {
    case "string":
      return formatString(value, directive);
    case "boolean":
      return verb === "v" || verb === "t" ? pad(String(value), directive) : undefined;
    case "bigint":
      return formatInteger(value, directive);
    case "number":
      return formatFloat64(value, directive);
  }
  const { goSyntax } = directive;
  if (value === null) return goSyntax ? "interface {}(nil)" : "<nil>";
  const text = "vsxXq".includes(verb) && !goSyntax ? stringerOf(value) : undefined;
  if (text !== undefined) return formatString(text, directive);
  if (value instanceof Integer) {
    const isHex = goSyntax && value.type.kind.startsWith("u");
    return formatInteger(
      value.value,
      isHex ? { ...directive, verb: "x", flags: `${directive.flags}#` } : directive,
    );
  }
  if (value instanceof Bytes && "sxXq".includes(verb)) return formatString(value.data, directive);
  return formatComposite(value, directive);
}

function formatComposite(value: Value, directive: Directive): string {
  const { goSyntax } = directive;
  const type = value instanceof Bytes ? "[]byte" : typeOf(value);
  if (goSyntax && isNil(value)) return `${type}(nil)`;
  let length = 0;
  const each = (item: Value): string => {
    const text = formatValue(item, directive);
    checkBytes((length += text.length));
    return text;
  };
  if (value instanceof Struct) {
    const isNamed = goSyntax || directive.fieldNames;
    const fields = value.allFields.map(({ name, read }) => (isNamed ? `${name}:` : "") + each(read()));
    if (goSyntax) return `${type.replace("*", "&")}{${fields.join(", ")}}`;
    return `${type.startsWith("*") ? "&" : ""}{${fields.join(" ")}}`;
  }
  const entries = entriesOf(value);
  const parts = entries
    ? sortedKeys(entries).map((key) => `${each(key)}:${each(entries.get(key) ?? null)}`)
    : (itemsOf(value) ?? []).map(each);
  return goSyntax ? `${type}{${parts.join(", ")}}` : `${entries ? "map" : ""}[${parts.join(" ")}]`;
}

const padsWithZeros = ({ flags }: Directive): boolean => flags.includes("0") && !flags.includes("-");

function pad(text: string, directive: Directive, filler = padsWithZeros(directive) ? "0" : " "): string {
  if (!directive.width) return text;
  const padding = filler.repeat(Math.max(0, directive.width - countRunes(text)));
  return directive.flags.includes("-") ? text + padding : padding + text;
}

function formatString(bytes: string, directive: Directive): string | undefined {
  const { verb, flags, precision } = directive;
  if (verb === "x" || verb === "X") {
    const prefix = flags.includes("#") ? "0x" : "";
    const digits = toBuffer(bytes.slice(0, precision)).toString("hex");
    const text = flags.includes(" ")
      ? digits.replace(/../g, ` ${prefix}$&`).slice(1)
      : digits && prefix + digits;
    return pad(verb === "X" ? text.toUpperCase() : text, directive);
  }
  let text = bytes;
  if (precision !== undefined)
    text = isAscii(text) ? text.slice(0, precision) : splitRunes(text).slice(0, precision).join("");
  if (directive.goSyntax) return pad(quote(text), directive);
  if (verb === "s" || verb === "v") return pad(text, directive);
  if (verb !== "q") return undefined;
  return pad(
    flags.includes("#") && canBackquote(text) ? `\`${text}\`` : quote(text, flags.includes("+")),
    directive,
  );
}

const canBackquote = (bytes: string): boolean =>
  !/[^\t -_a-~\x80-\xff]|\xef\xbb\xbf/.test(bytes) && !splitRunes(bytes).some(isInvalidRune);

/** The sign of a number that is not negative.  */
const positiveSign = ({ flags }: Directive): string =>
  flags.includes("+") ? "+" : flags.includes(" ") ? " " : "";

const BASES: Readonly<Record<string, number>> = { v: 10, d: 10, b: 2, o: 8, O: 8, x: 16, X: 16 };

function formatInteger(value: bigint, directive: Directive): string | undefined {
  const { verb, flags, width, precision } = directive;
  const code = Number(value);
  if (verb === "c") return pad(encodeRune(code), directive);
  if (verb === "q") return pad(quote(encodeRune(code), flags.includes("+"), "'"), directive);
  if (verb === "U") {
    const digits = BigInt.asUintN(64, value).toString(16).toUpperCase();
    const glyph = flags.includes("#") && isValidRune(code) && isPrint(code) ? ` '${encodeRune(code)}'` : "";
    return pad(`U+${digits.padStart(Math.max(precision ?? 0, 4), "0")}${glyph}`, directive, " ");
  }
  const base = BASES[verb];
  if (base === undefined) return undefined;
  if (precision === 0 && value === 0n) return pad("", directive, " ");
  const sign = value < 0n ? "-" : positiveSign(directive);
  const minimum = precision ?? (padsWithZeros(directive) ? (width ?? 0) - sign.length : 0);
  let digits = (value < 0n ? -value : value).toString(base).padStart(minimum, "0");
  if (flags.includes("#")) {
    if (base === 2) digits = `0b${digits}`;
    else if (base === 16) digits = `0x${digits}`;
    else if (base === 8 && !digits.startsWith("0")) digits = `0${digits}`;
  }
  if (verb === "O") digits = `0o${digits}`;
  return pad(sign + (verb === "X" ? digits.toUpperCase() : digits), directive, " ");
}

function formatFloat64(value: number, directive: Directive): string | undefined {
  const { verb, flags, width = 0 } = directive;
  if (!"vbgGxXfFeE".includes(verb)) return undefined;
  const style = (verb === "v" ? "g" : verb.toLowerCase()) as FloatFormat;
  const precision = directive.precision ?? (style === "e" || style === "f" ? 6 : -1);
  const signed = formatFloat(value, style, precision);
  let digits = signed.replace(/^[+-]/, "");
  const sign = signed.startsWith("-") ? "-" : positiveSign(directive);
  if (!Number.isFinite(value)) return pad((sign || (value > 0 ? "+" : "")) + digits, directive, " ");
  if (flags.includes("#") && verb !== "b") {
    digits = withDecimalPoint(digits, style === "g" || verb === "x" ? (precision < 0 ? 6 : precision) : 0);
  }
  if ("GXE".includes(verb)) digits = digits.toUpperCase();
  return padsWithZeros(directive)
    ? sign + digits.padStart(width - sign.length, "0")
    : pad(sign + digits, directive);
}

/** The `#` flag keeps the decimal point, and zeros up to the number of significant digits. */
function withDecimalPoint(number: string, significant: number): string {
  const end = number.search(number.startsWith("0x") ? /p/ : /e|$/);
  const mantissa = number.slice(0, end);
  const written = mantissa === "0" ? 1 : mantissa.replace(".", "").replace(/^0+/, "").length;
  const zeros = "0".repeat(Math.max(0, significant - written));
  return mantissa + (mantissa.includes(".") ? "" : ".") + zeros + number.slice(end);
}

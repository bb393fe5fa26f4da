// kubectl and helm read YAML with go-yaml v2, whose plain scalars are neither those of YAML 1.1 nor of 1.2.

const words = new Map<string, boolean | null | number>([
  ...spellings("y Y yes Yes YES on On ON true True TRUE", true),
  ...spellings("n N no No NO off Off OFF false False FALSE", false),
  ...spellings(" ~ null Null NULL", null),
  ...spellings(".nan .NaN .NAN", Number.NaN),
  ...spellings(".inf .Inf .INF +.inf +.Inf +.INF", Infinity),
  ...spellings("-.inf -.Inf -.INF", -Infinity),
]);

function spellings<T>(texts: string, value: T): [string, T][] {
  return texts.split(" ").map((text) => [text, value]);
}

const INTEGER = /^([-+]?)(?:(0x[\da-f]+|0o[0-7]+|0b[01]+|[1-9]\d*)|0([0-7]*))$/i;
const SMALL_DECIMAL = /^[1-9]\d{0,14}$/;
const FLOAT = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?$/i;
const FRACTION = /^\.\d+(?:_\d+)*(?:e[-+]?\d+(?:_\d+)*)?$/i;

/** What an unquoted scalar means. An integer that a JavaScript number would alter is a `bigint`. */
export function resolvePlain(text: string): string | number | bigint | boolean | null {
  const word = text.length <= 5 ? words.get(text) : undefined;
  if (word !== undefined) return word;
  // Every number starts with a character from "+" to "9".
  const first = text.charCodeAt(0);
  if (first < 0x2b || first > 0x39) return text;
  if (SMALL_DECIMAL.test(text)) return Number(text);
  if (text.startsWith(".") && !FRACTION.test(text)) return text;

  // go-yaml also takes a sign after `0b`.
  const digits = text
    .replaceAll("_", "")
    .replace(/^0b([-+])(?=[01]+$)/, (_prefix, sign: string) => `${sign}0b`);
  const integer = parseInteger(digits);
  if (integer !== undefined) return String(Number(integer)) === String(integer) ? Number(integer) : integer;
  return FLOAT.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) : text;
}

/** Go's `ParseInt` and `ParseUint` with base 0, for 64 bits. */
function parseInteger(text: string): bigint | undefined {
  const match = INTEGER.exec(text);
  if (!match) return undefined;
  const [, sign, prefixed, octal = ""] = match;
  const size = BigInt(prefixed ?? `0o0${octal}`);
  if (sign === "-") return size <= 2n ** 63n ? -size : undefined;
  return size < 2n ** (sign === "+" ? 63n : 64n) ? size : undefined;
}

/** A number where `sigs.k8s.io/yaml` wants a string, as in a key. It keeps the digits of a 32-bit float. */
export function formatFloat32(value: number): string {
  const float = Math.fround(value);
  if (!Number.isFinite(float)) return Number.isNaN(float) ? ".nan" : float > 0 ? ".inf" : "-.inf";
  let digits = 0;
  while (Math.fround(Number(float.toExponential(digits))) !== float) digits++;
  const scientific = float.toExponential(digits);
  const exponent = Number(scientific.split("e")[1]);
  return exponent < -4 || exponent > 5
    ? scientific.replace(/(?<=e[-+])\d$/, "0$&")
    : String(Number(scientific));
}

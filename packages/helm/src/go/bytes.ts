// A Go string is a sequence of bytes: `len`, `trunc` and `sha256sum` count them, and `b64dec` may give any. So
// every string inside a template is a byte string, a JavaScript string with one character (0 to 255) for each
// byte. `toBytes` and `toText` convert at the edges. For ASCII the two forms are the same.

const nonAscii = /[\u0080-\uffff]/;

export const REPLACEMENT_RUNE = 0xfffd;

export const isAscii = (text: string): boolean => !nonAscii.test(text);

/** The UTF-8 bytes of ordinary text, as a byte string. */
export const toBytes = (text: string): string =>
  isAscii(text) ? text : Buffer.from(text).toString("latin1");

/** The ordinary text of a byte string. Bytes that are not UTF-8 become U+FFFD. */
export const toText = (bytes: string): string => (isAscii(bytes) ? bytes : toBuffer(bytes).toString());

export const toBuffer = (bytes: string): Buffer => Buffer.from(bytes, "latin1");

export const fromBuffer = (data: Uint8Array): string =>
  Buffer.from(data.buffer, data.byteOffset, data.byteLength).toString("latin1");

/** One UTF-8 sequence, or else one byte that starts none. */
const rune =
  /[\xc2-\xdf][\x80-\xbf]|(?:\xe0[\xa0-\xbf]|[\xe1-\xec\xee\xef][\x80-\xbf]|\xed[\x80-\x9f]|(?:\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf]|\xf4[\x80-\x8f])[\x80-\xbf])[\x80-\xbf]|[^]/g;

/** Splits a byte string as Go's `range` does: into UTF-8 sequences, and invalid bytes one by one. */
export const splitRunes = (bytes: string): string[] =>
  isAscii(bytes) ? bytes.split("") : (bytes.match(rune) ?? []);

export const countRunes = (bytes: string): number =>
  isAscii(bytes) ? bytes.length : splitRunes(bytes).length;

/** Whether an item of `splitRunes` is a byte that is not UTF-8. */
export const isInvalidRune = (bytes: string): boolean => bytes.length === 1 && bytes >= "\x80";

/** The code point of an item of `splitRunes`. */
export const decodeRune = (bytes: string): number => toText(bytes).codePointAt(0) ?? REPLACEMENT_RUNE;

export const isValidRune = (code: number): boolean =>
  code >= 0 && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);

export const encodeRune = (code: number): string =>
  toBytes(String.fromCodePoint(isValidRune(code) ? code : REPLACEMENT_RUNE));

/** Replaces each rune outside ASCII with what `replace` makes of its bytes. */
export const replaceWideRunes = (bytes: string, replace: (rune: string) => string): string =>
  bytes.replace(/[\x80-\xff]+/g, (run) => splitRunes(run).map(replace).join(""));

/** Replaces each byte that is not UTF-8 with U+FFFD, as a conversion to `[]rune` and back does. */
export const toValidUtf8 = (bytes: string): string =>
  replaceWideRunes(bytes, (each) => (isInvalidRune(each) ? "\xef\xbf\xbd" : each));

/** Orders byte strings as Go does. */
export const compareBytes = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0);

export const hex = (code: number, width: number): string => code.toString(16).padStart(width, "0");

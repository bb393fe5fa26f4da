/**
 * A shorter value is not looked for inside other text. Secrets also hold ports and words such as `true`: masking
 * those everywhere leaves nothing to read, and shows what they are.
 */
const MIN_LENGTH = 6;

/** Where a secret is in a string. */
export type Range = readonly [start: number, end: number];

/** Finds secrets in text, in every encoding in which programs commonly print them. */
export interface SecretSearch {
  /** Every string that is looked for inside other text. */
  readonly encodings: ReadonlySet<string>;
  readonly isEmpty: () => boolean;
  add(value: string | Uint8Array): void;
  /** Sorted, and with no overlap. The time is linear in the text, however many secrets there are. */
  find(text: string): Range[];
}

export function createSecretSearch(): SecretSearch {
  const values = new Set<string>();
  const encodings = new Set<string>();
  /** For the hash of an encoding's first characters: the lengths of the encodings that start so. */
  const lengths = new Map<number, Set<number>>();

  function index(encoding: string): void {
    if (encoding.length < MIN_LENGTH) return;
    encodings.add(encoding);
    const hash = hashAt(encoding, 0);
    if (!lengths.get(hash)?.add(encoding.length)) lengths.set(hash, new Set([encoding.length]));
  }

  function addString(value: string): void {
    if (value === "" || values.has(value)) return;
    values.add(value);
    const bytes = Buffer.from(value);
    [value, ...jsonEncodings(value), ...urlEncodings(bytes), ...base64Encodings(bytes)].forEach(index);
    // Programs drop the newline that ends a file, and indent or prefix each line of a key.
    addString(value.trim());
    if (value.includes("\n")) for (const line of value.split("\n")) index(line.trim());
  }

  function scan(text: string): Range[] {
    const ranges: Range[] = [];
    for (let start = 0; start + MIN_LENGTH <= text.length; start++) {
      const candidates = lengths.get(hashAt(text, start));
      if (!candidates) continue;
      for (const length of candidates) {
        const end = start + length;
        if (end <= text.length && encodings.has(text.slice(start, end))) ranges.push([start, end]);
      }
    }
    return ranges;
  }

  /** `base64` and PEM wrap their output, so such lines are searched joined. */
  function scanWrappedBase64(text: string): Range[] {
    return [...text.matchAll(WRAPPED_BASE64)].flatMap(({ 0: block, index: offset }) => {
      const positions = Array.from(block.matchAll(/\S/g), (character) => offset + character.index);
      return scan(block.replace(/\s/g, "")).map(
        ([start, end]): Range => [positions[start] ?? 0, (positions[end - 1] ?? 0) + 1],
      );
    });
  }

  return {
    encodings,
    isEmpty: () => values.size === 0,
    add(value) {
      if (typeof value === "string") return addString(value);
      const bytes = Buffer.from(value.buffer, value.byteOffset, value.length);
      addString(bytes.toString());
      [bytes.toString("hex"), bytes.toString("latin1"), ...base64Encodings(bytes)].forEach(index);
    },
    find(text) {
      if (values.size === 0) return [];
      const trimmed = text.trim();
      if (trimmed !== "" && values.has(trimmed)) {
        const start = text.indexOf(trimmed);
        return [[start, start + trimmed.length]];
      }
      return merge([...scan(text), ...(text.includes("\n") ? scanWrappedBase64(text) : [])]);
    },
  };
}

/** Tests a string or bytes for one fixed marker. In a string it may be encoded, as in a Secret's data or a URL. */
export function markerTest(marker: string): (value: unknown) => boolean {
  let pattern: RegExp | undefined;
  function compile(): RegExp {
    const search = createSecretSearch();
    search.add(marker);
    return new RegExp(
      Array.from(search.encodings, (encoding) => encoding.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|"),
    );
  }
  return (value) =>
    value instanceof Uint8Array
      ? Buffer.from(value.buffer, value.byteOffset, value.length).includes(marker)
      : typeof value === "string" && value.length >= marker.length && (pattern ??= compile()).test(value);
}

const WRAPPED_BASE64 = /(?<![\w+/-])(?:[\w+/-]{40,}\r?\n[ \t]*)+[\w+/=-]*/g;

/** As JavaScript writes a string, as Go does, which also escapes HTML, and as Python does, which writes only ASCII. */
function jsonEncodings(value: string): string[] {
  const json = JSON.stringify(value).slice(1, -1);
  const escape = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return [json, json.replace(/[<>&\u2028\u2029]/g, escape), json.replace(/[^ -~]/g, escape)];
}

/** URL encoders differ in the punctuation that they leave as it is. Those that leave a space write it as `+`. */
const URL_UNESCAPED = [
  "~!'()*", // encodeURIComponent
  "~", // RFC 3986
  "~ ", // Go's urlquery
  "~$&+,;=", // A password in Go's URL, and so in Sprig's urlJoin
  "~$&+:=@", // Go's PathEscape
  "~!$%&'()*+,", // A password in JavaScript's URL
  "* ", // URLSearchParams
  "~/", // Python's quote, and so Jinja's urlencode
];

function urlEncodings(bytes: Buffer): string[] {
  const text = bytes.toString("latin1");
  return URL_UNESCAPED.map((unescaped) =>
    text.replace(/[^\w.-]/g, (byte) => {
      if (unescaped.includes(byte)) return byte === " " ? "+" : byte;
      return `%${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`;
    }),
  );
}

/** Base64 of the bytes alone, and the characters that they fix at each of the three alignments inside longer data. */
function base64Encodings(bytes: Buffer): string[] {
  const embedded = [0, 1, 2].map((offset) => {
    const encoded = Buffer.concat([Buffer.alloc(offset), bytes]).toString("base64");
    return encoded.slice(Math.ceil((offset * 4) / 3), Math.floor(((offset + bytes.length) * 4) / 3));
  });
  const urlSafe = (encoded: string) => encoded.replaceAll("+", "-").replaceAll("/", "_");
  return [
    bytes.toString("base64"),
    ...(bytes.length < MIN_LENGTH ? [] : [...embedded, ...embedded.map(urlSafe)]),
  ];
}

function hashAt(text: string, start: number): number {
  let hash = 0;
  for (let at = start; at < start + MIN_LENGTH; at++) hash = (Math.imul(hash, 31) + text.charCodeAt(at)) | 0;
  return hash >> 1;
}

function merge(ranges: Range[]): Range[] {
  const merged: [number, number][] = [];
  for (const [start, end] of ranges.sort(([a], [b]) => a - b)) {
    const last = merged.at(-1);
    if (last && start <= last[1]) last[1] = Math.max(last[1], end);
    else merged.push([start, end]);
  }
  return merged;
}

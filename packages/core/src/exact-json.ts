// JSON whose 64-bit integers keep every digit. Node 20 has neither `JSON.rawJSON` nor a reviver that sees the source,
// so each passes through a string that no data can hold.

type Replacer = (this: Record<string, unknown>, key: string, value: unknown) => unknown;

/** `JSON.stringify`, which also writes a `bigint`, as a number. */
export function stringifyExact(value: unknown, replace?: Replacer): string {
  let marker: string | undefined;
  const json = JSON.stringify(value, function (this: Record<string, unknown>, key, given: unknown) {
    const item = replace ? replace.call(this, key, given) : given;
    return typeof item === "bigint" ? `${(marker ??= crypto.randomUUID())}${item}` : item;
  });
  return marker === undefined ? json : json.replace(new RegExp(`"${marker}(-?\\d+)"`, "g"), "$1");
}

const LONG_INTEGER = /(?:^|[:,[])-?\d{16}/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** Reads what {@link stringifyExact} wrote. An integer that a JavaScript number would alter is a `bigint`. */
export function parseExact(json: string): unknown {
  if (!LONG_INTEGER.test(json)) return JSON.parse(json);
  const marker = crypto.randomUUID();
  const marked = json.replace(STRING_OR_NUMBER, (token) =>
    /^-?\d{16,}$/.test(token) && String(Number(token)) !== token ? `"${marker}${token}"` : token,
  );
  return JSON.parse(marked, (_key, item: unknown) =>
    typeof item === "string" && item.startsWith(marker) ? BigInt(item.slice(marker.length)) : item,
  );
}

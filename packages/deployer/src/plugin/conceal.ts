import { isPlainObject, isSecret, secret } from "@longshore/core";
import { mapValues } from "@longshore/core/internal";
import { isInline } from "@longshore/yaml/text";

/** A stack shows how inputs changed, and must not show a Secret's data. A text that holds a Secret is hidden whole. */
export function concealSource<T>(source: T): T {
  if (Array.isArray(source)) return source.map(concealSource) as T;
  if (typeof source === "string" || source instanceof Uint8Array)
    return holdsSecret(source) ? (secret(source) as T) : source;
  if (isSecret(source) || !isPlainObject(source)) return source;
  return mapValues(source, (value, key) => {
    if (key === "items") return concealSource(value);
    const isData = (key === "data" || key === "stringData") && (source.kind ?? "Secret") === "Secret";
    if (!isData || isSecret(value) || !isPlainObject(value)) return value;
    return mapValues(value, (item) => (isSecret(item) || item === null ? item : secret(item)));
  }) as T;
}

function holdsSecret(source: string | Uint8Array): boolean {
  if (typeof source === "string" && !isInline(source)) return false;
  // Without its zero bytes, UTF-16 spells these words as UTF-8 does.
  const text = typeof source === "string" ? source : new TextDecoder().decode(source).replaceAll("\0", "");
  return /kind["']?\s*:\s*["']?Secret/.test(text);
}

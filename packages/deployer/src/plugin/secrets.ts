import { isPlainObject, isSecret, secret } from "@longshore/core";
import { isInline } from "@longshore/yaml/text";
import { isUrl } from "../manifests/index.js";

/** Wraps the data of Secrets in `secret()`, since a stack shows how inputs changed. YAML that holds a Secret is wrapped whole. */
export function wrapSecretData<T>(source: T): T {
  if (Array.isArray(source)) return source.map(wrapSecretData) as T;
  if (typeof source === "string" || source instanceof Uint8Array)
    return holdsSecret(source) ? (secret(source) as T) : source;
  if (isSecret(source) || !isPlainObject(source)) return source;
  const fields = Object.entries(source).map(([key, value]) => {
    if (key === "items") return [key, wrapSecretData(value)];
    const isData = (key === "data" || key === "stringData") && (source.kind ?? "Secret") === "Secret";
    return [key, isData ? wrapValues(value, (item) => item !== null) : value];
  });
  return Object.fromEntries(fields) as T;
}

/** A copy of a mapping with the values that pass `test` wrapped in `secret()`. */
export function wrapValues<T>(mapping: T, test: (value: unknown, key: string) => boolean): T {
  if (isSecret(mapping) || !isPlainObject(mapping)) return mapping;
  const entries = Object.entries(mapping).map(([key, value]) => [
    key,
    test(value, key) ? secret(value) : value,
  ]);
  return Object.fromEntries(entries) as T;
}

function holdsSecret(source: string | Uint8Array): boolean {
  // A URL's login or query may be a credential.
  if (typeof source === "string" && !isInline(source)) return isUrl(source) && /\/\/[^/]*@|\?/.test(source);
  // Without its zero bytes, UTF-16 encodes these words as UTF-8 does.
  const text = typeof source === "string" ? source : new TextDecoder().decode(source).replaceAll("\0", "");
  return /kind["']?\s*:\s*["']?Secret/.test(text);
}

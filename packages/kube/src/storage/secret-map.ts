import type { Json } from "@longshore/core";
import type { Cluster, RequestOptions } from "../cluster.js";
import { corrupt, parseStored, type SecretLocation, secretLayers } from "./secret-layers.js";

/** The open layer is rewritten by every write, so it is sealed once its JSON is this long. */
const OPEN_LIMIT = 64 * 1024;

type Changes = ReadonlyMap<string, Json | undefined>;

/** Changes on top of the layers below. Stored as a list of `[key, value]`, and `[key]` for a removal. */
interface Layer {
  changes: Changes;
  text: string;
}

/** A map of JSON values in Secrets, as it was when opened. */
export interface SecretMap {
  readonly entries: ReadonlyMap<string, Json>;
  write(changes: Changes, options?: RequestOptions): Promise<void>;
  /** Removes the Secrets if no key is left. */
  dropIfEmpty(): Promise<void>;
}

/**
 * Reads a map. A write goes to the open layer, and a layer is merged into the one below once it is half
 * as large. So there are O(log n) layers, and each change is rewritten O(log n) times.
 */
export async function openSecretMap(
  cluster: Cluster,
  location: SecretLocation,
  options: RequestOptions,
): Promise<SecretMap> {
  const subject = `Secret ${location.namespace}/${location.name}`;
  const store = secretLayers(cluster, location);
  const stored = await store.read(options);
  let sealed = (stored?.sealed ?? []).map((text) => decode(text, subject));
  let open = decode(stored?.open ?? "[]", subject);
  const current = () => present(merge(...[...sealed, open].map((layer) => layer.changes)));

  return {
    entries: current(),
    async write(changes, writeOptions) {
      const kept = [...sealed];
      const layerOf = (merged: Changes) => encode(kept.length === 0 ? present(merged) : merged);
      // Through JSON, so that what the caller does to its values later changes nothing here.
      let top = layerOf(merge(open.changes, decode(encode(changes).text, subject).changes));
      for (let below = kept.at(-1); below && below.text.length < 2 * top.text.length; below = kept.at(-1)) {
        kept.pop();
        top = layerOf(merge(below.changes, top.changes));
      }
      const seal = top.text.length > OPEN_LIMIT;
      await store.write(top.text, { ...writeOptions, keep: kept.length, seal });
      sealed = seal ? [...kept, top] : kept;
      open = seal ? encode(new Map()) : top;
    },
    async dropIfEmpty() {
      if (current().size === 0) await store.delete();
    },
  };
}

const merge = (...layers: Changes[]): Changes => new Map(layers.flatMap((changes) => [...changes]));

const present = (changes: Changes) =>
  new Map([...changes].filter((entry): entry is [string, Json] => entry[1] !== undefined));

function encode(changes: Changes): Layer {
  const rows = [...changes].map(([key, value]) => (value === undefined ? [key] : [key, value]));
  return { changes, text: JSON.stringify(rows) };
}

function decode(text: string, subject: string): Layer {
  const rows = parseStored(text, subject);
  if (!Array.isArray(rows) || !rows.every((row) => Array.isArray(row) && typeof row[0] === "string")) {
    throw corrupt(subject, "it does not hold a stack's state");
  }
  return { changes: new Map(rows as [string, Json | undefined][]), text };
}

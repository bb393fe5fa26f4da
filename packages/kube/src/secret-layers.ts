import { isLongshoreError, LongshoreError, messageOf } from "@longshore/core";
import { isRecord, mapConcurrent, sha256 } from "@longshore/core/internal";
import type { Cluster, LiveObject, RequestOptions } from "./cluster.js";

const SECRET = { apiVersion: "v1", kind: "Secret" };
const VERSION = 1;
const OWNER = "longshore.dev/part-of";
const GENERATION = "longshore.dev/generation";
/** A Secret holds 1 MiB. The rest is room for the index. */
const PART_SIZE = 960 * 1024;
const CONCURRENCY = 4;

/** Where something is kept: the name of its head Secret, of at most 200 characters. */
export interface SecretLocation {
  name: string;
  namespace: string;
  /** Put on every Secret. */
  labels?: Record<string, string>;
}

/** What the head Secret says. A sealed layer is the gzipped text, split over the Secrets that it names. */
interface Index {
  version: number;
  generation: number;
  /** Tells our write from another's when the answer to it was lost. */
  write: string;
  sealed: string[][];
}

/** Texts kept in Secrets: sealed ones, which never change, and a small open one in the head Secret. */
export interface Layers {
  sealed: string[];
  open?: string;
}

/**
 * A write creates its parts first and then replaces the head, guarded by the resourceVersion that this
 * handle last saw. So a reader gets the old layers or the new, and a stale writer gets `KUBE_CONFLICT`.
 */
export interface SecretLayers {
  read(options?: RequestOptions): Promise<Layers | undefined>;
  /** Keeps the first `keep` sealed layers and puts `text` on top: sealed if asked, or if it is too large. */
  write(text: string, options: RequestOptions & { keep: number; seal: boolean }): Promise<void>;
  /** Removes what this handle last read or wrote, and any stray parts. */
  delete(options?: RequestOptions): Promise<void>;
}

export function secretLayers(cluster: Cluster, { name, namespace, labels }: SecretLocation): SecretLayers {
  const subject = `Secret ${namespace}/${name}`;
  const owner = sha256(name).slice(0, 32);
  const ref = (secretName: string) => ({ ...SECRET, namespace, name: secretName });
  let seen: { metadata: LiveObject["metadata"]; index: Index } | undefined;

  async function readPart(part: string, signal: AbortSignal | undefined): Promise<Buffer | undefined> {
    const secret = await cluster.get(ref(part), { signal });
    return secret && field(secret, "content");
  }

  async function unpack(content: Buffer): Promise<string> {
    try {
      return (await zlib("gunzip", content)).toString();
    } catch (error) {
      throw corrupt(subject, `its content is damaged (${messageOf(error)})`);
    }
  }

  async function writeParts(
    content: Buffer,
    index: Index,
    signal: AbortSignal | undefined,
  ): Promise<string[]> {
    const parts = Array.from(
      { length: Math.ceil(content.length / PART_SIZE) },
      (_, at) => `${name}.${index.write}.${at}`,
    );
    const partLabels = { ...labels, [OWNER]: owner, [GENERATION]: String(index.generation) };
    await mapConcurrent(parts, CONCURRENCY, async (part, at) => {
      const data = { content: content.subarray(at * PART_SIZE, (at + 1) * PART_SIZE).toString("base64") };
      const metadata = { name: part, namespace, labels: partLabels };
      await cluster
        .create({ ...SECRET, metadata, type: "longshore.dev/part", immutable: true, data }, { signal })
        .catch((error: unknown) => {
          if (!isLongshoreError(error, "KUBE_ALREADY_EXISTS")) throw error;
        });
    });
    return parts;
  }

  async function switchHead(
    index: Index,
    open: Buffer | undefined,
    signal: AbortSignal | undefined,
  ): Promise<LiveObject> {
    const { uid, resourceVersion } = seen?.metadata ?? {};
    const head = {
      ...SECRET,
      metadata: { name, namespace, labels, uid, resourceVersion },
      type: "longshore.dev/head",
      data: {
        index: Buffer.from(JSON.stringify(index)).toString("base64"),
        content: open?.toString("base64"),
      },
    };
    try {
      return await (seen ? cluster.replace(head, { signal }) : cluster.create(head, { signal }));
    } catch (error) {
      if (!isLongshoreError(error) || !/^KUBE_(CONFLICT|ALREADY_EXISTS)$/.test(error.code)) throw error;
      const live = await cluster.get(ref(name), { signal });
      if (live && readIndex(live, subject).write === index.write) return live;
      const message = `${subject} was changed by someone else since it was read, so nothing was stored. Run again.`;
      throw new LongshoreError("KUBE_CONFLICT", message, {
        subject,
        retryable: true,
        cause: error,
        details: error.details,
      });
    }
  }

  /** Removes parts that nothing names, those of killed writers too. A later generation may be a write in flight. */
  async function sweep(generation: number, named: string[], signal: AbortSignal | undefined): Promise<void> {
    const parts = await cluster.list(
      { ...SECRET, namespace, labels: { [OWNER]: owner } },
      { metadataOnly: true, signal },
    );
    const unused = parts.filter(
      ({ metadata }) => !named.includes(metadata.name) && Number(metadata.labels?.[GENERATION]) <= generation,
    );
    await mapConcurrent(unused, CONCURRENCY, ({ metadata }) =>
      cluster.delete(ref(metadata.name), { signal }),
    );
  }

  return {
    async read({ signal } = {}) {
      for (let incomplete: string | undefined; ; ) {
        const head = await cluster.get(ref(name), { signal });
        seen = head && { metadata: head.metadata, index: readIndex(head, subject) };
        if (!head || !seen) return undefined;

        const layers = await mapConcurrent(seen.index.sealed, CONCURRENCY, (parts) =>
          mapConcurrent(parts, CONCURRENCY, (part) => readPart(part, signal)),
        );
        const missing = seen.index.sealed.flat()[layers.flat().indexOf(undefined)];
        if (missing === undefined) {
          const open = field(head, "content");
          const sealed = await Promise.all(layers.map((parts) => unpack(Buffer.concat(parts as Buffer[]))));
          return { sealed, open: open && (await unpack(open)) };
        }
        // A writer may have moved on and swept the part. If the head still names it, it is really gone.
        if (incomplete === head.metadata.resourceVersion)
          throw corrupt(subject, `its part ${missing} is missing`);
        incomplete = head.metadata.resourceVersion;
      }
    },

    async write(text, { keep, seal, signal }) {
      const before = seen?.index.sealed ?? [];
      const generation = (seen?.index.generation ?? 0) + 1;
      const index = {
        version: VERSION,
        generation,
        write: crypto.randomUUID().slice(-12),
        sealed: before.slice(0, keep),
      };
      const content = await zlib("gzip", text);
      const sealing = seal || content.length > PART_SIZE;
      if (sealing) index.sealed.push(await writeParts(content, index, signal));
      seen = { metadata: (await switchHead(index, sealing ? undefined : content, signal)).metadata, index };
      // The write has landed. What a failed sweep leaves, the next one takes.
      if (keep < before.length) await sweep(generation, index.sealed.flat(), signal).catch(() => undefined);
    },

    async delete({ signal } = {}) {
      if (seen) {
        const { uid, resourceVersion } = seen.metadata;
        await cluster.delete(ref(name), { preconditions: { uid, resourceVersion }, signal });
        seen = undefined;
      } else if (await cluster.get(ref(name), { signal })) return;
      await sweep(Infinity, [], signal);
    },
  };
}

async function zlib(verb: "gzip" | "gunzip", data: string | Buffer): Promise<Buffer> {
  const [{ promisify }, module] = await Promise.all([import("node:util"), import("node:zlib")]);
  return promisify(module[verb])(data);
}

function field(secret: LiveObject, key: string): Buffer | undefined {
  const value = isRecord(secret.data) ? secret.data[key] : undefined;
  return typeof value === "string" ? Buffer.from(value, "base64") : undefined;
}

function readIndex(head: LiveObject, subject: string): Index {
  const index = parseStored(field(head, "index")?.toString() ?? "", subject);
  if (isRecord(index) && typeof index.version === "number" && index.version > VERSION) {
    const message = `${subject} has format version ${index.version}, and this release reads up to ${VERSION}. It was left as it is. Upgrade Longshore.`;
    throw new LongshoreError("STATE_TOO_NEW", message, { subject });
  }
  const valid =
    isRecord(index) &&
    index.version === VERSION &&
    Array.isArray(index.sealed) &&
    index.sealed.every(Array.isArray);
  if (!valid || (!field(head, "content") && (index.sealed as unknown[]).length === 0))
    throw corrupt(subject, "its index or content is missing");
  return index as unknown as Index;
}

/** Parses stored JSON. The parser's own message is dropped, since it quotes the text. */
export function parseStored(text: string, subject: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw corrupt(subject, "it does not hold the JSON that Longshore writes");
  }
}

export function corrupt(subject: string, why: string): LongshoreError {
  const message = `${subject} cannot be read: ${why}. It was left as it is. Restore it from a backup, or delete it to start again with no record of what was deployed.`;
  return new LongshoreError("STATE_CORRUPT", message, { subject });
}

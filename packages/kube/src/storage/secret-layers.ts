import { promisify } from "node:util";
import { isLongshoreError, LongshoreError, messageOf } from "@longshore/core";
import {
  ignoreCodes,
  isRecord,
  mapConcurrent,
  sha256,
  stateCorrupt,
  stateTooNew,
  parseExact,
  stringifyExact,
} from "@longshore/core/internal";
import type { Cluster, LiveObject, RequestOptions } from "../cluster.js";
import { retryUncertain } from "../http/errors.js";
import { secretData } from "../objects/json.js";

const SECRET = { apiVersion: "v1", kind: "Secret" };
const VERSION = 1;
const OWNER = "longshore.dev/part-of";
const GENERATION = "longshore.dev/generation";
/** A Secret holds 1 MiB. The rest is left for the index. */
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
  /** Tells our write from another's when its response was lost. */
  write: string;
  sealed: string[][];
}

/** Strings kept in Secrets: sealed ones, which never change, and a small open one in the head Secret. */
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
  /** Writes that have no response yet, or failed without one. The head may be that of any of them. */
  const unconfirmed = new Set<string>();

  async function readPart(part: string, signal: AbortSignal | undefined): Promise<Buffer | undefined> {
    const secret = await cluster.get(ref(part), { signal });
    return secret && field(secret, "content");
  }

  async function unpack(content: Buffer): Promise<string> {
    try {
      return (await promisify((await zlib()).gunzip)(content)).toString();
    } catch (error) {
      throw corrupt(subject, `its content is corrupt (${messageOf(error)})`);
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
      const secret = { ...SECRET, metadata, type: "longshore.dev/part", immutable: true, data };
      await retryUncertain(() => cluster.create(secret, { signal })).catch(
        ignoreCodes("KUBE_ALREADY_EXISTS"),
      );
    });
    return parts;
  }

  /** After a conflict: the head, if one of our own writes made it. Otherwise it throws. */
  async function readOwnHead(error: unknown, signal: AbortSignal | undefined): Promise<LiveObject> {
    if (!isLongshoreError(error, "KUBE_CONFLICT") && !isLongshoreError(error, "KUBE_ALREADY_EXISTS"))
      throw error;
    const live = await cluster.get(ref(name), { signal });
    if (live && unconfirmed.has(readIndex(live, subject).write)) return live;
    const message = `${subject} was changed by someone else since it was read, so nothing was stored. Run again.`;
    throw new LongshoreError("KUBE_CONFLICT", message, {
      subject,
      retryable: true,
      cause: error,
      details: error.details,
    });
  }

  async function writeHead(
    index: Index,
    open: Buffer | undefined,
    signal: AbortSignal | undefined,
  ): Promise<void> {
    const data = {
      index: Buffer.from(JSON.stringify(index)).toString("base64"),
      content: open?.toString("base64"),
    };
    unconfirmed.add(index.write);
    for (let base = seen?.metadata; ; ) {
      const metadata = { name, namespace, labels, uid: base?.uid, resourceVersion: base?.resourceVersion };
      const head = { ...SECRET, metadata, type: "longshore.dev/head", data };
      const send = () => (base ? cluster.replace(head, { signal }) : cluster.create(head, { signal }));
      const live = await retryUncertain(send).catch((error: unknown) => readOwnHead(error, signal));
      base = live.metadata;
      // Otherwise it is an earlier write, which was reported as failed and is now overwritten.
      if (readIndex(live, subject).write !== index.write) continue;
      seen = { metadata: base, index };
      return unconfirmed.clear();
    }
  }

  async function deleteHead(
    { uid, resourceVersion }: LiveObject["metadata"],
    signal: AbortSignal | undefined,
  ): Promise<void> {
    const send = () => cluster.delete(ref(name), { preconditions: { uid, resourceVersion }, signal });
    await retryUncertain(send).catch(async (error: unknown) =>
      deleteHead((await readOwnHead(error, signal)).metadata, signal),
    );
  }

  /** Deletes parts that the head does not list, such as a killed writer's. A later generation may be a write in flight. */
  async function deleteUnusedParts(
    generation: number,
    named: string[],
    signal: AbortSignal | undefined,
  ): Promise<void> {
    const parts = await cluster.list(
      { ...SECRET, namespace, labels: { [OWNER]: owner } },
      { metadataOnly: true, signal },
    );
    const unused = parts.filter(
      ({ metadata }) => !named.includes(metadata.name) && Number(metadata.labels?.[GENERATION]) <= generation,
    );
    await mapConcurrent(unused, CONCURRENCY, ({ metadata }) =>
      cluster.delete(ref(metadata.name), { preconditions: { uid: metadata.uid }, signal }),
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
        // A writer may have replaced the head and deleted the part. If the head still names it, it is really gone.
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
      const content = await gzip(text);
      const sealing = seal || content.length > PART_SIZE;
      if (sealing) index.sealed.push(await writeParts(content, index, signal));
      await writeHead(index, sealing ? undefined : content, signal);
      // The write has landed. Parts that cannot be deleted now are deleted by a later write.
      if (keep < before.length)
        await deleteUnusedParts(generation, index.sealed.flat(), signal).catch(() => undefined);
    },

    async delete({ signal } = {}) {
      const live = seen ? undefined : await cluster.get(ref(name), { signal });
      // A head that this handle has neither read nor written belongs to someone else.
      if (live && !unconfirmed.has(readIndex(live, subject).write)) return;
      const head = seen ?? live;
      if (head) await deleteHead(head.metadata, signal);
      seen = undefined;
      await deleteUnusedParts(Infinity, [], signal);
    },
  };
}

const field = (secret: LiveObject, key: string) => secretData(secret).get(key) as Buffer | undefined;

function readIndex(head: LiveObject, subject: string): Index {
  const index = parseStored(field(head, "index")?.toString() ?? "", subject);
  if (isRecord(index) && typeof index.version === "number" && index.version > VERSION)
    throw stateTooNew(subject, index.version, VERSION);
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
    return parseExact(text);
  } catch {
    throw corrupt(subject, "it does not hold the JSON that Longshore writes");
  }
}

export function corrupt(subject: string, why: string): LongshoreError {
  return stateCorrupt(
    subject,
    why,
    "Restore it from a backup, or delete it to start again with no record of what was deployed",
  );
}

/**
 * One JSON value of any size in Secrets. Read before you write or delete: both are refused with
 * `KUBE_CONFLICT` if it changed since this handle last saw it. Await one call before the next.
 */
export interface SecretDocument<T> {
  /** Undefined if nothing is stored. Throws `STATE_CORRUPT` or `STATE_TOO_NEW`. */
  read(options?: RequestOptions): Promise<T | undefined>;
  /** Stores all of it or none. */
  write(value: T, options?: RequestOptions): Promise<void>;
  delete(options?: RequestOptions): Promise<void>;
}

/** Needs get, list, create, update and delete on Secrets in the namespace. */
export function secretDocument<T = unknown>(cluster: Cluster, location: SecretLocation): SecretDocument<T> {
  const layers = secretLayers(cluster, location);
  return {
    async read(options) {
      const stored = await layers.read(options);
      const text = stored?.open ?? stored?.sealed[0];
      return text === undefined
        ? undefined
        : (parseStored(text, `Secret ${location.namespace}/${location.name}`) as T);
    },
    write: (value, options) => layers.write(stringifyExact(value), { ...options, keep: 0, seal: false }),
    delete: (options) => layers.delete(options),
  };
}

/** Loaded on first use, since it is a large part of what importing this package would cost. */
const zlib = () => import("node:zlib");

/** Below this size, handing the work to the thread pool costs more than doing it. */
const SYNC_LIMIT = 16 * 1024;

async function gzip(text: string): Promise<Buffer> {
  const { gzip: inPool, gzipSync } = await zlib();
  return text.length < SYNC_LIMIT ? gzipSync(text) : promisify(inPool)(text);
}

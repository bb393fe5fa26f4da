import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import { isLongshoreError, LongshoreError } from "@longshore/core";
import { formatBytes, isRecord, mapConcurrent, sameValue } from "@longshore/core/internal";
import type { Cluster, LiveObject, Manifest, RequestOptions } from "@longshore/kube";
import { type Clock, systemClock } from "@longshore/waiter";
import { HELM_FIELD_MANAGER } from "./ownership.js";
import { type HelmRelease, type HelmStatus, withStatus } from "./release.js";

/** What the labels of a revision's Secret say. */
export interface HelmRevision {
  revision: number;
  status: HelmStatus;
  uid: string;
  /** Milliseconds since the epoch, to the second. */
  modifiedAt: number;
}

/** The revisions of one release, in the Secrets of Helm's default storage driver. */
export interface HelmStorage {
  /** Oldest first, in one request that leaves the records' contents on the server. */
  list(options?: RequestOptions): Promise<HelmRevision[]>;
  read(revision: number, options?: RequestOptions): Promise<HelmRelease | undefined>;
  /** Throws `RELEASE_REVISION_EXISTS` if helm created it first, which is the only lock that helm takes. */
  create(release: HelmRelease, options?: RequestOptions): Promise<{ uid: string }>;
  update(release: HelmRelease, options?: RequestOptions): Promise<void>;
  /** Stores a revision as deployed, and the others that were as superseded. */
  markDeployed(release: HelmRelease, options?: RequestOptions): Promise<void>;
  /** Drops the oldest revisions until `keep` are left, but never the newest or the deployed one. */
  trim(keep: number, options?: RequestOptions): Promise<void>;
  clear(options?: RequestOptions): Promise<void>;
}

const SECRET = { apiVersion: "v1", kind: "Secret" };
const PARALLEL = 8;

/** Opens the storage of one release. It makes no request yet. */
export function helmStorage(
  cluster: Cluster,
  { name, namespace, clock = systemClock }: { name: string; namespace: string; clock?: Clock },
): HelmStorage {
  const ref = (revision: number) => ({ ...SECRET, namespace, name: recordName(name, revision) });

  async function list({ signal }: RequestOptions = {}): Promise<HelmRevision[]> {
    const selector = { ...SECRET, namespace, labels: { owner: "helm", name } };
    return (await cluster.list(selector, { signal, metadataOnly: true }))
      .filter(({ metadata }) => metadata.name === recordName(name, Number(metadata.labels?.version)))
      .map(({ metadata: { labels = {}, uid, creationTimestamp = 0 } }) => ({
        revision: Number(labels.version),
        status: (labels.status ?? "unknown") as HelmStatus,
        uid,
        modifiedAt: Number(labels.modifiedAt) * 1000 || new Date(creationTimestamp).getTime(),
      }))
      .sort((a, b) => a.revision - b.revision);
  }

  async function read(revision: number, { signal }: RequestOptions = {}): Promise<HelmRelease | undefined> {
    const secret = await cluster.get(ref(revision), { signal });
    return secret && decodeRecord(secret);
  }

  async function update(release: HelmRelease, { signal }: RequestOptions = {}): Promise<void> {
    const secret = await encodeRecord(release, "modifiedAt", clock.now());
    await cluster.replace(secret, { signal, fieldManager: HELM_FIELD_MANAGER });
  }

  async function remove(revisions: readonly HelmRevision[], { signal }: RequestOptions = {}): Promise<void> {
    await mapConcurrent(revisions, PARALLEL, ({ revision }) => cluster.delete(ref(revision), { signal }));
  }

  return {
    list,
    read,
    update,

    async create(release, { signal } = {}) {
      const secret = await encodeRecord(release, "createdAt", clock.now());
      try {
        const { metadata } = await cluster.create(secret, { signal, fieldManager: HELM_FIELD_MANAGER });
        return { uid: metadata.uid };
      } catch (cause) {
        // The Secret may have been created, and only the reply lost.
        const live = await cluster.get(ref(release.version), { signal }).catch(() => undefined);
        if (live && sameValue(live.data, secret.data)) return { uid: live.metadata.uid };
        if (!isLongshoreError(cause, "KUBE_ALREADY_EXISTS")) throw cause;
        const subject = `${namespace}/${name}`;
        const message = `Revision ${release.version} of the release ${subject} was created concurrently, probably by helm. Retry when that operation has finished.`;
        throw new LongshoreError("RELEASE_REVISION_EXISTS", message, { subject, retryable: true, cause });
      }
    },

    async markDeployed(release, options) {
      // In this order, a kill in between leaves two deployed revisions, of which helm takes the newer, and never none.
      const [revisions] = await Promise.all([
        list(options),
        update(withStatus(release, "deployed"), options),
      ]);
      for (const { revision, status } of revisions) {
        const earlier =
          status === "deployed" && revision !== release.version && (await read(revision, options));
        if (earlier) await update(withStatus(earlier, "superseded"), options);
      }
    },

    async trim(keep, options) {
      const revisions = await list(options);
      const deployed = revisions.findLast(({ status }) => status === "deployed");
      const spare = revisions.slice(0, -1).filter((revision) => revision !== deployed);
      await remove(spare.slice(0, Math.max(0, revisions.length - keep)), options);
    },

    async clear(options) {
      // The newest goes last, so that the release's state is still right after a kill.
      const revisions = await list(options);
      await remove(revisions.slice(0, -1), options);
      await remove(revisions.slice(-1), options);
    },
  };
}

/** The size limit of a Secret. Helm cannot read a record that is split over several. */
const MAX_SECRET_BYTES = 1024 * 1024;
/** Left free in a new record, so that it still fits with its hooks' runs and a failure's description. */
const HEADROOM = 8 * 1024;
const MAX_EXPANDED_BYTES = 256 * 1024 * 1024;
const HELM_LABELS = ["name", "owner", "status", "version", "createdAt", "modifiedAt"];

/** The name of a revision's Secret. */
const recordName = (release: string, revision: number): string =>
  `sh.helm.release.v1.${release}.v${revision}`;

/** A revision as its Secret. `stamp` is the label that Helm dates it with. */
async function encodeRecord(
  release: HelmRelease,
  stamp: "createdAt" | "modifiedAt",
  now: number,
): Promise<Manifest> {
  const { labels, ...stored } = release;
  const { name, namespace, version, info } = release;
  const limit = MAX_SECRET_BYTES - (stamp === "createdAt" ? HEADROOM : 0);
  let payload = await compress(stored);
  // No helm command needs the chart's own files again, so they are dropped first.
  if (payload.length > limit)
    payload = await compress({
      ...stored,
      chart: { ...stored.chart, templates: null, files: null, schema: null },
    });
  if (payload.length > limit) {
    const subject = `${namespace}/${name}`;
    const message = `Helm's record of the release ${subject} would take ${formatBytes(payload.length)}, and must fit in one Secret of 1 MiB. Split the chart, or deploy it with \`helmRecord: false\`, which has no such limit.`;
    throw new LongshoreError("RELEASE_RECORD_TOO_LARGE", message, { subject });
  }
  const own = {
    name,
    owner: "helm",
    status: info.status,
    version: String(version),
    [stamp]: String(Math.floor(now / 1000)),
  };
  return {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: recordName(name, version), namespace, labels: { ...labels, ...own } },
    type: "helm.sh/release.v1",
    // Helm encodes the payload in base64, and the API encodes it again.
    data: { release: Buffer.from(payload, "latin1").toString("base64") },
  };
}

async function compress(value: unknown): Promise<string> {
  return (await promisify(gzip)(JSON.stringify(value))).toString("base64");
}

/** The revision in a Secret that Helm 3, Helm 4 or Longshore wrote. */
async function decodeRecord({ metadata, data }: LiveObject): Promise<HelmRelease> {
  const release = await expand(isRecord(data) ? data.release : undefined);
  if (!isRecord(release) || !isRecord(release.info) || typeof release.version !== "number") {
    const subject = `${metadata.namespace ?? ""}/${metadata.name}`;
    const message = `The Secret ${subject} does not hold a Helm release that can be read. Restore it, or delete it to drop that revision.`;
    throw new LongshoreError("RELEASE_RECORD_CORRUPT", message, { subject });
  }
  const labels = Object.entries(metadata.labels ?? {}).filter(([key]) => !HELM_LABELS.includes(key));
  return { ...release, hooks: release.hooks ?? [], labels: Object.fromEntries(labels) } as HelmRelease;
}

/** Undefined if it is damaged. The parser's error is dropped, since it quotes the text. */
async function expand(payload: unknown): Promise<unknown> {
  if (typeof payload !== "string") return undefined;
  const bytes = Buffer.from(Buffer.from(payload, "base64").toString("latin1"), "base64");
  try {
    const json =
      bytes[0] === 0x1f ? await promisify(gunzip)(bytes, { maxOutputLength: MAX_EXPANDED_BYTES }) : bytes;
    return JSON.parse(json.toString());
  } catch {
    return undefined;
  }
}

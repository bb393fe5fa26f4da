import { LongshoreError, type Redactor, secret } from "@longshore/core";
import { canonicalJson, isRecord, mapConcurrent, stateCorrupt, stateTooNew } from "@longshore/core/internal";
import { type Cluster, refOf } from "@longshore/kube";
import { type SecretDocument, secretDocument } from "@longshore/kube/internal";
import type { Deadline } from "@longshore/waiter";
import { type HelmRelease, releaseObjects, withStatus } from "../helm/release.js";
import { type HelmStorage, helmStorage } from "../helm/storage.js";
import type { ObjectContext } from "../objects/context.js";
import { RECORD_LABEL } from "../helm/ownership.js";
import { redactableSecretData } from "../objects/secrets.js";
import type { LastError, Phase, ReleaseStatus } from "../spec/results.js";
import { importFromHelm } from "./helm-import.js";
import { type LockOptions, lockRelease, type ReleaseLock, withGracePeriod } from "./lease.js";
import { type HistoryEntry, type ReleaseId, ReleaseRecord, type StoredRecord } from "./record.js";
import type { Revision, RevisionContent } from "./revision.js";

/** What a store needs of the run that uses it. */
export interface StoreContext extends LockOptions {
  kube: ObjectContext;
  release: ReleaseId;
  /** Stored with the record, so that the next run can resume it. */
  deadline: Pick<Deadline, "toJSON">;
  /** Learns the secrets of each revision that is read. */
  redactor: Redactor;
  /** Look for Helm's record even if ours says that there is none. */
  expectsHelm: boolean;
  onPhase: (phase: Phase) => void;
}

interface StoreState {
  record: ReleaseRecord;
  /** The handle that read the record. A write through it fails if the Secret has changed since. */
  document: SecretDocument<StoredRecord>;
  exists: boolean;
  /** Helm has deleted revisions, as `helm uninstall` does, whose content we still store. */
  hasOrphans?: boolean;
  lock?: ReleaseLock;
  /** The record was read after the lock was taken. */
  current?: boolean;
}

/** The phase of a release that only helm has touched. */
const HELM_PHASES = {
  pending: "Progressing",
  deployed: "Succeeded",
  superseded: "Failed",
  failed: "Failed",
} as const;

/** Everything that is stored of one release: its Lease, its record, its revisions and Helm's record of them. */
export class ReleaseStore {
  readonly #context: StoreContext;
  readonly #state: StoreState;
  readonly #helm: HelmStorage;

  /** With `previous`, it continues with that store's lock and record, under the deadline of the new context. */
  constructor(context: StoreContext, previous?: ReleaseStore) {
    const { kube, release } = context;
    this.#context = context;
    this.#helm = helmStorage(kube.cluster, { ...release, clock: kube.clock });
    this.#state = previous
      ? previous.#state
      : { record: new ReleaseRecord(), document: recordDocument(kube.cluster, release), exists: false };
  }

  /** Empty until {@link load} or {@link lock}, each of which replaces it. Changes count once they are saved. */
  get record(): ReleaseRecord {
    return this.#state.record;
  }

  /** Whether the cluster has our record. */
  get exists(): boolean {
    return this.#state.exists;
  }

  get locked(): boolean {
    return this.#state.current === true && this.#state.lock?.lost.aborted === false;
  }

  status(): ReleaseStatus | undefined {
    const { record } = this;
    // A success with no history is what `helm uninstall` leaves.
    const installed = record.latest !== undefined || (this.exists && record.state.phase !== "Succeeded");
    return installed ? record.toStatus(this.#context.release) : undefined;
  }

  /** Reads the record, and what helm has done since it was stored. */
  async load(): Promise<void> {
    const { kube, release, expectsHelm } = this.#context;
    const document = recordDocument(kube.cluster, release);
    const stored = await document.read({ signal: kube.signal });
    const record = new ReleaseRecord(stored);
    if (!stored || stored.helm || expectsHelm) await importFromHelm(kube, release, record);
    if (!stored && record.latest) record.setPhase(HELM_PHASES[record.latest.status], undefined);
    const hasOrphans = stored?.history.some(
      ({ revision, content }) => record.revision(revision)?.content !== content,
    );
    Object.assign(this.#state, { record, document, hasOrphans, exists: stored !== undefined });
  }

  /**
   * Takes the Lease and reads the record again. It stays unlocked if the namespace is missing or terminating.
   * Returns whether another run had to be aborted.
   */
  async lock(preempt: boolean): Promise<boolean> {
    const { kube, release } = this.#context;
    const lock = (this.#state.lock ??= await lockRelease(kube, release, this.#context, preempt));
    if (!lock) return false;
    await this.load();
    this.#state.current = true;
    return lock.preempted;
  }

  async unlock(): Promise<void> {
    this.#state.current = false;
    await this.#state.lock?.release();
    this.#state.lock = undefined;
  }

  /** Moves to a phase without a write. */
  enter(phase: Phase): void {
    this.record.setPhase(phase, this.#context.holder);
    this.#context.onPhase(phase);
  }

  /** Writes the record, in a new phase if one is given. */
  async save(phase?: Phase): Promise<void> {
    const { kube, holder, deadline, onPhase } = this.#context;
    const { record, document } = this.#state;
    const { attempt } = record.state;
    if (phase) record.setPhase(phase, holder);
    if (attempt) record.setAttempt({ ...attempt, deadline: deadline.toJSON() });
    await withGracePeriod(kube.signal, (signal) => document.write(record.toJSON(), { signal }));
    this.#state.exists = true;
    if (phase) onPhase(phase);
  }

  /** Records the end of a run that failed. */
  async saveFailure(error: LastError, phase: "Failed" | "DeleteFailed"): Promise<void> {
    const { latest } = this.record;
    // Helm refuses a release whose last revision is pending. If this write fails, the next run repeats it.
    if (latest?.content !== undefined) await this.failRevision(latest, error.message).catch(() => undefined);
    this.record.fail(error);
    await this.save(phase);
  }

  /** Deletes our record and revisions. Helm's record is not touched. */
  async erase(): Promise<void> {
    // The record goes first: a revision without one is harmless, and the next run or deletion removes it.
    await withGracePeriod(this.#context.kube.signal, (signal) => this.#state.document.delete({ signal }));
    this.#state.exists = false;
    this.record.clear();
    await this.deleteUnusedRevisions();
  }

  /** The content of a revision, or undefined if its Secret was deleted. Its secrets are masked from then on. */
  async readRevision(entry: HistoryEntry): Promise<RevisionContent | undefined> {
    const { kube, release, redactor } = this.#context;
    const content = await (entry.content === undefined
      ? this.#readFromHelm(entry)
      : revisionDocument(kube.cluster, release, entry.revision).read({ signal: kube.signal }));
    const objects = content?.rendering.objects.map(({ object }) => object) ?? [];
    redactor.add(secret([content?.secrets, redactableSecretData(objects)]));
    return content;
  }

  /** The other revisions whose values live objects may still hold: the deployed one, and all that were tried since. */
  async readLiveRevisions(except: HistoryEntry): Promise<Revision[]> {
    const { history, deployed } = this.record;
    const live = history.filter(
      ({ revision }) => revision >= (deployed?.revision ?? 0) && revision !== except.revision,
    );
    const revisions = live.map(async (entry) => {
      const content = await this.readRevision(entry);
      return content ? [{ entry, content, isNew: false }] : [];
    });
    return (await Promise.all(revisions)).flat();
  }

  async #readFromHelm(entry: HistoryEntry): Promise<RevisionContent | undefined> {
    const helmRelease = await this.readHelmRelease(entry);
    if (!helmRelease) return undefined;
    const { settings } = this.record.state;
    const { hooks, info } = helmRelease;
    // Helm's record lacks the coalesced values, so exports of them have nothing to read.
    const exports = Object.fromEntries(Object.entries(settings.exports ?? {}).filter(([, { from }]) => from));
    const rendering = { objects: releaseObjects(helmRelease), crds: [], hooks, notes: info.notes };
    return { settings: { ...settings, exports }, rendering, secrets: [] };
  }

  /** A revision of the history, as it is stored. Throws `RELEASE_NO_REVISION` if its Secret was deleted. */
  async getRevision(entry: HistoryEntry): Promise<Revision> {
    const content = await this.readRevision(entry);
    if (content) return { entry, content, isNew: false };
    const { subject } = this.#context.release;
    const message = `The Secret of revision ${entry.revision} of ${subject} is missing. Reconcile with force to make a new revision.`;
    throw new LongshoreError("RELEASE_NO_REVISION", message, { subject });
  }

  /** Stores a revision's content if it is new or its settings or analysis changed, and makes those the release's settings. */
  async writeRevision({ entry, content, isNew }: Revision): Promise<void> {
    const { kube, release } = this.#context;
    const { signal } = kube;
    const reanalysed = entry.analysis !== this.record.revision(entry.revision)?.analysis;
    if (
      isNew ||
      reanalysed ||
      canonicalJson(content.settings) !== canonicalJson(this.record.state.settings)
    ) {
      const document = revisionDocument(kube.cluster, release, entry.revision);
      // A killed run may have left one with the same number.
      await document.read({ signal });
      await document.write({ ...content, version: 1 }, { signal });
    }
    this.record.beginDeploy(content.settings);
    this.record.updateRevision(entry.revision, {
      capabilities: entry.capabilities,
      analysis: entry.analysis,
    });
  }

  /**
   * Stores the revision as pending, first in our record and then in Helm's, which it returns. In the other order, a
   * kill in between would leave what looks like a running helm.
   */
  async beginRevision({ entry, content, isNew, helmRelease }: Revision): Promise<HelmRelease | undefined> {
    const { record } = this;
    const { signal } = this.#context.kube;
    if (isNew) {
      for (const earlier of record.history) await this.failRevision(earlier, "Interrupted");
      record.addRevision(entry);
    } else record.updateRevision(entry.revision, { status: "pending" });
    const trimmed = record.trimHistory(content.settings.historyLimit);
    await this.save("Progressing");

    const stored = isNew ? undefined : await this.readHelmRelease(entry);
    const resumed = stored && withStatus(stored, `pending-${entry.kind}`, entry.description);
    if (resumed) await this.updateHelmRelease(resumed);
    if (helmRelease)
      record.updateRevision(entry.revision, { helm: await this.#helm.create(helmRelease, { signal }) });
    if (trimmed) await this.#deleteTrimmed();
    else if (this.#state.hasOrphans) await this.deleteUnusedRevisions();
    return helmRelease ?? resumed;
  }

  /** Marks a revision as deployed: in Helm's record at once, and in ours with the next save. */
  async finishRevision({ entry, content }: Revision, helmRelease: HelmRelease | undefined): Promise<void> {
    const { record } = this;
    if (helmRelease) await this.#helm.markDeployed(helmRelease, { signal: this.#context.kube.signal });
    else if (record.state.helm && !entry.helm) {
      // If it stayed, `helm uninstall` would delete objects that are no longer helm's.
      await this.deleteHelmRecord();
      record.forgetHelm();
    }
    record.markDeployed(entry.revision);
    if (record.trimHistory(content.settings.historyLimit)) await this.#deleteTrimmed();
  }

  /** Marks a revision as failed if it is pending, in Helm's record too. */
  async failRevision({ revision }: HistoryEntry, reason: string): Promise<void> {
    const entry = this.record.revision(revision);
    if (entry?.status !== "pending") return;
    this.record.updateRevision(revision, { status: "failed" });
    if (entry.helm?.uid === undefined) return;
    await withGracePeriod(this.#context.kube.signal, async (signal) => {
      const stored = await this.#helm.read(revision, { signal });
      const [headline = ""] = reason.split("\n");
      if (stored) await this.#helm.update(withStatus(stored, "failed", headline.slice(0, 500)), { signal });
    });
  }

  /** Deletes the Secrets of the revisions that are not in the history. */
  async deleteUnusedRevisions(): Promise<void> {
    const { cluster, signal, concurrency } = this.#context.kube;
    const { name, namespace } = this.#context.release;
    const selector = {
      apiVersion: "v1",
      kind: "Secret",
      namespace,
      labels: `${RECORD_LABEL}=${name},${REVISION_LABEL}`,
    };
    const unused = (await cluster.list(selector, { signal, metadataOnly: true })).filter(
      ({ metadata }) =>
        this.record.revision(Number(metadata.labels?.[REVISION_LABEL]))?.content === undefined,
    );
    await mapConcurrent(unused, concurrency, (live) => cluster.delete(refOf(live), { signal }));
  }

  async #deleteTrimmed(): Promise<void> {
    const { history, state } = this.record;
    const { signal } = this.#context.kube;
    const kept = history.filter(({ helm }) => helm).length;
    await Promise.all([this.deleteUnusedRevisions(), state.helm && this.#helm.trim(kept, { signal })]);
  }

  /** Helm's record of a revision, if it has one. */
  async readHelmRelease(entry: HistoryEntry | undefined): Promise<HelmRelease | undefined> {
    return entry?.helm && this.#helm.read(entry.revision, { signal: this.#context.kube.signal });
  }

  updateHelmRelease(helmRelease: HelmRelease): Promise<void> {
    return this.#helm.update(helmRelease, { signal: this.#context.kube.signal });
  }

  deleteHelmRecord(): Promise<void> {
    return this.#helm.clear({ signal: this.#context.kube.signal });
  }
}

/** Labels the Secrets of one revision with its number. */
const REVISION_LABEL = "longshore.dev/revision";

export const recordDocument = (cluster: Cluster, release: ReleaseId) =>
  versionedDocument<StoredRecord>(
    cluster,
    release,
    "release",
    {},
    ({ inventory, history, settings }) =>
      Array.isArray(inventory) && Array.isArray(history) && isRecord(settings),
  );

const revisionDocument = (cluster: Cluster, release: ReleaseId, revision: number) =>
  versionedDocument<RevisionContent & { version: 1 }>(
    cluster,
    release,
    `revision.${revision}`,
    { [REVISION_LABEL]: String(revision) },
    ({ rendering }) => isRecord(rendering) && Array.isArray(rendering.objects),
  );

/** A JSON document in Secrets, whose `read` throws `STATE_TOO_NEW` or `STATE_CORRUPT` unless it is a valid version 1. */
function versionedDocument<T>(
  cluster: Cluster,
  release: ReleaseId,
  kind: string,
  labels: Record<string, string>,
  isValid: (stored: Record<string, unknown>) => boolean,
): SecretDocument<T> {
  const name = `longshore.${kind}.${release.name}`;
  const { namespace } = release;
  const document = secretDocument(cluster, {
    name,
    namespace,
    labels: { ...labels, [RECORD_LABEL]: release.name },
  });
  const subject = `Secret ${namespace}/${name}`;
  return {
    ...document,
    async read(options) {
      const stored = await document.read(options);
      if (stored === undefined || (isRecord(stored) && stored.version === 1 && isValid(stored)))
        return stored as T | undefined;
      if (isRecord(stored) && typeof stored.version === "number" && stored.version > 1)
        throw stateTooNew(subject, stored.version);
      const advice = "Restore it from a backup, or delete it to start again with an empty inventory";
      throw stateCorrupt(subject, "it is not a release record", advice);
    },
  };
}

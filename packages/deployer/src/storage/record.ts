import { LongshoreError } from "@longshore/core";
import { keyOf, type LiveObject, type ObjectRef, refOf } from "@longshore/kube";
import type { StoredDeadline } from "@longshore/waiter";
import type { HookEntry } from "../helm/hooks.js";
import type { Decision } from "../objects/decide.js";
import type { StoredExports } from "../objects/exports.js";
import { fingerprint } from "../objects/managed-fields.js";
import { entryOf, type InventoryEntry, type Owner, type ApplyTarget } from "../objects/target.js";
import type { HelmHookEvent, LastError, Phase, ReleaseStatus, RevisionInfo } from "../spec/results.js";
import type { ReleaseSettings } from "../spec/spec.js";

/** A release whose namespace has been defaulted. */
export interface ReleaseId {
  readonly name: string;
  readonly namespace: string;
  /** `release shop/web`, for messages. */
  readonly subject: string;
}

export function releaseId({ name, namespace }: { name: string; namespace: string }): ReleaseId {
  return { name, namespace, subject: `release ${namespace}/${name}` };
}

/** What a release's record stores about one revision. */
export interface HistoryEntry extends Readonly<RevisionInfo> {
  /** Selects the Helm hooks that it runs. */
  readonly kind: "install" | "upgrade" | "rollback";
  /** Digests of its input and of what that rendered to. A revision that helm created has neither. */
  readonly source?: string;
  readonly content?: string;
  /** A digest of the capabilities with which its chart last rendered to that content, if it reads them. */
  readonly capabilities?: string;
  /** A digest of where its input has secrets, which its stored analysis depends on. */
  readonly analysis?: string;
  /** Helm has a Secret for it. The UID is missing until that has been created. */
  readonly helm?: { uid?: string };
  /** The events whose Helm hooks have all completed, which a retry must not repeat. */
  readonly hooksDone?: string[];
}

/** The content of the Secret `longshore.release.NAME`. */
export interface StoredRecord {
  version: 1;
  phase: Phase;
  holder?: string;
  /** Those of the last run that got as far as applying. */
  settings: ReleaseSettings;
  /** Whether Helm has a record of the release too. */
  helm: boolean;
  inventory: InventoryEntry[];
  /** The objects that the chart's hooks may have left. */
  hookObjects?: HookEntry[];
  history: HistoryEntry[];
  /** The deadline of a run that has not ended, and a digest of its input. */
  attempt?: { input: string; deadline: StoredDeadline };
  /** As in a {@link HistoryEntry}, for a deletion. */
  hooksDone?: string[];
  lastError?: LastError;
  lastSuccess?: { transformed?: string; at: string; exports: StoredExports };
}

/** Whether a revision is, or once was, the deployed one. */
export const wasDeployed = ({ status }: HistoryEntry) => status === "deployed" || status === "superseded";

const byKey = <Ref extends ObjectRef>(entries: readonly Ref[]) =>
  new Map(entries.map((entry) => [keyOf(entry), entry]));

/** A release's record in memory. It does no I/O: a `ReleaseStore` reads and saves it. */
export class ReleaseRecord {
  readonly #data: Omit<StoredRecord, "inventory" | "hookObjects">;
  readonly #inventory: Map<string, InventoryEntry>;
  readonly #hookObjects: Map<string, HookEntry>;
  #lastHelmRevision = 0;

  constructor(
    stored: StoredRecord = {
      version: 1,
      phase: "Init",
      settings: {},
      helm: false,
      inventory: [],
      history: [],
    },
  ) {
    const { inventory, hookObjects = [], ...data } = stored;
    this.#data = data;
    this.#inventory = byKey(inventory);
    this.#hookObjects = byKey(hookObjects);
  }

  /** The fields that need no lookup. */
  get state(): Readonly<
    Pick<StoredRecord, "phase" | "holder" | "settings" | "helm" | "attempt" | "lastSuccess">
  > {
    return this.#data;
  }

  toJSON(): StoredRecord {
    const hookObjects = this.#hookObjects.size > 0 ? [...this.#hookObjects.values()] : undefined;
    return { ...this.#data, inventory: [...this.#inventory.values()], hookObjects };
  }

  toStatus({ name, namespace }: ReleaseId): ReleaseStatus {
    const { phase, holder, settings, lastError, lastSuccess, history } = this.#data;
    return {
      name,
      namespace,
      labels: { ...settings.labels },
      phase,
      revision: this.latest?.revision ?? 0,
      ...(holder !== undefined && { holder }),
      ...(lastError && { lastError }),
      ...(lastSuccess && { lastReconcileAt: lastSuccess.at }),
      objects: Array.from(this.#inventory.values(), (entry) => refOf(entry)),
      history: history.map(({ revision, status, createdAt, description, chart }) => ({
        revision,
        status,
        createdAt,
        description,
        ...(chart !== undefined && { chart }),
      })),
    };
  }

  // The current run.

  /** Whether the run that set the phase has not recorded its end. */
  get unfinished(): boolean {
    return !["Succeeded", "Failed", "DeleteFailed"].includes(this.#data.phase);
  }

  setPhase(phase: Phase, holder: string | undefined): void {
    this.#data.phase = phase;
    this.#data.holder = this.unfinished ? holder : undefined;
  }

  setAttempt(attempt: StoredRecord["attempt"]): void {
    this.#data.attempt = attempt;
  }

  /** Takes the settings of the revision that is about to be applied. It cancels an unfinished deletion. */
  beginDeploy(settings: ReleaseSettings): void {
    Object.assign(this.#data, { settings, hooksDone: undefined });
  }

  /** Clears the source digest, so that a reconcile after a partial delete makes a new revision and reruns hooks. */
  beginDelete(): void {
    if (this.latest) this.updateRevision(this.latest.revision, { source: undefined });
  }

  /** After a success, the objects that the release took over are its own to delete. */
  succeed(decisions: readonly Decision[], lastSuccess: StoredRecord["lastSuccess"]): void {
    for (const { target } of decisions) {
      const entry = this.#inventory.get(target.key);
      if (entry?.found && !target.shared) this.#inventory.set(target.key, { ...entry, found: undefined });
    }
    Object.assign(this.#data, { lastSuccess, attempt: undefined, lastError: undefined });
  }

  fail(lastError: LastError): void {
    Object.assign(this.#data, { lastError, attempt: undefined });
  }

  /** Forgets every revision and object, except the object `keep`. */
  clear(keep?: ObjectRef): void {
    for (const key of this.#inventory.keys()) if (!keep || key !== keyOf(keep)) this.#inventory.delete(key);
    Object.assign(this.#data, { history: [], hooksDone: undefined });
  }

  // The history.

  /** Oldest first. */
  get history(): readonly HistoryEntry[] {
    return this.#data.history;
  }

  get latest(): HistoryEntry | undefined {
    return this.history.at(-1);
  }

  /** The revision that the next one upgrades. Until there is one, each revision is an install. */
  get deployed(): HistoryEntry | undefined {
    return this.history.findLast(wasDeployed);
  }

  /** It also counts the revisions that `helm uninstall --keep-history` left. */
  get nextRevision(): number {
    return Math.max(this.#lastHelmRevision, this.latest?.revision ?? 0) + 1;
  }

  revision(number: number): HistoryEntry | undefined {
    return this.history.find(({ revision }) => revision === number);
  }

  addRevision(entry: HistoryEntry): void {
    this.#data.history = [...this.history, entry];
    this.#data.helm ||= entry.helm !== undefined;
  }

  updateRevision(number: number, fields: Partial<HistoryEntry>): void {
    this.#data.history = this.history.map((entry) =>
      entry.revision === number ? { ...entry, ...fields } : entry,
    );
  }

  markDeployed(number: number): void {
    for (const { revision, status } of this.history)
      if (status === "deployed") this.updateRevision(revision, { status: "superseded" });
    this.updateRevision(number, { status: "deployed", hooksDone: undefined });
  }

  /** Drops the oldest revisions, but never the latest or the deployed one. Returns whether it dropped any. */
  trimHistory(limit = 10): boolean {
    const spare = this.history.slice(0, -1).filter(({ status }) => status !== "deployed");
    const dropped = spare.slice(0, Math.max(0, this.history.length - limit));
    this.#data.history = this.history.filter((entry) => !dropped.includes(entry));
    return dropped.length > 0;
  }

  /** Replaces the history with one that includes helm's revisions, and adds the objects that helm applied. */
  importFromHelm(found: {
    history: HistoryEntry[];
    objects: ObjectRef[];
    lastRevision: number;
    isReinstalled?: boolean;
  }): void {
    // The labels name the owner of the uninstalled release, who has no claim to a new one of the same name.
    if (found.isReinstalled) this.#data.settings = { ...this.#data.settings, labels: undefined };
    this.#data.history = found.history;
    this.#data.helm ||= found.history.some(({ helm }) => helm);
    this.#lastHelmRevision = found.lastRevision;
    // Helm may have recreated an object, and Helm 3 may have added fields, so neither UID nor hash still holds.
    for (const ref of found.objects)
      this.#inventory.set(keyOf(ref), {
        ...this.#inventory.get(keyOf(ref)),
        ...ref,
        uid: undefined,
        hash: undefined,
      });
  }

  /** Forgets Helm's record, and the revisions that only it held. */
  forgetHelm(): void {
    this.#data.helm = false;
    this.#data.history = this.history.flatMap((entry) =>
      entry.content ? { ...entry, helm: undefined } : [],
    );
  }

  // The inventory.

  /** Every object that the release may have created, by {@link keyOf}. */
  get inventory(): ReadonlyMap<string, Readonly<InventoryEntry>> {
    return this.#inventory;
  }

  /** Adds every object that a plan may write. The old entries stay until their objects are pruned. */
  trackPlanned(decisions: readonly Decision[], owner: Owner): void {
    for (const decision of decisions) {
      const { target } = decision;
      const old = this.#inventory.get(target.key);
      if (decision.step === "skip") this.#inventory.delete(target.key);
      else if (decision.step === "create") this.#inventory.set(target.key, entryOf(target));
      else {
        const { live, foreign, step } = decision;
        // Ownership labels prove nothing: a rolled-back takeover and `uninstall: false` both leave them.
        // A shared object has none, so it also looks foreign if its creation was interrupted.
        const found = !old || (old.found ?? (foreign && (!target.shared || old.uid !== undefined)));
        // A write may recreate the object, so until it is done only ownership labels can identify it.
        const uid = step === "none" ? live.metadata.uid : owner.ownerOf(live) ? undefined : old?.uid;
        const digests = step === "none" && { hash: old?.hash, seen: old?.seen };
        this.#inventory.set(target.key, { ...entryOf(target), uid, ...digests, ...(found && { found }) });
      }
    }
  }

  /** Notes an object as it was written. Unless that was `complete`, the next run writes it again. */
  trackApplied(target: ApplyTarget, live: LiveObject, { manager }: Owner, complete: boolean): void {
    const digests = complete && { hash: target.hash, seen: fingerprint(live, target.object, manager) };
    const entry = { ...target.ref, ...this.#inventory.get(target.key), uid: live.metadata.uid, ...digests };
    this.#inventory.set(target.key, entry);
  }

  untrack(ref: ObjectRef): void {
    this.#inventory.delete(keyOf(ref));
  }

  // Helm's hooks.

  get hookObjects(): ReadonlyMap<string, Readonly<HookEntry>> {
    return this.#hookObjects;
  }

  trackHookObjects(entries: readonly HookEntry[]): void {
    for (const entry of entries) this.#hookObjects.set(keyOf(entry), entry);
  }

  untrackHookObject(ref: ObjectRef): void {
    this.#hookObjects.delete(keyOf(ref));
  }

  /** Whether all hooks of an event have completed, for this revision or for the current deletion. */
  hooksDone(event: HelmHookEvent, revision: number): boolean {
    const progress = event.endsWith("-delete") ? this.#data : this.revision(revision);
    return progress?.hooksDone?.includes(event) ?? false;
  }

  markHooksDone(event: HelmHookEvent, revision: number): void {
    if (event.endsWith("-delete")) this.#data.hooksDone = [...(this.#data.hooksDone ?? []), event];
    else this.updateRevision(revision, { hooksDone: [...(this.revision(revision)?.hooksDone ?? []), event] });
  }
}

/** Throws `RELEASE_NOT_FOUND` if the release has no revision. */
export function latestRevision({ subject }: ReleaseId, { latest }: ReleaseRecord): HistoryEntry {
  if (latest) return latest;
  throw new LongshoreError("RELEASE_NOT_FOUND", `There is no ${subject}. Check its name and namespace.`, {
    subject,
  });
}

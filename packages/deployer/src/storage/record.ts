import { LongshoreError } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import { type Cluster, refOf } from "@longshore/kube";
import { type SecretDocument, secretDocument } from "@longshore/kube/internal";
import type { StoredDeadline } from "@longshore/waiter";
import type { StoredExports } from "../objects/exports.js";
import type { InventoryEntry } from "../objects/target.js";
import type { LastError, Phase, ReleaseStatus, RevisionInfo } from "../spec/results.js";
import type { ReleaseSettings } from "../spec/spec.js";
import type { Rendering } from "./rendering.js";

/** A release whose namespace is settled. */
export interface Address {
  readonly name: string;
  readonly namespace: string;
}

/** What a release's record holds of one revision. */
export interface HistoryEntry extends RevisionInfo {
  /** Which of Helm's hooks it runs. */
  kind: "install" | "upgrade" | "rollback";
  /** Digests of what it was rendered from and of what came out. A revision that helm made has neither. */
  source?: string;
  content?: string;
  /** A digest of the capabilities with which its chart last came to that content, if it reads them. */
  capabilities?: string;
  /** Helm has a Secret for it, whose UID is known once it has been made. */
  helm?: { uid?: string };
  /** Helm's hooks that have run to their end, and that a continued run must not repeat. */
  hooksDone?: string[];
}

/** The head of what is stored of a release. */
export interface ReleaseRecord {
  version: 1;
  phase: Phase;
  holder?: string;
  /** Those of the last run that got as far as applying. */
  settings: ReleaseSettings;
  /** Whether Helm has a record of it too. */
  helm: boolean;
  inventory: InventoryEntry[];
  history: HistoryEntry[];
  /** The deadline of a run that has not ended, and a digest of what it was asked for. */
  attempt?: { input: string; deadline: StoredDeadline };
  /** Helm's hooks that a deletion has run to their end. */
  hooksDone?: string[];
  lastError?: LastError;
  lastSuccess?: { transformed?: string; at: string; exports: StoredExports };
}

/** What is stored for each revision, so that it can be checked for drift and rolled back to. */
export interface StoredRevision {
  version: 1;
  settings: ReleaseSettings;
  rendering: Rendering;
  /** What the chart gave, if a transform or a hook changed it. */
  original?: Rendering;
  /** The texts to mask in whatever is said of it. */
  secrets: readonly string[];
}

export const emptyRecord = (): ReleaseRecord => ({
  version: 1,
  phase: "Init",
  settings: {},
  helm: false,
  inventory: [],
  history: [],
});

/** What marks the Secrets and the Lease of a release. */
export const RECORD_LABEL = "longshore.dev/record-of";
/** What marks the Secrets of one revision. */
export const REVISION_LABEL = "longshore.dev/revision";

export const recordDocument = (cluster: Cluster, release: Address) =>
  versioned<ReleaseRecord>(
    cluster,
    release,
    "release",
    {},
    ({ inventory, history, settings }) =>
      Array.isArray(inventory) && Array.isArray(history) && isRecord(settings),
  );

export const revisionDocument = (cluster: Cluster, release: Address, revision: number) =>
  versioned<StoredRevision>(
    cluster,
    release,
    `revision.${revision}`,
    { [REVISION_LABEL]: String(revision) },
    ({ rendering }) => isRecord(rendering) && Array.isArray(rendering.objects),
  );

function versioned<T>(
  cluster: Cluster,
  release: Address,
  what: string,
  labels: Record<string, string>,
  isWhole: (stored: Record<string, unknown>) => boolean,
): SecretDocument<T> {
  const name = `longshore.${what}.${release.name}`;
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
      if (stored === undefined || (isRecord(stored) && stored.version === 1 && isWhole(stored)))
        return stored as T | undefined;
      if (isRecord(stored) && typeof stored.version === "number" && stored.version > 1) {
        const message = `${subject} has version ${stored.version} of a release's record, and this Longshore reads version 1. It was left as it is. Upgrade Longshore.`;
        throw new LongshoreError("STATE_TOO_NEW", message, { subject });
      }
      const message = `${subject} is not a release's record. It was left as it is. Restore it from a backup, or delete it to start again with no inventory.`;
      throw new LongshoreError("STATE_CORRUPT", message, { subject });
    },
  };
}

/** Whether the run that set this phase had not ended. */
export const isUnfinished = (phase: Phase) =>
  phase !== "Succeeded" && phase !== "Failed" && phase !== "DeleteFailed";

export function statusOf({ name, namespace }: Address, record: ReleaseRecord): ReleaseStatus {
  const { phase, holder, lastError, lastSuccess, history } = record;
  return {
    name,
    namespace,
    labels: { ...record.settings.labels },
    phase,
    revision: history.at(-1)?.revision ?? 0,
    ...(holder !== undefined && { holder }),
    ...(lastError && { lastError }),
    ...(lastSuccess && { lastReconcileAt: lastSuccess.at }),
    objects: record.inventory.map(refOf),
    history: history.map(({ revision, status, createdAt, description, chart }) => ({
      revision,
      status,
      createdAt,
      description,
      ...(chart !== undefined && { chart }),
    })),
  };
}

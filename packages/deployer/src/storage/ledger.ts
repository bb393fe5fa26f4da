import { mapConcurrent } from "@longshore/core/internal";
import { keyOf, refOf } from "@longshore/kube";
import type { SecretDocument } from "@longshore/kube/internal";
import type { Run } from "../actions/run.js";
import { helmHistory } from "../helm/index.js";
import type { InventoryEntry } from "../objects/target.js";
import type { Phase } from "../spec/results.js";
import { wantsHelmRecord } from "../spec/settings.js";
import { withGrace } from "./grace.js";
import { followHelm } from "./helm-import.js";
import {
  emptyRecord,
  isUnfinished,
  RECORD_LABEL,
  REVISION_LABEL,
  type ReleaseRecord,
  recordDocument,
  statusOf,
} from "./record.js";

/** A release's record as one run works on it. Changes count once they are saved, which takes the lock. */
export interface Ledger {
  readonly record: Omit<ReleaseRecord, "inventory">;
  /** By {@link keyOf}. */
  readonly inventory: Map<string, InventoryEntry>;
  /** Whether the cluster has a record. */
  readonly stored: boolean;
  /** The number of the next revision. It counts those that an uninstall by helm has left behind. */
  readonly next: number;
  /** Moves to a phase, and says so. */
  enter(phase: Phase): void;
  /** With a phase, it moves there, and says so once that is stored. */
  save(phase?: Phase): Promise<void>;
  /** Removes the stored revisions that the history does not name. */
  tidy(): Promise<void>;
  erase(): Promise<void>;
}

/** The ledger of a release that has no record. */
export const blankLedger = (run: Run): Ledger =>
  ledgerOf(run, recordDocument(run.cluster, run), undefined, 0);

/** Reads the record, and what helm has done since it was stored. */
export async function readLedger(run: Run): Promise<Ledger> {
  const { signal } = run;
  const document = recordDocument(run.cluster, run);
  const helm = helmHistory(run.cluster, run);
  const found = await document.read({ signal });
  const concernsHelm = !found || found.helm || (run.spec !== undefined && wantsHelmRecord(run.spec));
  const revisions = concernsHelm ? await helm.list({ signal }) : [];
  const ledger = ledgerOf(run, document, found, revisions.at(-1)?.revision ?? 0);
  if (concernsHelm) await followHelm(run, ledger, helm, revisions);

  const { record, inventory } = ledger;
  if (!found && record.history.length > 0) {
    record.phase = PHASES[record.history.at(-1)?.status ?? "failed"];
  }
  run.status = () => {
    // A success with no history is what `helm uninstall` leaves.
    const exists = record.history.length > 0 || (ledger.stored && record.phase !== "Succeeded");
    return exists ? statusOf(run, { ...record, inventory: [...inventory.values()] }) : undefined;
  };
  return ledger;
}

/** The phase of a release that only helm has touched. */
const PHASES = {
  pending: "Progressing",
  deployed: "Succeeded",
  superseded: "Failed",
  failed: "Failed",
} as const;

function ledgerOf(
  run: Run,
  document: SecretDocument<ReleaseRecord>,
  found: ReleaseRecord | undefined,
  lastOfHelm: number,
): Ledger {
  const { cluster, name, namespace } = run;
  const { inventory: entries, ...record } = found ?? emptyRecord();
  const inventory = new Map(entries.map((entry) => [keyOf(entry), entry]));
  let stored = found !== undefined;

  function move(phase: Phase): void {
    record.phase = phase;
    record.holder = isUnfinished(phase) ? run.env.holder : undefined;
  }
  const announce = (phase: Phase) =>
    run.report({ type: "release.phase", phase, message: `${run.subject}: ${phase}`, level: "debug" });

  async function tidy(): Promise<void> {
    const { signal } = run;
    const kept = record.history.flatMap(({ revision, content }) =>
      content === undefined ? [] : String(revision),
    );
    const selector = {
      apiVersion: "v1",
      kind: "Secret",
      namespace,
      labels: `${RECORD_LABEL}=${name},${REVISION_LABEL}`,
    };
    const secrets = await cluster.list(selector, { signal, metadataOnly: true });
    const spare = secrets.filter(({ metadata }) => !kept.includes(metadata.labels?.[REVISION_LABEL] ?? ""));
    await mapConcurrent(spare, run.concurrency, (secret) => cluster.delete(refOf(secret), { signal }));
  }

  return {
    record,
    inventory,
    tidy,
    get stored() {
      return stored;
    },
    get next() {
      return Math.max(lastOfHelm, record.history.at(-1)?.revision ?? 0) + 1;
    },
    enter(phase) {
      move(phase);
      announce(phase);
    },
    async save(phase) {
      if (phase) move(phase);
      if (record.attempt) record.attempt.deadline = run.deadline.toJSON();
      await withGrace(run, (signal) =>
        document.write({ ...record, inventory: [...inventory.values()] }, { signal }),
      );
      stored = true;
      if (phase) announce(phase);
    },
    async erase() {
      // The record goes first: a revision without one is harmless, and the next run or deletion clears it away.
      await withGrace(run, (signal) => document.delete({ signal }));
      stored = false;
      record.history = [];
      await tidy();
    },
  };
}

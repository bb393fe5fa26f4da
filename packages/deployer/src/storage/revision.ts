import type { HelmRelease } from "../helm/index.js";
import type { Ledger } from "./ledger.js";
import type { HistoryEntry, StoredRevision } from "./record.js";

/** A revision that a run is to deploy. */
export interface Revision extends Omit<StoredRevision, "version" | "secrets"> {
  /** The history's own entry, unless it is fresh. */
  entry: HistoryEntry;
  /** The history does not have it yet. */
  fresh: boolean;
  /** What Helm is to store of a fresh one. */
  helmRelease?: HelmRelease;
  /** A digest of what the transform gave, if there is one. */
  transformed?: string;
}

/** Whether a revision has ever been the release's state. */
export const wasDeployed = ({ status }: HistoryEntry) => status === "deployed" || status === "superseded";

/** What the next revision upgrades from. Until one has been deployed, each is an install, and runs an install's hooks. */
export const predecessor = ({ record }: Ledger) => record.history.findLast(wasDeployed);

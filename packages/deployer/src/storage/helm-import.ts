import { keyOf, refOf } from "@longshore/kube";
import type { Run } from "../actions/run.js";
import { type HelmHistory, type HelmRevision, releaseObjects } from "../helm/index.js";
import { defaultNamespaces } from "../objects/kinds.js";
import { lockedError } from "./lease.js";
import type { Ledger } from "./ledger.js";
import type { HistoryEntry } from "./record.js";
import { chartName } from "./rendering.js";

/** Brings a ledger up to date, in memory, with what helm has done since: installs, upgrades, rollbacks, uninstalls. */
export async function followHelm(
  run: Run,
  ledger: Ledger,
  helm: HelmHistory,
  all: readonly HelmRevision[],
): Promise<void> {
  const { record, inventory } = ledger;
  const { signal } = run;
  const revisions = all.slice(all.findLastIndex(({ status }) => status === "uninstalled") + 1);
  const deployed = revisions.findLast(({ status }) => status === "deployed")?.revision ?? 0;
  const ours = new Map(record.history.map((entry) => [entry.revision, entry]));
  const history = record.history.filter(
    (entry) => !entry.helm && !all.some(({ revision }) => revision === entry.revision),
  );

  /** A run that was killed just after it made Helm's Secret never learnt its UID. */
  const isKnown = async (entry: HistoryEntry, { uid, revision }: HelmRevision) =>
    entry.helm?.uid === uid ||
    (entry.helm !== undefined &&
      entry.helm.uid === undefined &&
      (await helm.read(revision, { signal }))?.info.last_deployed === entry.createdAt);

  async function adopt({ revision, modifiedAt }: HelmRevision): Promise<HistoryEntry> {
    // The objects of older revisions were pruned by helm.
    const release = revision >= deployed ? await helm.read(revision, { signal }) : undefined;
    for (const { object } of release
      ? (await defaultNamespaces(run, await releaseObjects(release), run.namespace)).objects
      : []) {
      const ref = refOf(object);
      // Helm may have made it anew, so only its marks can vouch for it. Helm 3 may have added fields
      // that are not among those that we applied, so it cannot pass for unchanged either.
      inventory.set(keyOf(ref), { ...inventory.get(keyOf(ref)), ...ref, uid: undefined, hash: undefined });
    }
    const createdAt = new Date(modifiedAt).toISOString();
    return {
      revision,
      status: "pending",
      createdAt,
      description: "Made by helm",
      kind: "upgrade",
      chart: release && chartName(release.chart.metadata),
    };
  }

  for (const found of revisions) {
    const known = ours.get(found.revision);
    const entry = known && (await isKnown(known, found)) ? known : await adopt(found);
    history.push({ ...entry, status: statusOf(found, deployed), helm: { uid: found.uid } });
  }
  record.history = history.sort((a, b) => a.revision - b.revision);
  record.helm ||= revisions.length > 0;
}

function statusOf({ status, revision }: HelmRevision, deployed: number): HistoryEntry["status"] {
  if (status.startsWith("pending-")) return "pending";
  if (status === "deployed" || status === "superseded")
    return revision === deployed ? "deployed" : "superseded";
  return "failed";
}

/** Helm holds no lease, so only age tells a run that was killed from a live one. Its own timeout is 5 minutes a step. */
const HELM_PATIENCE = 15 * 60_000;

/** Throws `RELEASE_LOCKED` if helm itself seems to be at work on the release. */
export function refuseWhileHelmRuns(run: Run, { record }: Ledger): void {
  const latest = record.history.at(-1);
  if (latest?.status !== "pending" || latest.content !== undefined || run.options.preempt) return;
  if (run.clock.now() - Date.parse(latest.createdAt) > HELM_PATIENCE) return;
  const advice = "If it was killed, its revision is given up after 15 minutes, or at once with preempt.";
  throw lockedError(run, `helm, which began revision ${latest.revision} at ${latest.createdAt}`, advice);
}

import { type ObjectRef, refOf } from "@longshore/kube";
import { chartName, releaseObjects } from "../helm/release.js";
import { type HelmRevision, helmStorage } from "../helm/storage.js";
import type { ObjectContext } from "../objects/context.js";
import { defaultNamespaces } from "../objects/kinds.js";
import { lockedError } from "./lease.js";
import type { HistoryEntry, ReleaseId, ReleaseRecord } from "./record.js";

/** The description of an imported revision. */
export const MADE_BY_HELM = "Made by helm";

/** Updates a record in memory with what helm has done since it was stored: installs, upgrades, rollbacks, uninstalls. */
export async function importFromHelm(
  context: ObjectContext,
  release: ReleaseId,
  record: ReleaseRecord,
): Promise<void> {
  const { cluster, signal } = context;
  const helm = helmStorage(cluster, release);
  const all = await helm.list({ signal });
  const revisions = all.slice(all.findLastIndex(({ status }) => status === "uninstalled") + 1);
  const deployed = revisions.findLast(({ status }) => status === "deployed")?.revision ?? 0;
  const history = record.history.filter(
    (entry) => !entry.helm && !all.some(({ revision }) => revision === entry.revision),
  );
  const objects: ObjectRef[] = [];

  /** A run that was killed just after it created Helm's Secret never stored the UID. */
  const isSame = async (entry: HistoryEntry, { uid, revision }: HelmRevision) =>
    entry.helm?.uid === uid ||
    (entry.helm !== undefined &&
      entry.helm.uid === undefined &&
      (await helm.read(revision, { signal }))?.info.last_deployed === entry.createdAt);

  async function importRevision({
    revision,
    modifiedAt,
  }: HelmRevision): Promise<Omit<HistoryEntry, "status">> {
    // Helm has pruned the objects of older revisions.
    const stored = revision >= deployed ? await helm.read(revision, { signal }) : undefined;
    const manifest = await defaultNamespaces(
      context,
      stored ? releaseObjects(stored) : [],
      release.namespace,
    );
    for (const { object } of manifest.objects) objects.push(refOf(object));
    const createdAt = new Date(modifiedAt).toISOString();
    const chart = stored && chartName(stored.chart.metadata);
    return { revision, createdAt, description: MADE_BY_HELM, kind: "upgrade", chart };
  }

  for (const found of revisions) {
    const known = record.revision(found.revision);
    const entry = known && (await isSame(known, found)) ? known : await importRevision(found);
    history.push({ ...entry, status: toRevisionStatus(found, deployed), helm: { uid: found.uid } });
  }
  history.sort((a, b) => a.revision - b.revision);

  /** Whether helm has uninstalled the release that we last wrote, and installed another under its name. */
  async function wasReinstalled(): Promise<boolean> {
    const isOurs = ({ content, helm }: HistoryEntry) => content !== undefined && helm?.uid !== undefined;
    const [ours, first] = [record.history.findLast(isOurs), revisions[0]];
    if (!ours || !first || history.some(isOurs)) return false;
    // Our revisions are also gone once helm has limited its history, but then the numbers have run on.
    if (first.revision > ours.revision) return all.length > revisions.length;
    // A restore from a backup changes every UID, but not the time of a revision.
    return (await helm.read(ours.revision, { signal }))?.info.last_deployed !== ours.createdAt;
  }

  const isReinstalled = await wasReinstalled();
  record.importFromHelm({ history, objects, lastRevision: all.at(-1)?.revision ?? 0, isReinstalled });
}

function toRevisionStatus({ status, revision }: HelmRevision, deployed: number): HistoryEntry["status"] {
  if (status.startsWith("pending-")) return "pending";
  if (status === "deployed" || status === "superseded")
    return revision === deployed ? "deployed" : "superseded";
  return "failed";
}

/** Helm holds no Lease, so only age tells a killed run from a live one. Its own timeout is 5 minutes a step. */
const PENDING_TIMEOUT = 15 * 60_000;

/** Throws `RELEASE_LOCKED` if the latest revision is helm's, pending and recent. */
export function assertHelmIsIdle(release: ReleaseId, { latest }: ReleaseRecord, now: number): void {
  if (latest?.status !== "pending" || latest.content !== undefined) return;
  if (now - Date.parse(latest.createdAt) > PENDING_TIMEOUT) return;
  const advice = "If helm was killed, its revision is abandoned after 15 minutes, or at once with preempt.";
  throw lockedError(release, `helm, which began revision ${latest.revision} at ${latest.createdAt}`, advice);
}

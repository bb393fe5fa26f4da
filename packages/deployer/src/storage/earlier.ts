import { LongshoreError } from "@longshore/core";
import { type HelmRelease, helmHistory, releaseObjects, rollbackHelmRelease } from "../helm/index.js";
import type { Ledger } from "./ledger.js";
import { type HistoryEntry, revisionDocument } from "./record.js";
import type { Run } from "../actions/run.js";
import { contentOf } from "./rendering.js";
import { predecessor, type Revision, wasDeployed } from "./revision.js";

type Content = Pick<Revision, "settings" | "rendering" | "original">;

/** Helm's record of a revision, if it has one. */
export async function readHelmRelease(
  run: Run,
  entry: HistoryEntry | undefined,
): Promise<HelmRelease | undefined> {
  return entry?.helm && helmHistory(run.cluster, run).read(entry.revision, { signal: run.signal });
}

/** What a revision consists of, unless its Secret was deleted. The run masks its secrets from then on. */
export async function readRevision(
  run: Run,
  { record }: Ledger,
  entry: HistoryEntry,
): Promise<Content | undefined> {
  if (entry.content !== undefined) {
    const stored = await revisionDocument(run.cluster, run, entry.revision).read({ signal: run.signal });
    run.conceal(stored?.secrets ?? []);
    return stored && { settings: stored.settings, rendering: stored.rendering, original: stored.original };
  }
  const release = await readHelmRelease(run, entry);
  if (!release) return undefined;
  // Helm's record lacks the coalesced values, so exports of them have nothing to read.
  const exports = Object.fromEntries(
    Object.entries(record.settings.exports ?? {}).filter(([, { from }]) => from),
  );
  const rendering = {
    objects: await releaseObjects(release),
    crds: [],
    hooks: release.hooks,
    notes: release.info.notes,
  };
  return { settings: { ...record.settings, exports }, rendering };
}

/** The latest revision, as it is stored. */
export async function latestRevision(run: Run, ledger: Ledger): Promise<Revision> {
  const entry = ledger.record.history.at(-1);
  if (!entry) throw notFound(run);
  return { ...(await mustRead(run, ledger, entry)), entry, fresh: false };
}

/** The revision to go back to. Throws `RELEASE_NOT_FOUND` or `RELEASE_NO_REVISION`. */
export function rollbackTarget(
  run: Run,
  { record: { history } }: Ledger,
  revision: number | undefined,
): HistoryEntry {
  const latest = history.at(-1);
  if (!latest) throw notFound(run);
  // The revision before a rollback that never finished is the very one that it was to replace.
  if (revision === undefined && latest.kind === "rollback" && !wasDeployed(latest)) return latest;
  const target =
    revision === undefined
      ? history.slice(0, -1).findLast(wasDeployed)
      : history.find((entry) => entry.revision === revision);
  if (target) return target;
  const lack = revision === undefined ? "no earlier revision that was deployed" : `no revision ${revision}`;
  throw noRevision(
    run,
    `has ${lack}. Its revisions are ${history.map((entry) => `${entry.revision} (${entry.status})`).join(", ")}.`,
  );
}

/** A fresh revision that brings an earlier one back. */
export async function rollbackRevision(run: Run, ledger: Ledger, target: HistoryEntry): Promise<Revision> {
  run.checkpoint("load");
  const revision = ledger.next;
  const [content, release, previous] = await Promise.all([
    mustRead(run, ledger, target),
    readHelmRelease(run, target),
    readHelmRelease(run, predecessor(ledger)),
  ]);
  const helmRelease = release && rollbackHelmRelease(release, { revision, previous, clock: run.clock });
  const entry: HistoryEntry = {
    revision,
    status: "pending",
    createdAt: helmRelease?.info.last_deployed ?? new Date(run.clock.now()).toISOString(),
    description: `Rollback to ${target.revision}`,
    kind: "rollback",
    chart: target.chart,
    source: target.source,
    capabilities: target.capabilities,
    content: contentOf(content.rendering),
    helm: helmRelease && {},
  };
  return { ...content, entry, fresh: true, helmRelease };
}

async function mustRead(run: Run, ledger: Ledger, entry: HistoryEntry): Promise<Content> {
  const content = await readRevision(run, ledger, entry);
  if (content) return content;
  throw noRevision(
    run,
    `has lost the Secret of its revision ${entry.revision}. Reconcile it with force to make a new one.`,
  );
}

const noRevision = ({ subject }: Run, problem: string) =>
  new LongshoreError("RELEASE_NO_REVISION", `The ${subject} ${problem}`, { subject });

const notFound = ({ subject }: Run) =>
  new LongshoreError("RELEASE_NOT_FOUND", `There is no ${subject}. Check its name and namespace.`, {
    subject,
  });

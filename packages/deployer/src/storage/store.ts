import { canonicalJson, redact, secretTexts } from "@longshore/core/internal";
import { type HelmRelease, helmHistory, withStatus } from "../helm/index.js";
import { failRevision } from "./failure.js";
import type { Ledger } from "./ledger.js";
import { revisionDocument } from "./record.js";
import type { Run } from "../actions/run.js";
import { readHelmRelease } from "./earlier.js";
import type { Revision } from "./revision.js";

/** Stores a revision's content, if it is new or has other settings, and takes them for the release's. */
export async function storeContent(
  run: Run,
  { record }: Ledger,
  { entry, fresh, settings, rendering, original }: Revision,
): Promise<void> {
  if (!fresh && canonicalJson(settings) === canonicalJson(record.settings)) return;
  const { signal } = run;
  // The login to a chart's server is none of the cluster's business, unless the release uses it too.
  const unused = secretTexts(run.spec?.chart).filter((login) => {
    const text = JSON.stringify([settings, rendering, original]);
    return redact(text, [login]) === text;
  });
  const secrets = run.secrets.filter((text) => !unused.includes(text));
  const document = revisionDocument(run.cluster, run, entry.revision);
  // A killed run may have left one of the same number.
  await document.read({ signal });
  await document.write({ version: 1, settings, rendering, original, secrets }, { signal });
  record.settings = settings;
}

/**
 * Stores the ledger with the revision as pending, and then Helm's record of it, which it returns. In this order, a
 * kill in between leaves nothing that passes for a run of helm's.
 */
export async function openRevision(
  run: Run,
  ledger: Ledger,
  { entry, fresh, helmRelease, settings }: Revision,
): Promise<HelmRelease | undefined> {
  const { record } = ledger;
  const helm = helmHistory(run.cluster, run);
  if (fresh) {
    for (const earlier of record.history) await failRevision(run, earlier, "Interrupted");
    record.history.push(entry);
    record.helm ||= helmRelease !== undefined;
  }
  entry.status = "pending";
  const trimmed = trimHistory(ledger, settings.historyLimit);
  await ledger.save("Progressing");

  const stored = fresh ? undefined : await readHelmRelease(run, entry);
  const release = helmRelease ?? (stored && withStatus(stored, `pending-${entry.kind}`, entry.description));
  if (helmRelease) entry.helm = await helm.create(helmRelease, { signal: run.signal });
  else if (release) await helm.update(release, { signal: run.signal });
  if (trimmed) await dropTrimmed(run, ledger);
  return release;
}

/** Makes a revision the deployed one, for helm at once and in the ledger with its next save. */
export async function closeRevision(
  run: Run,
  ledger: Ledger,
  { entry, settings }: Revision,
  release: HelmRelease | undefined,
): Promise<void> {
  const { record } = ledger;
  const { signal } = run;
  const helm = helmHistory(run.cluster, run);
  if (release) await helm.markDeployed(release, { signal });
  else if (record.helm && !entry.helm) {
    // Left behind, it would let `helm uninstall` delete objects that are no longer its own.
    await helm.clear({ signal });
    record.helm = false;
    record.history = record.history
      .filter(({ content }) => content !== undefined)
      .map((one) => Object.assign(one, { helm: undefined }));
  }
  for (const earlier of record.history) if (earlier.status === "deployed") earlier.status = "superseded";
  entry.status = "deployed";
  entry.hooksDone = undefined;
  if (trimHistory(ledger, settings.historyLimit)) await dropTrimmed(run, ledger);
}

/** Drops the oldest revisions, but never the newest or the deployed one. Says whether it dropped any. */
function trimHistory({ record }: Ledger, limit = 10): boolean {
  const { history } = record;
  const spare = history.slice(0, -1).filter(({ status }) => status !== "deployed");
  const dropped = spare.slice(0, Math.max(0, history.length - limit));
  record.history = history.filter((entry) => !dropped.includes(entry));
  return dropped.length > 0;
}

async function dropTrimmed(run: Run, ledger: Ledger): Promise<void> {
  const { record } = ledger;
  const kept = record.history.filter(({ helm }) => helm).length;
  await Promise.all([
    ledger.tidy(),
    record.helm && helmHistory(run.cluster, run).trim(kept, { signal: run.signal }),
  ]);
}

import type { LongshoreError } from "@longshore/core";
import { helmHistory, withStatus } from "../helm/index.js";
import type { LastError } from "../spec/results.js";
import { withGrace } from "./grace.js";
import type { Ledger } from "./ledger.js";
import type { HistoryEntry } from "./record.js";
import type { Run } from "../actions/run.js";

export function lastErrorOf(run: Run, { code, message, retryable }: LongshoreError): LastError {
  const checkpoint = run.blame ?? run.deadline.toJSON().checkpoint;
  return {
    code,
    message,
    retryable,
    ...(checkpoint !== undefined && { checkpoint }),
    at: new Date(run.clock.now()).toISOString(),
  };
}

/** Stores the end of a run that failed, with all that it has learnt of its objects. */
export async function recordFailure(run: Run, ledger: Ledger, error: LastError): Promise<void> {
  const { record } = ledger;
  const latest = record.history.at(-1);
  // Helm refuses a release whose last revision is pending. If this fails, the next run tries again.
  if (latest?.content !== undefined) await failRevision(run, latest, error.message).catch(() => undefined);
  record.lastError = error;
  record.attempt = undefined;
  const deleting = run.operation === "delete" || (run.operation === "abort" && /Delet/.test(record.phase));
  await ledger.save(deleting ? "DeleteFailed" : "Failed");
}

/** Marks a revision that is still pending as failed, for helm too. */
export async function failRevision(run: Run, entry: HistoryEntry, why: string): Promise<void> {
  if (entry.status !== "pending") return;
  entry.status = "failed";
  if (entry.helm?.uid === undefined) return;
  await withGrace(run, async (signal) => {
    const history = helmHistory(run.cluster, run);
    const release = await history.read(entry.revision, { signal });
    const [headline = ""] = why.split("\n");
    if (release) await history.update(withStatus(release, "failed", headline.slice(0, 500)), { signal });
  });
}

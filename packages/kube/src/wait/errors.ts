import { formatDuration, LongshoreError } from "@longshore/core";
import { plural } from "@longshore/core/internal";
import { type StatusTracker, describeEntry, type TrackedObject } from "./status-tracker.js";
import type { WaitErrorDetails } from "./types.js";

/** Why a wait ended without success. */
export type WaitFailure =
  | { status: "failed" | "stuck" }
  /** `outer` is the error of the caller's deadline, if that was what ran out. */
  | { status: "timeout"; limit: number; outer?: LongshoreError };

const MAX_SHOWN = 10;

/** The error of a wait: the objects that ended it come first, each with its verdict and causes. */
export function waitError(
  failure: WaitFailure,
  tracker: StatusTracker,
  outages: ReadonlyMap<TrackedObject, string>,
  details: WaitErrorDetails,
): LongshoreError<WaitErrorDetails> {
  const hasProblem = (entry: TrackedObject) =>
    entry.verdict.status !== "pending" || Boolean(entry.diagnosis?.causes.length);
  const blocking = {
    failed: tracker.failed,
    stuck: tracker.overdue,
    timeout: new Set([...tracker.unready, ...outages.keys()]),
  }[failure.status];
  const ranked = [
    ...new Set([
      ...tracker.failed,
      ...tracker.overdue,
      ...[...tracker.unready].filter(hasProblem),
      ...blocking,
    ]),
  ];
  const [only] = blocking;
  const subject = only && blocking.size === 1 ? describeEntry(only) : plural(blocking.size, "object");

  const lines = ranked.slice(0, MAX_SHOWN).flatMap(describeFailure);
  const rest = new Set([...tracker.unready, ...ranked]).size - Math.min(ranked.length, MAX_SHOWN);
  if (rest > 0) lines.push(`  - and ${rest} more`);
  const [outage] = outages.values();
  if (outage !== undefined) lines.push(`This may be out of date. ${outage}`);
  const fail = (
    code: "KUBE_FAILED" | "KUBE_STUCK" | "TIMEOUT",
    headline: string,
    more: { retryable?: boolean; cause?: unknown } = {},
  ) => new LongshoreError(code, [headline, ...lines].join("\n"), { subject, details, ...more });

  const one = blocking.size === 1;
  if (failure.status === "failed")
    return fail("KUBE_FAILED", `${subject} failed. Fix the cause and deploy again.`);
  if (failure.status !== "timeout") {
    const period = formatDuration(only?.grace?.period ?? 0);
    const headline = `${subject} ${one ? "has" : "have"} been stuck for ${period}. Fix the cause, or raise the grace period if it heals by itself.`;
    return fail("KUBE_STUCK", headline, { retryable: true });
  }
  const advice =
    ranked.some((entry) => tracker.unready.has(entry) && hasProblem(entry)) || outage
      ? ""
      : " Raise the timeout if it needs longer.";
  const headline =
    failure.outer?.message ??
    `Timed out after ${formatDuration(failure.limit)} waiting for ${subject}.${advice}`;
  return fail("TIMEOUT", headline, { retryable: true, cause: failure.outer });
}

function describeFailure(entry: TrackedObject): string[] {
  const { causes = [], unreadable = [] } = entry.diagnosis ?? {};
  const notes = causes.flatMap(({ message }) => message.split("\n"));
  if (unreadable.length > 0) notes.push(`(could not read ${unreadable.join(", ")} to say more)`);
  return [`  - ${describeEntry(entry)}: ${entry.verdict.message}`, ...notes.map((note) => `    ${note}`)];
}

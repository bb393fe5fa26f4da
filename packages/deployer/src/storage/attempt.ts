import { type Duration, formatDuration } from "@longshore/core";
import type { Ledger } from "./ledger.js";
import type { Run } from "../actions/run.js";

/**
 * Notes what the run is after. If a killed run was after the same, this one goes on with what is left of its
 * deadline. One that ran out while nobody was at work starts anew: a release must not need a failed run to heal.
 */
export function beginAttempt(
  run: Run,
  { record }: Ledger,
  input: string,
  timeout: Duration | undefined,
): void {
  const { attempt, holder = "an earlier run" } = record;
  const own = run.deadline.toJSON();
  run.restart({ timeout, resume: own });
  if (attempt) {
    const resumes = attempt.input === input && attempt.deadline.startedAt + run.timeout > run.clock.now();
    if (resumes) run.restart({ resume: attempt.deadline });
    const left =
      resumes && run.timeout < Infinity ? `, with ${formatDuration(run.deadline.remaining())} left` : "";
    run.report({
      type: "release.recovered",
      message: `The run of ${run.subject} by ${holder} never ended. Continuing${left}.`,
      level: "warning",
    });
  }
  record.attempt = { input, deadline: run.deadline.toJSON() };
}

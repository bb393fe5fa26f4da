import { LongshoreError } from "@longshore/core";
import { formatBytes } from "@longshore/core/internal";

/** The most that a chart may hold with its subcharts unpacked. It is Helm's own limit. */
export const MAX_CHART_BYTES = 100 * 1024 * 1024;
/** The most files that a chart may have with its subcharts unpacked. */
export const MAX_CHART_FILES = 20_000;
/** The most subcharts that a chart may have at all depths, with each alias counted as one. */
export const MAX_SUBCHARTS = 5000;

/** Counts what is read of one chart, across its directories and nested archives. */
export interface Budget {
  /** The chart, for errors. */
  readonly subject: string;
  /** Counts a file before it is read. Throws `CHART_TOO_LARGE`. */
  spend(bytes: number): void;
}

/** Starts counting for one chart. */
export function createBudget(subject: string): Budget {
  let size = 0;
  let files = 0;
  return {
    subject,
    spend(bytes) {
      size += bytes;
      if (size > MAX_CHART_BYTES) throw tooLarge(subject);
      if (++files > MAX_CHART_FILES) throw tooLarge(subject, `${MAX_CHART_FILES} files`);
    },
  };
}

/** The error for a chart beyond a limit. */
export function tooLarge(subject: string, limit = formatBytes(MAX_CHART_BYTES)): LongshoreError {
  const message = `The chart ${subject} holds more than ${limit}, which is the limit. List what it does not need in its .helmignore.`;
  return new LongshoreError("CHART_TOO_LARGE", message, { subject });
}

/** The error for something that is not a chart that Helm would take. */
export function invalidChart(subject: string, problem: string, cause?: unknown): LongshoreError {
  return new LongshoreError("CHART_INVALID", `The chart ${subject} is not valid: ${problem}`, {
    subject,
    cause,
  });
}

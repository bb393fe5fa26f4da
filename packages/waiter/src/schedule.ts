import { type Duration, invalidInput, is, messageOf, parseDuration } from "@longshore/core";

/** A crontab line, read in an IANA time zone (default: UTC), or a fixed interval. */
export type ScheduleSpec =
  { cron: string; timeZone?: string; every?: never } | { every: Duration; cron?: never };

/** Says when something is next due. */
export interface Schedule {
  /** The first time later than `after`. Both are milliseconds since the epoch. */
  next(after: number): number;
}

const validSpec = is.object({ cron: is.nonEmptyString, timeZone: is.nonEmptyString, every: is.duration });

/** Checks a schedule, rejecting with `INVALID_INPUT`. `cron` also takes `@daily` and `@every 5m`. */
export async function createSchedule(spec: ScheduleSpec): Promise<Schedule> {
  is.assert("the schedule", spec, validSpec);
  const { cron, every, timeZone = "UTC" } = spec as { cron?: string; every?: Duration; timeZone?: string };
  if (every !== undefined && cron === undefined) return checked("every", () => interval(every));
  if (cron === undefined || every !== undefined) {
    throw invalidInput("the schedule", [{ path: "", message: "give exactly one of cron and every" }]);
  }
  await checked("timeZone", () => new Intl.DateTimeFormat("en", { timeZone }));
  return checked("cron", () => {
    const line = cron.trim();
    return line.startsWith("@every ") ? interval(line.slice("@every ".length)) : crontab(line, timeZone);
  });
}

function interval(every: Duration): Schedule {
  const period = parseDuration(every);
  if (period === 0 || period === Infinity) throw new Error("an interval must be finite and longer than 0");
  return { next: (after) => after + period };
}

async function crontab(line: string, timezone: string): Promise<Schedule> {
  // croner would read a string with a colon as one date.
  if (line.includes(":")) throw new Error(`"${line}" is not a crontab line such as "0 3 * * *"`);
  const { Cron } = await import("croner");
  const cron = new Cron(line, { timezone });
  const next = (after: number) => {
    const time = cron.nextRun(new Date(after));
    if (!time) throw new Error(`"${line}" matches no date`);
    return time.getTime();
  };
  next(0);
  return { next };
}

async function checked<T>(path: string, read: () => T | Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (error) {
    throw invalidInput("the schedule", [{ path, message: messageOf(error) }]);
  }
}

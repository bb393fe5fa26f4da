import {
  andThen,
  type Caller,
  type Func,
  func,
  type Functions,
  instance,
  type MaybePromise,
} from "../go/func.js";
import { parseDecimal } from "../go/strconv.js";
import { formatDuration, HOUR, MINUTE, parseDuration, roundDuration, SECOND, Time } from "../go/time.js";
import { formatTime, parseTime } from "../go/time-layout.js";
import { loadZone } from "../go/time-zone.js";
import { integerOf, typeOf, type Value } from "../go/value.js";

export function now(caller: Caller): MaybePromise<Time> {
  return andThen(
    caller.draw("clock", "now", () => new Date().toISOString()),
    (iso) => {
      const milliseconds = Date.parse(iso);
      return new Time(Math.floor(milliseconds / 1000), (milliseconds % 1000) * 1e6, "Local");
    },
  );
}

const int64Of = (value: Value): bigint | undefined =>
  typeOf(value) === "int64" ? integerOf(value) : undefined;

/** An integer is a Unix time. Anything else, a number from the values too, means now. */
function timeFrom(caller: Caller, value: Value): MaybePromise<Time> {
  if (value instanceof Time) return value;
  const seconds = typeof value === "bigint" ? value : int64Of(value);
  return seconds === undefined ? now(caller) : new Time(Number(seconds), 0, "Local");
}

function formatInZone(this: Caller, layout: string, value: Value, zone = "Local"): MaybePromise<string> {
  this.spend(layout.length * 4 + (zone === "Local" || zone === "UTC" ? 0 : 1000));
  return andThen(timeFrom(this, value), (time) => formatTime(layout, time.in(loadZone(zone) ?? "UTC")));
}

const toDate = (must: boolean): Func =>
  func(["string", "string"], function (layout, text) {
    this.spend(layout.length * 4);
    const instant = parseTime(layout, text, "Local");
    if (instant) return new Time(instant.seconds, instant.nanoseconds, instant.zone);
    if (must) throw new Error(`cannot parse "${text}" as "${layout}"`);
    return Time.zero();
  });

const dateModify = (must: boolean): Func =>
  func(["string", "time.Time"], function (text, time) {
    this.spend(text.length);
    const nanoseconds = parseDuration(text);
    if (must && nanoseconds === undefined) throw new Error(`time: invalid duration "${text}"`);
    return instance(Time, time).add(nanoseconds ?? 0n);
  });

const DAY = 24n * HOUR;
const ROUND_UNITS = Object.entries({ y: 365n * DAY, mo: 30n * DAY, d: DAY, h: HOUR, m: MINUTE, s: SECOND });

/** In the largest unit that it exceeds. */
function roughly(nanoseconds = 0n): string {
  const size = nanoseconds < 0n ? -nanoseconds : nanoseconds;
  const [name, unit] = ROUND_UNITS.find(([, each]) => size > each) ?? [];
  return name && unit ? String(size / unit) + name : "0s";
}

const dateInZone = func(["string", "any", "string"], formatInZone);

export const dates: Functions = {
  now: func([], function () {
    return now(this);
  }),
  date: func(["string", "any"], formatInZone),
  dateInZone,
  date_in_zone: dateInZone,
  htmlDate: func(["any"], function (value) {
    return formatInZone.call(this, "2006-01-02", value);
  }),
  htmlDateInZone: func(["any", "string"], function (value, zone) {
    return formatInZone.call(this, "2006-01-02", value, zone);
  }),
  toDate: toDate(false),
  mustToDate: toDate(true),
  unixEpoch: func(["time.Time"], (time) => String(BigInt(instance(Time, time).seconds))),
  dateModify: dateModify(false),
  date_modify: dateModify(false),
  mustDateModify: dateModify(true),
  must_date_modify: dateModify(true),
  ago: func(["any"], function (value) {
    return andThen(timeFrom(this, value), (time) =>
      andThen(now(this), (present) => formatDuration(roundDuration(present.since(time), SECOND))),
    );
  }),
  duration: func(["any"], (value) => {
    const seconds = typeof value === "string" ? parseDecimal(value) : int64Of(value);
    return formatDuration(BigInt.asIntN(64, (seconds ?? 0n) * SECOND));
  }),
  durationRound: func(["any"], function (value) {
    if (value instanceof Time) return andThen(now(this), (present) => roughly(present.since(value)));
    if (typeof value !== "string") return roughly(int64Of(value));
    this.spend(value.length);
    return roughly(parseDuration(value));
  }),
};

// `time.Time` and `time.Duration`, with the methods that a template can call.

import { type Func, instance, method } from "./func.js";
import { isInt64, MAX_INT64, MIN_INT64 } from "./strconv.js";
import { civil, formatTime, fromCivil, type Instant, MONTHS, WEEKDAYS } from "./time-layout.js";
import type { Zone } from "./time-zone.js";
import { type GoType, int64, Integer, type IntegerType, Struct, type Value } from "./value.js";

export const SECOND = 1_000_000_000n;
export const MINUTE = 60n * SECOND;
export const HOUR = 60n * MINUTE;

const UNITS: Readonly<Record<string, bigint>> = {
  ns: 1n,
  us: 1000n,
  "\xc2\xb5s": 1000n,
  "\xce\xbcs": 1000n,
  ms: 1_000_000n,
  s: SECOND,
  m: MINUTE,
  h: HOUR,
};

/** Go's `time.ParseDuration`, in nanoseconds. */
export function parseDuration(text: string): bigint | undefined {
  const unsigned = text.replace(/^[+-]/, "");
  if (unsigned === "0") return 0n;
  let [total, read] = [0n, 0];
  for (const [part, whole = "", fraction = "", name = ""] of unsigned.matchAll(
    /(?=\.?\d)(\d{0,40})(?:\.(\d*))?([^\d.]+)/gy,
  )) {
    const unit = Object.hasOwn(UNITS, name) ? UNITS[name] : undefined;
    if (unit === undefined) return undefined;
    const kept = fraction.slice(0, 18);
    total += BigInt(whole) * unit + BigInt(Math.trunc(Number(kept) * (Number(unit) / 10 ** kept.length)));
    read += part.length;
  }
  if (text.startsWith("-")) total = -total;
  return read > 0 && read === unsigned.length && isInt64(total) ? total : undefined;
}

export function formatDuration(nanoseconds: bigint): string {
  if (nanoseconds < 0n) return `-${formatDuration(-nanoseconds)}`;
  const inUnit = (value: bigint, unit: bigint): string =>
    String(value / unit) + `.${String(unit + (value % unit)).slice(1)}`.replace(/\.?0*$/, "");
  if (nanoseconds === 0n) return "0s";
  if (nanoseconds < 1000n) return `${String(nanoseconds)}ns`;
  if (nanoseconds < 1_000_000n) return `${inUnit(nanoseconds, 1000n)}\xc2\xb5s`;
  if (nanoseconds < SECOND) return `${inUnit(nanoseconds, 1_000_000n)}ms`;
  const hours = nanoseconds >= HOUR ? `${String(nanoseconds / HOUR)}h` : "";
  const minutes = nanoseconds >= MINUTE ? `${String((nanoseconds % HOUR) / MINUTE)}m` : "";
  return `${hours}${minutes}${inUnit(nanoseconds % MINUTE, SECOND)}s`;
}

const clamp = (value: bigint): bigint =>
  value > MAX_INT64 ? MAX_INT64 : value < MIN_INT64 ? MIN_INT64 : value;
const truncate = (value: bigint, unit: bigint): bigint => (unit > 0n ? value - (value % unit) : value);

/** To the nearest multiple of `unit`, and half away from zero. */
export const roundDuration = (value: bigint, unit: bigint): bigint =>
  unit > 0n ? truncate(value + (value < 0n ? -unit : unit) / 2n, unit) : value;

export const duration = (nanoseconds: bigint): Integer => new Integer(DURATION, clamp(nanoseconds));
const ofDuration = (get: (nanoseconds: bigint) => Value): Func =>
  method([], ({ value }: Integer) => get(value));
const inUnits = (unit: bigint): Func =>
  ofDuration((value) => Number(value / unit) + Number(value % unit) / Number(unit));

const DURATION: IntegerType = {
  name: "time.Duration",
  kind: "int64",
  methods: {
    String: ofDuration(formatDuration),
    Hours: inUnits(HOUR),
    Minutes: inUnits(MINUTE),
    Seconds: inUnits(SECOND),
    Milliseconds: ofDuration((value) => int64(value / 1_000_000n)),
    Microseconds: ofDuration((value) => int64(value / 1000n)),
    Nanoseconds: ofDuration(int64),
    Abs: ofDuration((value) => duration(value < 0n ? -value : value)),
    Round: method(["time.Duration"], ({ value }: Integer, unit) =>
      duration(roundDuration(value, unit.value)),
    ),
    Truncate: method(["time.Duration"], ({ value }: Integer, unit) => duration(truncate(value, unit.value))),
  },
};

/** From the year 1, which is Go's zero time, to the Unix epoch. */
const EPOCH_SECONDS = 62_135_596_800;

export class Time extends Struct implements Instant {
  constructor(
    readonly seconds: number,
    readonly nanoseconds: number,
    readonly zone: Zone,
  ) {
    super(TIME);
  }

  static zero(): Time {
    return new Time(-EPOCH_SECONDS, 0, "UTC");
  }

  get unixNanoseconds(): bigint {
    return BigInt(this.seconds) * SECOND + BigInt(this.nanoseconds);
  }

  add(nanoseconds: bigint): Time {
    const total = this.unixNanoseconds + nanoseconds;
    const fraction = ((total % SECOND) + SECOND) % SECOND;
    return new Time(Number((total - fraction) / SECOND), Number(fraction), this.zone);
  }

  /** In nanoseconds, within the range of a `time.Duration`. */
  since(earlier: Time): bigint {
    return clamp(this.unixNanoseconds - earlier.unixNanoseconds);
  }

  in(zone: Zone): Time {
    return new Time(this.seconds, this.nanoseconds, zone);
  }

  override marshalText(): string {
    return formatTime("2006-01-02T15:04:05.999999999Z07:00", this);
  }
}

const named = (name: string, names: readonly string[], first: number): IntegerType => ({
  name,
  kind: "int",
  methods: { String: method([], ({ value }: Integer) => names[Number(value) - first] ?? "") },
});
const MONTH = named("time.Month", MONTHS, 1);
const WEEKDAY = named("time.Weekday", WEEKDAYS, 0);

const ofTime = (get: (time: Time) => Value): Func => method([], get);
const part = (name: keyof ReturnType<typeof civil>): Func => ofTime((time) => BigInt(civil(time)[name]));
const between = (get: (nanoseconds: bigint) => Value): Func =>
  method(["time.Time"], (time: Time, other) => get(time.since(instance(Time, other))));
/** Times are rounded as durations since the zero time. */
const rounding = (round: (value: bigint, unit: bigint) => bigint): Func =>
  method(["time.Duration"], (time: Time, unit) => {
    const sinceZero = time.unixNanoseconds + BigInt(EPOCH_SECONDS) * SECOND;
    return time.add(round(sinceZero, unit.value) - sinceZero);
  });

const TIME: GoType = {
  name: "time.Time",
  isPartial: true,
  methods: {
    String: ofTime((time) => formatTime("2006-01-02 15:04:05.999999999 -0700 MST", time)),
    Format: method(["string"], function (time: Time, layout) {
      this.spend(layout.length * 4);
      return formatTime(layout, time);
    }),
    UTC: ofTime((time) => time.in("UTC")),
    Local: ofTime((time) => time.in("Local")),
    IsZero: ofTime((time) => time.since(Time.zero()) === 0n),
    Unix: ofTime((time) => int64(BigInt(time.seconds))),
    UnixMilli: ofTime((time) => int64(BigInt(time.seconds) * 1000n + BigInt(time.nanoseconds) / 1_000_000n)),
    UnixMicro: ofTime((time) => int64(BigInt(time.seconds) * 1_000_000n + BigInt(time.nanoseconds) / 1000n)),
    UnixNano: ofTime((time) => int64(time.unixNanoseconds)),
    Year: part("year"),
    Month: ofTime((time) => new Integer(MONTH, BigInt(civil(time).month))),
    Day: part("day"),
    Hour: part("hour"),
    Minute: part("minute"),
    Second: part("second"),
    Nanosecond: ofTime((time) => BigInt(time.nanoseconds)),
    YearDay: part("yearDay"),
    Weekday: ofTime((time) => new Integer(WEEKDAY, BigInt(civil(time).weekday))),
    Sub: between(duration),
    After: between((difference) => difference > 0n),
    Before: between((difference) => difference < 0n),
    Equal: between((difference) => difference === 0n),
    Compare: between((difference) => BigInt(Math.sign(Number(difference)))),
    Add: method(["time.Duration"], (time: Time, { value }) => time.add(value)),
    AddDate: method(["int", "int", "int"], (time: Time, years, months, days) => {
      const date = civil(time);
      const moved = { ...date, year: date.year + years, month: date.month + months, day: date.day + days };
      return new Time(fromCivil(moved, time.zone), time.nanoseconds, time.zone);
    }),
    Round: rounding(roundDuration),
    Truncate: rounding(truncate),
  },
};

// Go writes and reads times by a layout that shows how the reference time, `Mon Jan 2 15:04:05 MST 2006`, would look.

import { abbreviation, offsetSeconds, type Zone } from "./time-zone.js";

export interface Instant {
  /** Since the Unix epoch. */
  readonly seconds: number;
  readonly nanoseconds: number;
  readonly zone: Zone;
}

export const MONTHS =
  "January February March April May June July August September October November December".split(" ");
export const WEEKDAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");

const ELEMENT =
  /(January|Jan(?![a-z])|Monday|Mon(?![a-z])|MST|0[1-6]|002|15|2006|__2|_2(?!006)|[1-5]|PM|pm|[-Z]07(?:0000|:00:00|00|:00)?|[.,](?:0+|9+)(?!\d))/;
/** The calendar repeats after 400 years, which keeps every year within the range of `Date`. */
const CYCLE_SECONDS = 146_097 * 86_400;

/** The date and the time on the wall in the instant's zone. */
export function civil({ seconds, zone }: Instant) {
  const offset = offsetSeconds(zone, seconds);
  const cycles = Math.floor((seconds + offset) / CYCLE_SECONDS);
  const date = new Date((seconds + offset - cycles * CYCLE_SECONDS) * 1000);
  return {
    offset,
    year: date.getUTCFullYear() + cycles * 400,
    month: date.getUTCMonth() + 1,
    day: date.getUTCDate(),
    hour: date.getUTCHours(),
    minute: date.getUTCMinutes(),
    second: date.getUTCSeconds(),
    weekday: date.getUTCDay(),
    yearDay: Math.floor((date.getTime() - Date.UTC(date.getUTCFullYear())) / 86_400_000) + 1,
  };
}

type Civil = Record<"year" | "month" | "day" | "hour" | "minute" | "second", number>;

/** Go's `time.Date`, in seconds since the epoch. A field out of its range carries into the next. */
export function fromCivil({ year, month, day, hour, minute, second }: Civil, zone: Zone): number {
  const cycles = Math.floor((year - 2000) / 400);
  const wall =
    Date.UTC(year - cycles * 400, month - 1, day, hour, minute, second) / 1000 + cycles * CYCLE_SECONDS;
  return wall - offsetSeconds(zone, wall - offsetSeconds(zone, wall));
}

const digits = (value: number, width: number): string =>
  (value < 0 ? "-" : "") + String(Math.abs(value)).padStart(width, "0");

function formatOffset(element: string, offset: number): string {
  if (element.startsWith("Z") && offset === 0) return "Z";
  const size = Math.abs(offset);
  const parts = [size / 3600, (size / 60) % 60, size % 60].map((part) => digits(Math.floor(part), 2));
  return (offset <= -60 ? "-" : "+") + element.slice(1).replace(/\d\d/g, () => parts.shift() ?? "");
}

export function formatTime(layout: string, instant: Instant): string {
  const { year, month, day, hour, minute, second, weekday, yearDay, offset } = civil(instant);
  const numbers = [month, day, hour % 12 || 12, minute, second, Math.max(year, 0) % 100];
  const formatElement = (element: string): string => {
    if (/^0?[1-6]$/.test(element)) return digits(numbers[Number(element) - 1] ?? 0, element.length);
    if (/^[-Z]/.test(element)) return formatOffset(element, offset);
    if (/^[.,]/.test(element)) {
      const fraction = element.charAt(0) + digits(instant.nanoseconds, 9).slice(0, element.length - 1);
      return element.endsWith("9") ? fraction.replace(/[.,]?0*$/, "") : fraction;
    }
    switch (element) {
      case "2006":
        return digits(year, 4);
      case "January":
      case "Jan":
        return (MONTHS[month - 1] ?? "").slice(0, element === "Jan" ? 3 : undefined);
      case "Monday":
      case "Mon":
        return (WEEKDAYS[weekday] ?? "").slice(0, element === "Mon" ? 3 : undefined);
      case "_2":
        return String(day).padStart(2);
      case "__2":
        return String(yearDay).padStart(3);
      case "002":
        return digits(yearDay, 3);
      case "15":
        return digits(hour, 2);
      case "PM":
        return hour < 12 ? "AM" : "PM";
      case "pm":
        return hour < 12 ? "am" : "pm";
      default:
        return abbreviation(instant.zone, instant.seconds) || formatOffset("-0700", offset);
    }
  };
  return layout
    .split(ELEMENT)
    .map((piece, index) => (index % 2 ? formatElement(piece) : piece))
    .join("");
}

type Field = keyof Civil | "yearDay";

/** For each element that is a number: its field, its digits, and its largest value. */
const NUMBERS: Readonly<Record<string, readonly [Field, RegExp, number]>> = {
  "2006": ["year", /\d{4}/y, 9999],
  "06": ["year", /[\d+-]\d/y, 99],
  "01": ["month", /\d\d/y, 12],
  "1": ["month", /\d\d?/y, 12],
  "02": ["day", /\d\d/y, 31],
  "2": ["day", /\d\d?/y, 31],
  _2: ["day", / ?\d\d?/y, 31],
  "002": ["yearDay", /\d{3}/y, 366],
  __2: ["yearDay", / {0,2}\d{1,3}/y, 366],
  "15": ["hour", /\d\d?/y, 23],
  "03": ["hour", /\d\d/y, 12],
  "3": ["hour", /\d\d?/y, 12],
  "04": ["minute", /\d\d/y, 59],
  "4": ["minute", /\d\d?/y, 59],
  "05": ["second", /\d\d/y, 59],
  "5": ["second", /\d\d?/y, 59],
};
const ZONE_NAME =
  /UTC|ChST|MeST|(?:GMT)?[+-](?:2[0-3]|[01]?\d)(?!\d)|GMT|(?:[A-Z]{3,4}T|WITA|[A-Z]{3})(?![A-Z])/y;

/** Go's `time.ParseInLocation`. Undefined if the text does not fit the layout, or is no date. */
export function parseTime(layout: string, text: string, defaultZone: Zone): Instant | undefined {
  const fields: Partial<Record<Field, number>> = {};
  const seen: { nanoseconds?: number; meridiem?: string; offset?: number; zoneName?: string } = {};
  let at = 0;

  const read = (pattern: RegExp): string | undefined => {
    pattern.lastIndex = at;
    return pattern.test(text) ? text.slice(at, (at = pattern.lastIndex)) : undefined;
  };
  const readLiteral = (literal: string): boolean =>
    (literal.match(/ +|[^ ]/g) ?? []).every((part) =>
      part.startsWith(" ") ? read(/ +|$/y) !== undefined : text[at++] === part,
    );
  const readName = (names: string[], length?: number): number =>
    names.findIndex((name) => read(new RegExp(name.slice(0, length), "iy")) !== undefined);
  const readFraction = (pattern: RegExp): boolean => {
    const fraction = read(pattern);
    if (fraction) seen.nanoseconds = Number(fraction.slice(1, 10).padEnd(9, "0"));
    return fraction !== undefined;
  };
  const readOffset = (element: string): boolean => {
    if (element.startsWith("Z") && read(/Z/y)) return Boolean((seen.zoneName = "UTC"));
    const offset = read(new RegExp(`[+-]${element.slice(1).replace(/\d/g, "\\d")}`, "y"));
    const [hours = 0, minutes = 0, seconds = 0] = (offset?.match(/\d\d/g) ?? []).map(Number);
    seen.offset = (hours * 3600 + minutes * 60 + seconds) * (offset?.startsWith("-") ? -1 : 1);
    return offset !== undefined && hours <= 24 && minutes <= 60 && seconds <= 60;
  };
  const readElement = (element: string, next = ""): boolean => {
    const number = NUMBERS[element];
    if (number) {
      const [field, pattern, largest] = number;
      const value = Number(read(pattern));
      fields[field] = element === "06" ? value + (value >= 69 ? 1900 : 2000) : value;
      // A fraction may follow the seconds though the layout has none.
      if (field === "second" && !/^[.,]/.test(next)) readFraction(/[.,]\d+/y);
      return value <= largest;
    }
    const length = element.length === 3 ? 3 : undefined;
    if (element.startsWith("Jan")) return (fields.month = readName(MONTHS, length) + 1) > 0;
    if (element.startsWith("Mon")) return readName(WEEKDAYS, length) >= 0;
    if (/^[-Z]/.test(element)) return readOffset(element);
    if (element === "MST") return (seen.zoneName = read(ZONE_NAME)) !== undefined;
    if (/^pm$/i.test(element))
      return (seen.meridiem = read(element === "PM" ? /[AP]M/y : /[ap]m/y)) !== undefined;
    return readFraction(
      element.endsWith("9") ? /(?:[.,]\d+)?/y : new RegExp(`[.,]\\d{${element.length - 1}}`, "y"),
    );
  };

  const pieces = layout.split(ELEMENT);
  const fits = pieces.every((piece, index) =>
    index % 2 ? readElement(piece, pieces[index + 2]) : readLiteral(piece),
  );
  if (!fits || at !== text.length) return undefined;

  const { year = 0, yearDay, minute = 0, second = 0 } = fields;
  let { hour = 0 } = fields;
  if (/p/i.test(seen.meridiem ?? "") && hour < 12) hour += 12;
  else if (/a/i.test(seen.meridiem ?? "") && hour === 12) hour = 0;
  const [month, day] = yearDay === undefined ? [fields.month ?? 1, fields.day ?? 1] : [1, yearDay];
  const wall = fromCivil({ year, month, day, hour, minute, second }, "UTC");
  const date = civil({ seconds: wall, nanoseconds: 0, zone: "UTC" });
  if (
    date.year !== year ||
    date.month !== (fields.month ?? date.month) ||
    date.day !== (fields.day ?? date.day)
  )
    return undefined;
  return { ...placeInZone(date, wall, seen, defaultZone), nanoseconds: seen.nanoseconds ?? 0 };
}

/** The default zone is kept if it agrees with what the text says of its own. */
function placeInZone(
  date: Civil,
  wall: number,
  { offset, zoneName }: { offset?: number; zoneName?: string },
  zone: Zone,
) {
  if (zoneName === "UTC") return { seconds: wall, zone: "UTC" };
  const seconds = offset === undefined ? fromCivil(date, zone) : wall - offset;
  const agrees =
    wall - seconds === offsetSeconds(zone, seconds) &&
    (!zoneName || zoneName === abbreviation(zone, seconds));
  if (agrees) return { seconds, zone };
  const fixed = {
    name: zoneName ?? "",
    seconds: offset ?? (zoneName?.startsWith("GMT") ? Number(zoneName.slice(3)) * 3600 : 0),
  };
  return { seconds: wall - (offset ?? 0), zone: fixed };
}

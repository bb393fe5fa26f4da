/** `UTC`, `Local`, an IANA name, or a fixed offset. */
export type Zone = string | ZoneOffset;

export interface ZoneOffset {
  /** Its abbreviation, such as `CET`. It may be empty. */
  readonly name: string;
  /** East of UTC. */
  readonly seconds: number;
}

/** Each locale of ICU knows the abbreviations of its own region only. */
const LOCALES = ["en-US", "en-GB", "en-AU", "en-IN", "en-ZA", "en-CA", "en-NZ", "en-HK", "ja-JP"];
/** Abbreviations of the time zone database that no locale has. */
const ABBREVIATIONS: Readonly<Record<string, string>> = {
  "Asia/Shanghai": "CST",
  "Asia/Taipei": "CST",
  "Asia/Seoul": "KST",
  "Asia/Jakarta": "WIB",
  "Asia/Karachi": "PKT",
  "Europe/Moscow": "MSK",
};

const formats = new Map<string, Intl.DateTimeFormat>();

function zoneName(zone: string, locale: string, style: "short" | "longOffset", unixSeconds: number): string {
  const key = `${zone} ${locale} ${style}`;
  const timeZone = zone === "Local" ? undefined : zone;
  const format = formats.get(key) ?? new Intl.DateTimeFormat(locale, { timeZone, timeZoneName: style });
  formats.set(key, format);
  const date = Math.max(-8e15, Math.min(8e15, unixSeconds * 1000));
  return format.formatToParts(date).find(({ type }) => type === "timeZoneName")?.value ?? "";
}

/** Go's `time.LoadLocation`. Undefined if there is no such zone. */
export function loadZone(name: string): Zone | undefined {
  if (name === "" || name === "UTC" || name === "Local") return name || "UTC";
  // ICU also takes any case, offsets and some abbreviations, none of which name a file of the database.
  if (!/^[A-Z]/.test(name) || /^(?!CET|EET|EST|GMT|HST|MET|MST|PRC|ROC|ROK|UCT|WET)[A-Z]{3}$/.test(name))
    return undefined;
  try {
    const canonical = new Intl.DateTimeFormat("en-US", { timeZone: name }).resolvedOptions().timeZone;
    return canonical !== name && canonical.toLowerCase() === name.toLowerCase() ? undefined : name;
  } catch {
    return undefined;
  }
}

export function offsetSeconds(zone: Zone, unixSeconds: number): number {
  if (typeof zone !== "string") return zone.seconds;
  if (zone === "UTC") return 0;
  if (zone === "Local") return Math.round(new Date(unixSeconds * 1000).getTimezoneOffset() * -60) || 0;
  const name = zoneName(zone, "en-US", "longOffset", unixSeconds);
  const [hours = 0, minutes = 0, seconds = 0] = (name.match(/\d+/g) ?? []).map(Number);
  return (hours * 3600 + minutes * 60 + seconds) * (name.includes("+") ? 1 : -1) || 0;
}

/** The abbreviation of a zone at a time, or as in the database its offset, such as `-03`. */
export function abbreviation(zone: Zone, unixSeconds: number): string {
  if (typeof zone !== "string") return zone.name;
  if (zone === "UTC") return zone;
  if (/^(Etc\/)?GMT$/.test(zone)) return "GMT";
  const listed = Object.hasOwn(ABBREVIATIONS, zone) ? ABBREVIATIONS[zone] : undefined;
  for (const locale of LOCALES) {
    const name = listed ?? zoneName(zone, locale, "short", unixSeconds);
    if (/^[A-Z]+$/.test(name)) return name;
  }
  return zoneName(zone, "en-US", "longOffset", unixSeconds).replace(/GMT|:00$|:/g, "");
}

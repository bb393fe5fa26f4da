import { isRecord, sameValue } from "@longshore/core/internal";

/**
 * Whether two renders differ only in nondeterministic fields, such as random values and timestamps. Those are the
 * fields in which `now` also differs from a repeat of itself. Strings are compared line by line.
 */
export function differsOnlyRandomly(earlier: unknown, now: unknown, repeat: unknown): boolean {
  if (sameValue(earlier, now)) return true;
  if (earlier === undefined) return false;
  if (isRecord(now) && isRecord(repeat)) {
    return (
      isRecord(earlier) &&
      Object.keys({ ...earlier, ...now }).every((key) =>
        differsOnlyRandomly(earlier[key], now[key], repeat[key]),
      )
    );
  }
  const [before, after, again] = [earlier, now, repeat].map(split);
  if (!after || after.length !== again?.length) return !sameValue(now, repeat);
  return (
    before?.length === after.length &&
    after.every((part, index) => differsOnlyRandomly(before[index], part, again[index]))
  );
}

function split(value: unknown): readonly unknown[] | undefined {
  if (typeof value === "string" && value.includes("\n")) return value.split("\n");
  return Array.isArray(value) ? value : undefined;
}

import { invalidInput, LongshoreError } from "@longshore/core";
import { compareVersions, parseConstraint, parseVersion } from "../functions/semver.js";

/** Whether a version names one release, as opposed to a range. */
export const isExactVersion = (version: string): boolean => /^v?\d+\.\d+\.\d+([-+][\w.+-]+)?$/.test(version);

/**
 * The version that Helm would pick: the one written as asked, or else the highest in the range. With no range it is
 * the highest that is not a pre-release. Throws `CHART_NOT_FOUND`.
 */
export function pickVersion(versions: readonly string[], range: string | undefined, subject: string): string {
  if (range !== undefined && versions.includes(range)) return range;
  const admits = parseConstraint(range ?? "*");
  if (!admits) {
    const message = `"${range ?? ""}" is neither a version nor a range such as "^1.2" or ">=1.2, <2"`;
    throw invalidInput(subject, [{ path: "version", message }]);
  }
  const known = versions.flatMap((text) => parseVersion(text) ?? []).sort((a, b) => compareVersions(b, a));
  const best = known.find(admits);
  if (best) return best.original;

  const wanted = range === undefined ? "that is not a pre-release" : `that fits "${range}"`;
  const newest = known.slice(0, 5).map(({ original }) => original);
  const offered = newest.length > 0 ? ` The newest are ${newest.join(", ")}.` : "";
  throw new LongshoreError("CHART_NOT_FOUND", `The chart ${subject} has no version ${wanted}.${offered}`, {
    subject,
  });
}

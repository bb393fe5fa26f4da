// Versions and ranges by the rules of Masterminds/semver 3, which Helm uses. They are not npm's: `1.2` and `v01`
// are versions, a comma joins conditions, and one prerelease in a range admits the prereleases of every version.

import { compareBytes } from "../go/bytes.js";
import { MAX_UINT64 } from "../go/strconv.js";

export interface Version {
  readonly major: bigint;
  readonly minor: bigint;
  readonly patch: bigint;
  readonly prerelease: string;
  readonly metadata: string;
  /** As it was written. */
  readonly original: string;
}

export type Constraint = (version: Version) => boolean;

const MAX_VERSION_LENGTH = 256;
const MAX_CONSTRAINT_LENGTH = 512;
const MAX_ALTERNATIVES = 32;

const IDENTIFIERS = String.raw`[\dA-Za-z-]+(?:\.[\dA-Za-z-]+)*`;
const SUFFIXES = String.raw`(?:-(${IDENTIFIERS}))?(?:\+(${IDENTIFIERS}))?`;
const VERSION = new RegExp(String.raw`^v?(\d+)(?:\.(\d+))?(?:\.(\d+))?${SUFFIXES}$`);
const PATTERN = String.raw`v?([\dxX*]+)(?:\.([\dxX*]+))?(?:\.([\dxX*]+))?${SUFFIXES}`;
const HYPHEN_RANGE = new RegExp(String.raw`\s*(?<from>${PATTERN})\s+-\s+(?<to>${PATTERN})\s*`, "g");
const CONDITION = new RegExp(
  String.raw`(!=|>=|=>|<=|=<|~>|[=><~^]|)\s*${PATTERN}(?:\s*,\s*(?=\S)|\s+|$)`,
  "gy",
);

/** Reads a version, of which the `v`, the minor and the patch are optional. */
export function parseVersion(original: string): Version | undefined {
  const match = original.length > MAX_VERSION_LENGTH ? null : VERSION.exec(original);
  if (!match) return undefined;
  const [, major = "0", minor = "0", patch = "0", prerelease = "", metadata = ""] = match;
  if (/(^|\.)0\d+(\.|$)/.test(prerelease)) return undefined;
  if ([major, minor, patch].some((part) => BigInt(part) > MAX_UINT64)) return undefined;
  return { major: BigInt(major), minor: BigInt(minor), patch: BigInt(patch), prerelease, metadata, original };
}

/** Reads a version that is written exactly as Semantic Versioning 2 asks. */
export function parseStrictVersion(original: string): Version | undefined {
  const version = parseVersion(original);
  return version && formatVersion(version) === original ? version : undefined;
}

export const formatVersion = ({ major, minor, patch, prerelease, metadata }: Version): string =>
  [major, minor, patch].join(".") + (prerelease && `-${prerelease}`) + (metadata && `+${metadata}`);

const compareNumbers = (a: bigint, b: bigint): number => (a < b ? -1 : a > b ? 1 : 0);

/** -1, 0 or 1. Metadata does not count. */
export function compareVersions(a: Version, b: Version): number {
  const order =
    compareNumbers(a.major, b.major) || compareNumbers(a.minor, b.minor) || compareNumbers(a.patch, b.patch);
  if (order !== 0 || a.prerelease === b.prerelease) return order;
  if (!a.prerelease || !b.prerelease) return a.prerelease ? -1 : 1;
  const [ours, theirs] = [a.prerelease.split("."), b.prerelease.split(".")];
  let index = 0;
  while (ours[index] === theirs[index]) index++;
  return compareIdentifiers(ours[index] ?? "", theirs[index] ?? "");
}

function compareIdentifiers(a: string, b: string): number {
  if (!a || !b) return a ? 1 : -1;
  const isNumber = (text: string) => /^\d+$/.test(text) && BigInt(text) <= MAX_UINT64;
  if (isNumber(a) !== isNumber(b)) return isNumber(a) ? -1 : 1;
  return isNumber(a) ? compareNumbers(BigInt(a), BigInt(b)) : compareBytes(a, b);
}

interface Condition {
  operator: string;
  /** With zeros from the wildcard on. */
  bound: Version;
  /** The first part that is `x`, `*` or left out. */
  wildcard: "major" | "minor" | "patch" | undefined;
}

/** Reads a range such as `>=1.2, <2 || 3.x`. */
export function parseConstraint(text: string): Constraint | undefined {
  if (text.length > MAX_CONSTRAINT_LENGTH) return undefined;
  const alternatives = text.replace(HYPHEN_RANGE, ">= $<from>, <= $<to> ").split("||").map(parseConditions);
  if (alternatives.length > MAX_ALTERNATIVES || !alternatives.every((each) => each !== undefined))
    return undefined;
  return (version) =>
    alternatives.some(
      (conditions) =>
        (!version.prerelease || conditions.some(({ bound }) => bound.prerelease)) &&
        conditions.every((condition) => meets(version, condition)),
    );
}

function parseConditions(text: string): Condition[] | undefined {
  const conditions: Condition[] = [];
  let unread = text.trim().length;
  for (const [whole, operator = "", major, minor, patch, prerelease, metadata] of text
    .trim()
    .matchAll(CONDITION)) {
    const parts = [major, minor, patch];
    const first = parts.findIndex((part) => part === undefined || /^[xX*]$/.test(part));
    const numbers = parts.map((part, index) => (first >= 0 && index >= first ? "0" : part)).join(".");
    const bound = parseVersion(
      numbers + (prerelease ? `-${prerelease}` : "") + (metadata ? `+${metadata}` : ""),
    );
    if (!bound) return undefined;
    conditions.push({ operator, bound, wildcard: (["major", "minor", "patch"] as const)[first] });
    unread -= whole.length;
  }
  return conditions.length > 0 && unread === 0 ? conditions : undefined;
}

function meets(version: Version, { operator, bound, wildcard }: Condition): boolean {
  const order = compareVersions(version, bound);
  const sameMajor = version.major === bound.major;
  const sameMinor = sameMajor && version.minor === bound.minor;
  const withinTilde = (): boolean => {
    if (order < 0) return false;
    if (wildcard === "minor") return sameMajor;
    return sameMinor || (wildcard !== "patch" && bound.major + bound.minor + bound.patch === 0n);
  };
  switch (operator) {
    case "<":
      return order < 0;
    case ">=":
    case "=>":
      return order >= 0;
    case ">":
      return order > 0 && !(wildcard === "minor" ? sameMajor : wildcard === "patch" && sameMinor);
    case "<=":
    case "=<":
      return order <= 0 || (wildcard === "minor" ? sameMajor : wildcard !== undefined && sameMinor);
    case "!=":
      if (wildcard === "minor") return !sameMajor;
      return wildcard === "patch" ? !sameMinor || version.prerelease !== bound.prerelease : order !== 0;
    case "~":
    case "~>":
      return withinTilde();
    case "^":
      if (order < 0) return false;
      if (bound.major > 0n || wildcard === "minor") return sameMajor;
      return sameMinor && (bound.minor > 0n || wildcard === "patch" || version.patch === bound.patch);
    default:
      return wildcard ? withinTilde() : order === 0;
  }
}

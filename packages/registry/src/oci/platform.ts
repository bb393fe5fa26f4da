import { endianness } from "node:os";

/** What an image runs on, in Go's words. */
export interface Platform {
  readonly os: string;
  readonly architecture: string;
  readonly variant?: string;
  /** For Windows. A wanted `10.0.17763` takes any `10.0.17763.x`. */
  readonly "os.version"?: string;
}

const systems = new Map([
  ["macos", "darwin"],
  ["win32", "windows"],
]);

/** Other names of architectures, those of Node and of Debian included. */
const aliases = new Map<string, [architecture: string, variant?: string]>([
  ["x86_64", ["amd64"]],
  ["x86-64", ["amd64"]],
  ["x64", ["amd64"]],
  ["i386", ["386"]],
  ["ia32", ["386"]],
  ["aarch64", ["arm64"]],
  ["armhf", ["arm", "v7"]],
  ["armel", ["arm", "v6"]],
]);

/** The default variant, and the oldest there is. */
const generations = new Map([
  ["amd64", { usual: "v1", oldest: 1 }],
  ["arm64", { usual: "v8", oldest: 8 }],
  ["arm", { usual: "v7", oldest: 5 }],
]);

/** Linux on this machine's processor: on a Mac or on Windows too, containers run in Linux. */
export function defaultPlatform(): Platform {
  const architecture = process.arch === "ppc64" && endianness() === "LE" ? "ppc64le" : process.arch;
  return { os: "linux", architecture: aliases.get(architecture)?.[0] ?? architecture };
}

/** Reads `linux/arm/v7` or `windows(10.0.17763)/amd64`, as containerd writes them. */
export function parsePlatform(text: string): Platform | undefined {
  const [, os, version, architecture, variant] =
    /^(\w+)(?:\(([\w.]+)\))?\/([\w-]+)(?:\/([\w.]+))?$/.exec(text) ?? [];
  return os && architecture ? { os, architecture, variant, "os.version": version } : undefined;
}

export function formatPlatform({ os, architecture, variant, "os.version": version }: Platform): string {
  return `${os}${version ? `(${version})` : ""}/${architecture}${variant ? `/${variant}` : ""}`;
}

function normalisePlatform(platform: Platform): Platform {
  const os = platform.os.toLowerCase();
  const written = platform.architecture.toLowerCase();
  const [architecture, implied] = aliases.get(written) ?? [written];
  const given = (implied ?? platform.variant)
    ?.toLowerCase()
    .replace(/^(?=\d)/, "v")
    .replace(/\.0$/, "");
  const variant = given || generations.get(architecture)?.usual;
  return { os: systems.get(os) ?? os, architecture, variant, "os.version": platform["os.version"] };
}

/**
 * How well `offered` serves `wanted`: 0 for a perfect fit, more for each older variant, and undefined if it
 * does not run. Another architecture never fits, though containerd lets amd64 take 386.
 */
export function platformDistance(wanted: Platform, offered: Platform): number | undefined {
  const want = normalisePlatform(wanted);
  const have = normalisePlatform(offered);
  if (want.os !== have.os || want.architecture !== have.architecture) return undefined;
  const build = (platform: Platform) => platform["os.version"]?.split(".").slice(0, 3).join(".");
  if (build(want) && build(have) && build(want) !== build(have)) return undefined;
  if (want.variant === have.variant) return 0;

  const oldest = generations.get(want.architecture)?.oldest;
  const [newer, older] = [level(want), level(have)];
  if (oldest === undefined || !(older.major >= oldest && older.major <= newer.major)) return undefined;
  // Arm v9.x holds all of v8.(x+5).
  const reach = newer.minor + (newer.major - older.major) * 5;
  return older.minor <= reach ? (newer.major - older.major) * 100 + reach - older.minor : undefined;
}

function level({ variant = "" }: Platform): { major: number; minor: number } {
  const [, major, minor = 0] = /^v(\d+)(?:\.(\d+))?$/.exec(variant) ?? [];
  return { major: Number(major), minor: Number(minor) };
}

/** A platform such as `linux/arm64`, several in order of preference, or `all`. Default: Linux on this processor. */
export type PlatformOption = string | readonly string[];

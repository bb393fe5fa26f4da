import { endianness } from "node:os";

/** The platform that an image runs on. `os` and `architecture` use the values of Go's GOOS and GOARCH. */
export interface Platform {
  readonly os: string;
  readonly architecture: string;
  readonly variant?: string;
  /** For Windows: the build of the host, or the one that an image was made for. */
  readonly "os.version"?: string;
  /** What a host must have to run the image, such as `erofs`. */
  readonly "os.features"?: readonly string[];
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

/** Reads `linux/arm/v7`, `windows(10.0.17763)/amd64` or `linux(+erofs)/amd64`, as containerd writes them. */
export function parsePlatform(text: string): Platform | undefined {
  const [, os, version, features, architecture, variant] =
    /^([\w-]+)(?:\(([\w.-]*)((?:\+[\w.-]+)*)\))?\/([\w-]+)(?:\/([\w.-]+))?$/.exec(text) ?? [];
  if (!os || !architecture) return undefined;
  return {
    os,
    architecture,
    variant,
    "os.version": version || undefined,
    "os.features": features?.split("+").slice(1),
  };
}

export function formatPlatform(platform: Platform): string {
  const { os, architecture, variant, "os.version": version = "" } = platform;
  const options = [version, ...requiredFeatures(platform)].join("+");
  return `${os}${options && `(${options})`}/${architecture}${variant ? `/${variant}` : ""}`;
}

/** Like containerd, this takes `win32k` for granted. */
const requiredFeatures = (platform: Platform) =>
  (platform["os.features"] ?? []).filter((feature) => feature !== "win32k");

function normalisePlatform(platform: Platform): Platform {
  const os = platform.os.toLowerCase();
  const written = platform.architecture.toLowerCase();
  const [architecture, implied] = aliases.get(written) ?? [written];
  const given = (implied ?? platform.variant)
    ?.toLowerCase()
    .replace(/^(?=\d)/, "v")
    .replace(/\.0$/, "");
  const variant = given || generations.get(architecture)?.usual;
  return { ...platform, os: systems.get(os) ?? os, architecture, variant };
}

/**
 * How well `offered` serves `wanted`, lower being better, or undefined if it does not run. The variant counts
 * first, then the features, then the Windows build. Another architecture never fits, though containerd lets amd64
 * take 386.
 */
export function platformDistance(wanted: Platform, offered: Platform): number | undefined {
  const want = normalisePlatform(wanted);
  const have = normalisePlatform(offered);
  if (want.os !== have.os || want.architecture !== have.architecture) return undefined;
  const available = new Set(requiredFeatures(want));
  const required = new Set(requiredFeatures(have));
  if ([...required].some((feature) => !available.has(feature))) return undefined;
  const [variant, build] = [variantDistance(want, have), buildDistance(want, have)];
  if (variant === undefined || build === undefined) return undefined;
  return variant * 1e8 + (available.size - required.size) * 1e5 + build;
}

/** The builds of Windows Server's long-term releases since 2022, when its ABI became stable. */
const LTSC_BUILDS = [20348, 26100];

/** A host runs its own build. From Server 2022 on it also runs older ones, back to the LTSC before it. */
function buildDistance(want: Platform, have: Platform): number | undefined {
  const parse = (platform: Platform) => /^(\d+\.\d+)\.(\d{1,5})\b/.exec(platform["os.version"] ?? "");
  const [host, image] = [parse(want), parse(have)];
  if (want.os !== "windows" || !host) return 0;
  // An image for no build in particular, such as a HostProcess container's, comes last.
  if (!have["os.version"]) return 99_999;
  const [hostBuild, imageBuild] = [Number(host[2]), Number(image?.[2])];
  const oldest = LTSC_BUILDS.findLast((build) => build < hostBuild) ?? hostBuild;
  return host[1] === image?.[1] && imageBuild >= oldest && imageBuild <= hostBuild
    ? hostBuild - imageBuild
    : undefined;
}

function variantDistance(want: Platform, have: Platform): number | undefined {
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

/**
 * A platform such as `linux/arm64`, several in order of preference, or `all`. Default: Linux on this
 * machine's architecture.
 */
export type PlatformOption = string | readonly string[];

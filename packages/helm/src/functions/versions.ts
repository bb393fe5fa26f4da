// Sprig's `semver` and `semverCompare`.

import { type Func, func, type Functions, instance, method } from "../go/func.js";
import { type GoType, Struct, uint64, type Value } from "../go/value.js";
import { compareVersions, formatVersion, parseConstraint, parseVersion, type Version } from "./semver.js";

class VersionStruct extends Struct {
  constructor(
    readonly version: Version,
    type = POINTER,
  ) {
    super(type);
  }

  override marshalText(): string {
    return formatVersion(this.version);
  }
}

function read(text: string): Version {
  const version = parseVersion(text);
  if (!version) throw new Error("invalid semantic version");
  return version;
}

const getter = (get: (version: Version) => Value): Func =>
  method([], ({ version }: VersionStruct) => get(version));

const comparison = (decide: (order: number) => Value): Func =>
  method(["*semver.Version"], ({ version }: VersionStruct, other) =>
    decide(compareVersions(version, instance(VersionStruct, other).version)),
  );

const changed = (version: Version, change: Partial<Version>): VersionStruct =>
  new VersionStruct(
    read((version.original.startsWith("v") ? "v" : "") + formatVersion({ ...version, ...change })),
    VALUE,
  );

const increment = (next: (version: Version) => Partial<Version>): Func =>
  getter((version) => changed(version, { prerelease: "", metadata: "", ...next(version) }));

const VALUE: GoType = {
  name: "semver.Version",
  isPartial: true,
  methods: {
    String: getter(formatVersion),
    Major: getter(({ major }) => uint64(major)),
    Minor: getter(({ minor }) => uint64(minor)),
    Patch: getter(({ patch }) => uint64(patch)),
    Prerelease: getter(({ prerelease }) => prerelease),
    Metadata: getter(({ metadata }) => metadata),
    IncMajor: increment(({ major }) => ({ major: major + 1n, minor: 0n, patch: 0n })),
    IncMinor: increment(({ minor }) => ({ minor: minor + 1n, patch: 0n })),
    IncPatch: increment(({ patch, prerelease }) => ({ patch: prerelease ? patch : patch + 1n })),
    SetPrerelease: method(["string"], ({ version }: VersionStruct, prerelease) =>
      changed(version, { prerelease }),
    ),
    SetMetadata: method(["string"], ({ version }: VersionStruct, metadata) => changed(version, { metadata })),
  },
};

const POINTER: GoType = {
  name: "*semver.Version",
  isPartial: true,
  methods: {
    ...VALUE.methods,
    Original: getter(({ original }) => original),
    Compare: comparison(BigInt),
    Equal: comparison((order) => order === 0),
    LessThan: comparison((order) => order < 0),
    LessThanEqual: comparison((order) => order <= 0),
    GreaterThan: comparison((order) => order > 0),
    GreaterThanEqual: comparison((order) => order >= 0),
  },
};

export const versions: Functions = {
  semver: func(["string"], (text) => new VersionStruct(read(text))),
  semverCompare: func(["string", "string"], function (range, text) {
    this.spend(10 + range.length);
    const constraint = parseConstraint(range);
    if (!constraint) throw new Error(`improper constraint: "${range}"`);
    return constraint(read(text));
  }),
};

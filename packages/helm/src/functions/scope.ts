// The built-in objects of a chart, with the Go types and methods that they have in Helm 4.

import type { Json } from "@longshore/core";
import { toBytes, toText } from "../go/bytes.js";
import { type Func, method } from "../go/func.js";
import { basePath, split } from "../go/strings.js";
import {
  Bytes,
  entriesOf,
  type GoMap,
  type GoType,
  int,
  mapOf,
  type MapType,
  NIL_MAP,
  STRING_MAP,
  strings,
  Struct,
  type StructField,
  toValue,
  TypedMap,
  TypedSlice,
  type Value,
} from "../go/value.js";
import { type Draw, drawFresh } from "./draw.js";
import { encodeBase64 } from "./encoding.js";
import { globToRegex } from "./glob.js";
import { withRegex } from "./regex.js";
import { toYaml } from "./yaml.js";

function table(values: GoMap, path: string[]): GoMap {
  return path.reduce((outer, key) => {
    const inner = entriesOf(outer.get(key));
    if (!inner) throw new Error(`"${key}" is not a table`);
    return inner;
  }, values);
}

const VALUES: MapType = {
  name: "common.Values",
  zero: null,
  methods: {
    AsMap: method([], ({ entries }: TypedMap) => (entries.size > 0 ? entries : new Map())),
    Table: method(["string"], ({ entries }: TypedMap, path) => valuesOf(table(entries, split(path, ".")))),
    PathValue: method(["string"], ({ entries }: TypedMap, path) => {
      const keys = split(path, ".");
      const value = table(entries, keys.slice(0, -1)).get(keys.at(-1) ?? "");
      if (value === undefined || value instanceof Map) throw new Error(`"${path}" is not a value`);
      return value;
    }),
    YAML: method([], function (values: TypedMap) {
      return `${toYaml(this, values)}\n`;
    }),
  },
};

/** A view of a map as `.Values`. It shares the entries, so a subchart and its parent see each other's `set`. */
export const valuesOf = (map: Value | undefined): TypedMap =>
  new TypedMap(VALUES, entriesOf(map) ?? new Map<string, Value>());

const contentOf = ({ entries }: TypedMap, name: string): string =>
  (entries.get(name) as Bytes | undefined)?.data ?? "";

/** The files by their base names, as YAML. */
const asYaml = (encode: (bytes: string) => string): Func =>
  method([], function (files: TypedMap) {
    return toYaml(
      this,
      new Map(Array.from(files.entries.keys(), (name) => [basePath(name), encode(contentOf(files, name))])),
    );
  });

const FILES: MapType = {
  name: "engine.files",
  zero: new Bytes(""),
  methods: {
    Get: method(["string"], contentOf),
    GetBytes: method(["string"], (files: TypedMap, name) => new Bytes(contentOf(files, name))),
    Lines: method(["string"], function (files: TypedMap, name) {
      const content = contentOf(files, name);
      this.spend(content.length / 8);
      return strings(content ? split(content.replace(/\n$/, ""), "\n") : []);
    }),
    Glob: method(["string"], function ({ entries }: TypedMap, pattern) {
      this.spend(entries.size * 4);
      return withRegex(this, globToRegex(toText(pattern)), "", (regex) => {
        return new TypedMap(FILES, new Map([...entries].filter(([name]) => regex.test(toText(name)))));
      });
    }),
    AsConfig: asYaml((bytes) => bytes),
    AsSecrets: asYaml(encodeBase64),
  },
};

/** `.Files`. */
export const filesValue = (files: Iterable<readonly [string, Uint8Array]>): Value =>
  new TypedMap(FILES, new Map(Array.from(files, ([name, data]) => [toBytes(name), new Bytes(data)])));

/** `.Chart`, from Chart.yaml as plain data. Every field is there, with its zero value if it was left out. */
export function chartValue(metadata: object, isRoot: boolean): Value {
  const fieldsOf = (plain: unknown) => {
    const fields = entriesOf(toValue(plain)) ?? NIL_MAP;
    return {
      text: (key: string) => fields.get(key) ?? "",
      flag: (key: string) => fields.get(key) ?? false,
      list: (key: string) => fields.get(key) ?? [],
      stringMap: (key: string) => new TypedMap(STRING_MAP, entriesOf(fields.get(key)) ?? NIL_MAP),
    };
  };
  const maintainer = (plain: unknown): Value => {
    const { text } = fieldsOf(plain);
    return mapOf({ Name: text("name"), Email: text("email"), URL: text("url") });
  };
  const dependency = (plain: unknown): Value => {
    const { text, flag, list } = fieldsOf(plain);
    return mapOf({
      Name: text("name"),
      Version: text("version"),
      Repository: text("repository"),
      Condition: text("condition"),
      Tags: list("tags"),
      Enabled: flag("enabled"),
      ImportValues: list("import-values"),
      Alias: text("alias"),
    });
  };
  const { text, flag, list, stringMap } = fieldsOf(metadata);
  const { maintainers, dependencies } = metadata as Partial<Record<string, unknown[] | null>>;
  return mapOf({
    Name: text("name"),
    Home: text("home"),
    Sources: list("sources"),
    Version: text("version"),
    Description: text("description"),
    Keywords: list("keywords"),
    Maintainers: maintainers?.map(maintainer) ?? [],
    Icon: text("icon"),
    APIVersion: text("apiVersion"),
    Condition: text("condition"),
    Tags: text("tags"),
    AppVersion: text("appVersion"),
    Deprecated: flag("deprecated"),
    Annotations: stringMap("annotations"),
    KubeVersion: text("kubeVersion"),
    Dependencies: dependencies?.map(dependency) ?? [],
    Type: text("type"),
    IsRoot: isRoot,
  });
}

export interface ReleaseInfo {
  readonly name: string;
  readonly namespace: string;
  readonly revision: number;
  readonly isInstall: boolean;
  readonly isUpgrade: boolean;
}

/** `.Release`. */
export const releaseValue = ({ name, namespace, revision, isInstall, isUpgrade }: ReleaseInfo): Value =>
  mapOf({
    Name: toBytes(name),
    Namespace: toBytes(namespace),
    Revision: int(revision),
    IsInstall: isInstall,
    IsUpgrade: isUpgrade,
    Service: "Helm",
  });

export interface Capabilities {
  /** `version` is as the cluster gives it, such as `v1.33.4-gke.1`, and `normalized` is `v1.33.4`. */
  readonly kubeVersion: Readonly<Record<"version" | "normalized" | "major" | "minor", string>>;
  readonly apiVersions: readonly string[];
}

const field = (name: string, value: Value, json?: string): StructField => ({ name, json, read: () => value });

/** The Helm that this renderer is held to. */
const helmVersion = (): Struct =>
  new Struct({ name: "version.BuildInfo" }, [
    field("Version", "v4.2.0", "version"),
    { ...field("GitCommit", "", "git_commit"), omitEmpty: true },
    field("GitTreeState", "clean", "git_tree_state"),
    field("GoVersion", "go1.26.3", "go_version"),
    field("KubeClientVersion", "v1.36", "kube_client_version"),
  ]);

/** `.Capabilities`. Only what a template reads of it is drawn, so that an unrelated new API is no change. */
export function capabilitiesValue({ kubeVersion, apiVersions }: Capabilities, draw: Draw = drawFresh): Value {
  const read = <T extends Json>(key: string, value: T) => draw("capability", key, () => value) as T;
  const kube = (part: keyof Capabilities["kubeVersion"]) => () =>
    toBytes(read("kubeVersion", { ...kubeVersion })[part]);
  const served = new Set(apiVersions);
  const versionSet: GoType = {
    name: "common.VersionSet",
    methods: {
      Has: method(["string"], (_set, name) => read(`has:${toText(name)}`, served.has(toText(name)))),
    },
  };
  const kubeVersionType: GoType = {
    name: "common.KubeVersion",
    pointerMethods: { GitVersion: method([], kube("version")), String: method([], kube("normalized")) },
  };
  return new Struct({ name: "*common.Capabilities", methods: { Copy: method([], (self: Struct) => self) } }, [
    field(
      "KubeVersion",
      new Struct(kubeVersionType, [
        { name: "Version", read: kube("version") },
        { name: "normalizedVersion", read: kube("normalized"), unexported: true },
        { name: "Major", read: kube("major") },
        { name: "Minor", read: kube("minor") },
      ]),
    ),
    field("APIVersions", new TypedSlice(versionSet, () => read("apiVersions", apiVersions).map(toBytes))),
    field("HelmVersion", helmVersion()),
  ]);
}

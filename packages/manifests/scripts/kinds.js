// Writes src/kinds.ts from the models of @kubernetes/client-node. Run it after an upgrade of that package.
//
// The types are written out, and not mapped from client-node's declarations. So a user's compiler reads one small
// file in place of some 900, and its errors name a plain type.
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

const require = createRequire(import.meta.url);
const generated = join(dirname(require.resolve("@kubernetes/client-node")), "gen");
const read = (...path) => readFileSync(join(generated, ...path), "utf8");

export const KINDS_FILE = join(import.meta.dirname, "../src/kinds.ts");

/** The models give these as strings, but the API also takes a number. By model, without its version. */
const QUANTITIES = {
  CapacityRequestPolicy: ["default", "validValues"],
  CapacityRequestPolicyRange: ["max", "min", "step"],
  CapacityRequirements: ["requests"],
  ContainerStatus: ["allocatedResources"],
  Counter: ["value"],
  CSIStorageCapacity: ["capacity", "maximumVolumeSize"],
  DeviceCapacity: ["value"],
  DeviceRequestAllocationResult: ["consumedCapacity"],
  EmptyDirVolumeSource: ["sizeLimit"],
  HPAScalingRules: ["tolerance"],
  LimitRangeItem: ["default", "defaultRequest", "max", "maxLimitRequestRatio", "min"],
  MetricTarget: ["averageValue", "value"],
  MetricValueStatus: ["averageValue", "value"],
  NodeStatus: ["allocatable", "capacity"],
  Overhead: ["podFixed"],
  PersistentVolumeClaimStatus: ["allocatedResources", "capacity"],
  PersistentVolumeSpec: ["capacity"],
  PodSpec: ["overhead"],
  ResourceFieldSelector: ["divisor"],
  ResourceQuotaSpec: ["hard"],
  ResourceQuotaStatus: ["hard", "used"],
  ResourceRequirements: ["limits", "requests"],
  VolumeResourceRequirements: ["limits", "requests"],
};

const SCALARS = {
  string: "string | Secret",
  number: "number",
  boolean: "boolean",
  IntOrString: "number | string | Secret",
  Date: "string",
  V1MicroTime: "string",
  any: "unknown",
};

/** For the metadata of a whole object, which `Manifest` has as plain strings. */
const PLAIN = { ...SCALARS, string: "string" };

const withoutVersion = (model) => model.replace(/^[A-Za-z]*?V\d+((alpha|beta)\d+)?/, "");

/** The kinds that can be created. A model does not know its API group, but the path that it is posted to does. */
export function creatableKinds() {
  const post =
    /localVarPath = '\/apis?\/((?:[^/']+\/)?v\d\w*)\/(?:namespaces\/\{namespace\}\/)?\w+'[^]*?HttpMethod\.(\w+)/;
  // The folder also holds leftovers of API versions that Kubernetes has removed, which nothing imports.
  return [...read("types/ObservableAPI.js").matchAll(/"\.\.\/(apis\/\w+\.js)"/g)]
    .flatMap(([, file]) => read(file).split(/^ {4}async /m))
    .flatMap((method) => {
      const [, apiVersion, verb] = post.exec(method) ?? [];
      const [, model] = /serialize\(body, "(\w+)"/.exec(method) ?? [];
      return verb === "POST" ? [{ apiVersion, kind: withoutVersion(model), model }] : [];
    });
}

/** A model's fields, by their names on the wire. Only the declarations tell which are required. */
export function fieldsOf(model) {
  const declarations = read("models", `${model}.d.ts`);
  const [, attributes] = /attributeTypeMap = (\[[^]*\]);/.exec(read("models", `${model}.js`));
  return JSON.parse(attributes).map(({ name, baseName, type }) => ({
    name: baseName,
    type,
    required: declarations.includes(`'${name}':`),
    isQuantity: QUANTITIES[withoutVersion(model)]?.includes(baseName) ?? false,
  }));
}

/** The text of src/kinds.ts. */
export function generateKinds() {
  const kinds = creatableKinds();
  const models = new Set(kinds.map(({ model }) => model));

  function typeOf(type, scalars) {
    const [, item] = /^Array<(.*)>$/.exec(type) ?? [];
    const [, value] = /^\{ \[key: string\]: (.*); \}$/.exec(type) ?? [];
    if (value) return `Record<string, ${typeOf(value, scalars)}>`;
    if (item) return `${typeOf(item, scalars).replace(/.* \| .*/, "($&)")}[]`;
    if (type in scalars) return scalars[type];
    models.add(type);
    // Inside another object, as in `volumeClaimTemplates`, a kind needs no `apiVersion` or `kind`.
    return kinds.some(({ model }) => model === type) ? `Partial<${type}>` : type;
  }

  function member({ name, type, required, isQuantity }, scalars) {
    const key = /^[\w$]+$/.test(name) ? name : JSON.stringify(name);
    return `${key}${required ? "" : "?"}: ${typeOf(isQuantity ? type.replace(/string(?!\])/, "IntOrString") : type, scalars)}`;
  }

  // Aliases, since an interface is not assignable to `Manifest`, which has an index signature.
  const declare = (name, members) =>
    `export type ${name} = {\n${members.map((line) => `  ${line};\n`).join("")}};\n`;

  const declarations = new Map();
  // The set grows as fields name further models.
  for (const model of models) {
    const { apiVersion, kind } = kinds.find((found) => found.model === model) ?? {};
    const fixed = kind
      ? { apiVersion: `"${apiVersion}"`, kind: `"${kind}"`, metadata: "ManifestMetadata" }
      : {};
    const fields = fieldsOf(model).filter(({ name }) => !Object.hasOwn(fixed, name));
    const scalars = model === "V1OwnerReference" ? PLAIN : SCALARS;
    const members = [
      ...Object.entries(fixed).map((entry) => entry.join(": ")),
      ...fields.map((field) => member(field, scalars)),
    ];
    declarations.set(model, declare(model, members));
  }

  const metadata = fieldsOf("V1ObjectMeta").map((field) => member(field, PLAIN));
  return [
    "// Generated by scripts/kinds.js from the models of @kubernetes/client-node. Do not edit.",
    'import type { Secret } from "@longshore/core";\n',
    "/** A manifest of any of Kubernetes' own kinds. */",
    `export type KubernetesManifest =${kinds.map(({ model }) => `\n  | ${model}`).join("")};\n`,
    "/** The `metadata` of a whole object. It identifies the object, so its strings are plain. */",
    declare("ManifestMetadata", metadata),
    ...[...models].sort().map((model) => declarations.get(model)),
  ].join("\n");
}

if (process.argv[1] === import.meta.filename) writeFileSync(KINDS_FILE, generateKinds());

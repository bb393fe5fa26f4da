import { LongshoreError, messageOf } from "@longshore/core";
import { type Manifest, splitApiVersion } from "@longshore/kube";
import { isBuiltIn, type KindDefinition, pluralName } from "../config/kind.js";
import { describeSchema } from "./json-schema.js";
import { toStructural } from "./structural-schema.js";

const string = { type: "string" };
const generation = { type: "integer", format: "int64" };
const ready = '.status.conditions[?(@.type=="Ready")]';

const statusSchema = {
  type: "object",
  // For the fields that a status callback adds.
  "x-kubernetes-preserve-unknown-fields": true,
  properties: {
    observedGeneration: generation,
    lastHandledReconcile: string,
    outputs: { "x-kubernetes-preserve-unknown-fields": true },
    conditions: {
      type: "array",
      "x-kubernetes-list-type": "map",
      "x-kubernetes-list-map-keys": ["type"],
      items: {
        type: "object",
        required: ["type", "status"],
        properties: {
          type: string,
          status: { ...string, enum: ["True", "False", "Unknown"] },
          reason: string,
          message: string,
          lastTransitionTime: { ...string, format: "date-time" },
          observedGeneration: generation,
        },
      },
    },
  },
};

/** The CustomResourceDefinition of a kind. */
export function generateCrd(definition: KindDefinition): Manifest {
  const { kind, namespaced = true, shortNames, columns = [] } = definition;
  const { group, version } = splitApiVersion(definition.apiVersion);
  checkNames(definition);
  const plural = pluralName(definition);
  const spec = toStructural(specSchema(definition));

  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: namespaced ? "Namespaced" : "Cluster",
      names: { kind, plural, singular: kind.toLowerCase(), ...(shortNames && { shortNames }) },
      versions: [
        {
          name: version,
          served: true,
          storage: true,
          subresources: { status: {} },
          additionalPrinterColumns: [
            { name: "Ready", type: "string", jsonPath: `${ready}.status` },
            ...columns.map((column) => ({ type: "string", ...column })),
            { name: "Status", type: "string", jsonPath: `${ready}.reason` },
            { name: "Message", type: "string", jsonPath: `${ready}.message`, priority: 1 },
            { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
          ],
          schema: {
            openAPIV3Schema: {
              type: "object",
              ...("required" in spec && refusesNoSpec(definition) && { required: ["spec"] }),
              properties: { spec, status: structuredClone(statusSchema) },
            },
          },
        },
      ],
    },
  };
}

function specSchema(definition: KindDefinition): unknown {
  const { jsonSchema, schema } = definition;
  if (jsonSchema || !schema) return jsonSchema ?? { type: "object" };
  let described: unknown;
  try {
    described = describeSchema(schema);
  } catch (error) {
    throw noCrd(
      definition,
      `its schema has no JSON form (${messageOf(error)}). Pass \`jsonSchema\` too`,
      error,
    );
  }
  if (described) return described;
  throw noCrd(definition, "its schema library does not provide a JSON Schema. Pass `jsonSchema` too");
}

/** Whether the schema refuses an object with no spec. If it answers asynchronously, that is left to the operator. */
function refusesNoSpec({ schema }: KindDefinition): boolean {
  try {
    const result = schema?.["~standard"].validate(undefined);
    if (!(result instanceof Promise)) return result === undefined || result.issues !== undefined;
    result.catch(() => undefined);
    return false;
  } catch {
    return true;
  }
}

/** Says now what the API server would say of these names later. */
function checkNames(definition: KindDefinition): void {
  const { kind, shortNames = [], columns = [] } = definition;
  const { group, version } = splitApiVersion(definition.apiVersion);
  const plural = pluralName(definition);
  if (isBuiltIn(definition))
    throw noCrd(definition, "Kubernetes owns its group. Use a group of your own, such as example.com");
  if (
    `${plural}.${group}`.length > 253 ||
    !group.split(".").every((label) => /^[a-z\d]([a-z\d-]*[a-z\d])?$/.test(label))
  )
    throw noCrd(definition, `its group "${group}" is not a DNS name in lower case`);
  const badName = [version, plural, kind.toLowerCase(), `${kind.toLowerCase()}list`, ...shortNames].find(
    (name) => !/^[a-z]([a-z\d-]{0,61}[a-z\d])?$/.test(name),
  );
  if (badName !== undefined)
    throw noCrd(
      definition,
      `the name "${badName}" must start with a letter, and have at most 63 lower-case letters, digits and hyphens`,
    );
  const badColumn = columns.find(({ jsonPath }) => !jsonPath.startsWith("."));
  if (badColumn)
    throw noCrd(definition, `the jsonPath of the column ${badColumn.name} must start with a dot`);
}

function noCrd({ kind }: KindDefinition, why: string, cause?: unknown): LongshoreError {
  return new LongshoreError("OPERATOR_NO_CRD", `No CRD can be generated for ${kind}: ${why}.`, {
    subject: kind,
    cause,
  });
}

import { LongshoreError, messageOf } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import type { Manifest } from "@longshore/kube";
import { isBuiltIn, type KindDefinition, pluralOf, splitApiVersion } from "./kind.js";
import { toStructural } from "./structural-schema.js";

const text = { type: "string" };
const generation = { type: "integer", format: "int64" };
const ready = '.status.conditions[?(@.type=="Ready")]';

const statusSchema = {
  type: "object",
  // For the fields that a status callback adds.
  "x-kubernetes-preserve-unknown-fields": true,
  properties: {
    observedGeneration: generation,
    lastHandledReconcile: text,
    outputs: { "x-kubernetes-preserve-unknown-fields": true },
    conditions: {
      type: "array",
      "x-kubernetes-list-type": "map",
      "x-kubernetes-list-map-keys": ["type"],
      items: {
        type: "object",
        required: ["type", "status"],
        properties: {
          type: text,
          status: { ...text, enum: ["True", "False", "Unknown"] },
          reason: text,
          message: text,
          lastTransitionTime: { ...text, format: "date-time" },
          observedGeneration: generation,
        },
      },
    },
  },
};

/** The CustomResourceDefinition of a kind. */
export function crdOf(definition: KindDefinition): Manifest {
  const { kind, namespaced = true, shortNames, columns = [] } = definition;
  const { group, version } = splitApiVersion(definition.apiVersion);
  if (isBuiltIn(definition))
    throw noCrd(definition, "Kubernetes owns its group. Use a group of your own, such as example.com");
  const plural = pluralOf(definition);
  const spec = toStructural(jsonSchemaOf(definition));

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
              ...("required" in spec && { required: ["spec"] }),
              properties: { spec, status: structuredClone(statusSchema) },
            },
          },
        },
      ],
    },
  };
}

/** Asks the validator through Standard JSON Schema, for the draft that all of them speak. */
function jsonSchemaOf(definition: KindDefinition): unknown {
  if (definition.jsonSchema || !definition.schema) return definition.jsonSchema ?? { type: "object" };
  const standard: object = definition.schema["~standard"];
  const converter =
    "jsonSchema" in standard && isRecord(standard.jsonSchema) ? standard.jsonSchema.input : undefined;
  if (typeof converter !== "function")
    throw noCrd(definition, "its schema cannot describe itself. Give `jsonSchema` beside it");
  try {
    return (converter as (options: { target: string }) => unknown)({ target: "draft-07" });
  } catch (error) {
    throw noCrd(
      definition,
      `its schema has no JSON form (${messageOf(error)}). Give \`jsonSchema\` beside it`,
      error,
    );
  }
}

function noCrd({ kind }: KindDefinition, why: string, cause?: unknown): LongshoreError {
  return new LongshoreError("OPERATOR_NO_CRD", `No CRD can be generated for ${kind}: ${why}.`, {
    subject: kind,
    cause,
  });
}

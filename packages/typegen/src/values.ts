// The shape of a chart's values. Its schema decides where it speaks. Elsewhere the defaults give the types, and the
// templates tell which other keys mean something.
import { LongshoreError, messageOf } from "@longshore/core";
import { isRecord, own } from "@longshore/core/internal";
import type { Chart, InspectedChart, ValueUsage } from "@longshore/helm/internal/inspect";
import { schemaShape } from "./json-schema.js";
import {
  ANY,
  ANY_MAPPING,
  intersect,
  isAny,
  isAnyMapping,
  type Mapping,
  NEVER,
  opened,
  restShape,
  scalarShape,
  type Shape,
} from "./shape.js";

export function valuesShape({ chart, defaults, usage }: InspectedChart): Shape {
  const globals = { schema: ANY, defaults: [] as unknown[] };

  /** The schemas of a chart and its subcharts as one. */
  function schemaOf(current: Chart, values: unknown): Shape {
    const schema = readSchema(current);
    globals.schema = intersect(globals.schema, schema.mapping?.fields.get("global") ?? ANY);
    globals.defaults.push(own(values, "global"));
    return withFields(
      schema,
      subchartFields(current, (subchart, name) => {
        const declared = schema.mapping?.fields.get(name) ?? ANY;
        return intersect(declared, schemaOf(subchart, own(values, name)));
      }),
    );
  }

  // Unlike an empty mapping inside the defaults, a chart with none at all is not open to any key.
  const shape = complete(schemaOf(chart, defaults), { global: {}, ...defaults }, usage);
  // Helm hands `global` down, so it takes what any of the charts knows.
  const global = complete(
    globals.schema,
    globals.defaults.reduce(mergeMappings, {}),
    usage.keys.get("global"),
  );

  function withGlobal(current: Chart, values: Shape): Shape {
    const subcharts = subchartFields(current, (subchart, name) =>
      withGlobal(subchart, values.mapping?.fields.get(name) ?? ANY),
    );
    return withFields(values, [["global", global], ...subcharts]);
  }
  return withGlobal(chart, shape);
}

type Fields = [string, Shape][];

const subchartFields = ({ subcharts }: Chart, shapeOf: (subchart: Chart, name: string) => Shape): Fields =>
  subcharts.map((subchart) => [subchart.metadata.name, shapeOf(subchart, subchart.metadata.name)]);

/** Only the mapping of a shape, with these fields set and put first. */
function withFields({ description, mapping = ANY_MAPPING }: Shape, fields: Fields): Shape {
  return {
    ...NEVER,
    description,
    mapping: { ...mapping, fields: new Map([...fields, ...mapping.fields, ...fields]) },
  };
}

function readSchema({ schema, metadata: { name } }: Chart): Shape {
  let document: unknown;
  try {
    document = schema && JSON.parse(new TextDecoder().decode(schema));
  } catch (cause) {
    const message = `The values.schema.json of the chart ${name} is not JSON: ${messageOf(cause)}`;
    throw new LongshoreError("CHART_INVALID", message, { subject: name, cause });
  }
  return schemaShape(document);
}

function mergeMappings(first: unknown, second: unknown): unknown {
  if (!isRecord(first) || !isRecord(second)) return first ?? second;
  const keys = Object.keys({ ...first, ...second });
  return Object.fromEntries(keys.map((key) => [key, mergeMappings(own(first, key), own(second, key))]));
}

/** Adds to what the schema says of one value what its default and its usage do. */
function complete(schema: Shape, fallback: unknown, usage: ValueUsage | undefined): Shape {
  const isWhole = usage?.isWhole ?? false;
  const shape = isAny(schema)
    ? { ...defaultShape(fallback, isWhole), description: schema.description }
    : schema;
  const mapping = shape.mapping && completeMapping(shape.mapping, isRecord(fallback) ? fallback : {}, usage);
  const completed = mapping === shape.mapping ? shape : { ...shape, mapping };
  return isWhole ? opened(completed) : completed;
}

function completeMapping(mapping: Mapping, defaults: Record<string, unknown>, usage?: ValueUsage): Mapping {
  const given = restShape(mapping) ? [] : Object.keys(defaults);
  // An empty default such as `resources: {}` is a place for the user's own keys.
  if (given.length === 0 && (isAnyMapping(mapping) || !usage)) return mapping;
  const used = mapping.rest === undefined ? (usage?.keys.keys() ?? []) : [];
  const keys = [...new Set([...mapping.fields.keys(), ...given, ...used])];
  const field = (key: string) => {
    const fallback = own(defaults, key);
    // A Service's target port may also be given by its name.
    const example = key === "targetPort" && typeof fallback === "number" ? "http" : fallback;
    return complete(mapping.fields.get(key) ?? ANY, example, usage?.keys.get(key));
  };
  return { ...mapping, fields: new Map(keys.map((key) => [key, field(key)])) };
}

/** A default is one example of a value, so this allows what charts commonly take in its place. */
function defaultShape(value: unknown, isWhole: boolean): Shape {
  if (Array.isArray(value)) return { ...NEVER, list: {} };
  if (isRecord(value)) return { ...NEVER, mapping: ANY_MAPPING };
  if (typeof value === "boolean") return scalarShape("boolean");
  if (typeof value === "number") return scalarShape("number", "quantity");
  if (typeof value !== "string" || isWhole) return ANY;
  // A template prints a number as it does a string. These strings stand for a switch, or for "not set".
  return /^(|true|false|-)$/.test(value)
    ? scalarShape("string", "number", "boolean")
    : scalarShape("string", "number");
}

import { unescape } from "node:querystring";
import { isRecord, own } from "@longshore/core/internal";
import { ANY, ANY_MAPPING, intersect, type Mapping, NEVER, scalarShape, type Shape, union } from "./shape.js";

type Schema = Record<string, unknown>;

/** Deeper than any real schema, and well within the stack. */
const MAX_DEPTH = 100;

const OBJECT: Shape = { ...NEVER, mapping: ANY_MAPPING };
const TYPES = new Map<unknown, Shape>([
  ["string", scalarShape("string")],
  ["number", scalarShape("number")],
  ["integer", scalarShape("number")],
  ["boolean", scalarShape("boolean")],
  ["null", scalarShape("null")],
  ["array", { ...NEVER, list: {} }],
  ["object", OBJECT],
]);

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const entriesOf = (value: unknown) => (isRecord(value) ? Object.entries(value) : []);
const anyOf = (shapes: Shape[]) => (shapes.length === 0 ? ANY : shapes.reduce(union));

/**
 * The shape of a JSON Schema of any draft, or of a CRD's OpenAPI schema. What it cannot follow allows anything: a
 * reference to another document, which is never read, and a reference to a schema that contains it.
 */
export function schemaShape(document: unknown): Shape {
  const shapes = new Map<Schema, Shape>();

  /** `base` is the nearest schema with an `$id`, from which references start. */
  function read(schema: unknown, base: unknown, depth: number): Shape {
    if (!isRecord(schema) || depth > MAX_DEPTH) return schema === false ? NEVER : ANY;
    const known = shapes.get(schema);
    if (known) return known;
    shapes.set(schema, ANY);
    const start = typeof schema.$id === "string" && !schema.$id.startsWith("#") ? schema : base;
    const target = resolve(schema.$ref, start) ?? resolve(schema.$ref, document);
    const shape = combine(schema, target, (inner) => read(inner, start, depth + 1));
    shapes.set(schema, shape);
    return shape;
  }

  return read(document, document, 0);
}

/** What a JSON Pointer within the document leads to. */
function resolve(reference: unknown, base: unknown): unknown {
  if (typeof reference !== "string" || !reference.startsWith("#/")) return undefined;
  return unescape(reference)
    .split("/")
    .slice(1)
    .reduce((parent, key) => own(parent, key.replaceAll("~1", "/").replaceAll("~0", "~")), base);
}

/** Every keyword narrows what the others allow. */
function combine(schema: Schema, target: unknown, read: (schema: unknown) => Shape): Shape {
  const { description, nullable } = schema;
  const conditional = entriesOf(schema.dependentSchemas ?? schema.dependencies).map(([, inner]) => inner);
  let shape = [
    typeShape(schema),
    enumShape("const" in schema ? [schema.const] : listOf(schema.enum)),
    contentShape(schema, read),
    read(target),
    ...listOf(schema.allOf).map(read),
    anyOf(listOf(schema.anyOf).map(read)),
    anyOf(listOf(schema.oneOf).map(read)),
    union(read(schema.then), read(schema.else)),
    // These may not apply, so they only make their fields known.
    ...[schema.if, ...conditional].map((inner) => union(read(inner), ANY)),
  ].reduce(intersect);
  if (nullable === true) shape = union(shape, scalarShape("null"));
  return typeof description === "string" ? { ...shape, description } : shape;
}

function typeShape(schema: Schema): Shape {
  if (schema["x-kubernetes-int-or-string"] === true || schema.format === "int-or-string")
    return scalarShape("number", "string");
  return anyOf([schema.type].flat().map((type) => TYPES.get(type) ?? ANY));
}

function enumShape(values: unknown[]): Shape {
  return anyOf(
    values.map((value): Shape => {
      if (typeof value === "string" || typeof value === "number" || typeof value === "boolean")
        return { scalars: [], literals: [value] };
      return TYPES.get(value === null ? "null" : Array.isArray(value) ? "array" : "object") ?? ANY;
    }),
  );
}

/** What the schema says of a list's items and a mapping's keys. */
function contentShape(schema: Schema, read: (schema: unknown) => Shape): Shape {
  // A tuple is taken as a list of anything.
  const item = isRecord(schema.items) && !schema.prefixItems ? read(schema.items) : undefined;
  const properties = entriesOf(schema.properties);
  const fields = new Map(properties.map(([key, inner]) => [key, read(inner)]));
  if (schema["x-kubernetes-embedded-resource"] === true)
    for (const key of ["apiVersion", "kind", "metadata"]) fields.set(key, ANY);
  const defaulted = properties.filter(([, inner]) => own(inner, "default") !== undefined).map(([key]) => key);
  const required = listOf(schema.required).filter(
    (key): key is string => typeof key === "string" && !defaulted.includes(key),
  );
  const rest = restOf(schema, read);
  const saysNothing = fields.size === 0 && required.length === 0 && rest === undefined;
  if (saysNothing && !item) return ANY;
  return { ...ANY, list: { item }, mapping: saysNothing ? ANY_MAPPING : { fields, required, rest } };
}

function restOf(schema: Schema, read: (schema: unknown) => Shape): Mapping["rest"] {
  if (schema["x-kubernetes-preserve-unknown-fields"] === true && !isRecord(schema.additionalProperties))
    return true;
  const other = schema.additionalProperties ?? schema.unevaluatedProperties;
  if (other === true) return true;
  const schemas = [
    ...entriesOf(schema.patternProperties).map(([, inner]) => inner),
    ...(isRecord(other) ? [other] : []),
  ];
  if (schemas.length > 0) return anyOf(schemas.map(read));
  return other === false ? false : undefined;
}

import fc from "fast-check";
import { z } from "zod";

const strings = fc.constantFrom(
  "",
  "a",
  "ab",
  "ABC",
  " ab ",
  "a-b",
  "a\nb",
  "a\u00a0b",
  "😀",
  "é",
  "12",
  "true",
  "a@example.com",
  "https://example.com/a b",
  "P1Y",
  "::1",
);
const numbers = fc.constantFrom(0, 1, -1, 2, 3, 6, 0.5, 1.15, -1.5, 0.3, 2 ** 31, 2 ** 53 - 1, 1e21);
const scalars = fc.oneof(strings, numbers, fc.constantFrom(true, false, null));
const anything = fc.oneof(scalars, fc.constantFrom([], [null], {}, { a: null }));
const size = fc.nat(3);

const patterns = fc.constantFrom(
  /^[a-z]+$/,
  /^[a-z]+$/i,
  /^a$/m,
  /^a.b$/s,
  /^.{1,2048}$/,
  /^.{2}$/,
  /^a\sb$/,
  /^[^a]{2}$/,
  /^\p{L}+$/u,
  /^(?!b)\w*$/,
  /^(a{1,50}){1,50}$/,
  /^[\w-]{0,1001}$/,
  /^(?<x>a)\k<x>?$/,
  /^\d+|[A-C-]$/,
  /^[\d-z]*$/,
);

const method = (name, argument = fc.constant(undefined)) =>
  argument.map((value) => (schema) => schema[name](value));
const refined = (bases, values, ...steps) =>
  fc
    .tuple(fc.constantFrom(...bases), fc.array(fc.oneof(...steps), { maxLength: 3 }))
    .map(([base, chosen]) => ({
      schema: chosen.reduce((schema, step) => step(schema), base),
      values,
    }));

const leaf = fc.oneof(
  refined(
    [z.string(), z.string(), z.string(), z.email(), z.url(), z.iso.duration(), z.ipv6(), z.coerce.string()],
    fc.oneof({ arbitrary: strings, weight: 5 }, numbers),
    method("min", size),
    method("max", size),
    method("length", size),
    method("regex", patterns),
    method("regex", patterns),
    method("trim"),
    method("toLowerCase"),
    method("startsWith", strings),
    method("lowercase"),
  ),
  refined(
    [z.number(), z.int(), z.int32(), z.float64(), z.coerce.number()],
    fc.oneof({ arbitrary: numbers, weight: 5 }, strings),
    method("gt", numbers),
    method("gte", numbers),
    method("lt", numbers),
    method("lte", numbers),
    method("multipleOf", fc.constantFrom(0.01, 0.1, 3)),
  ),
  fc
    .array(scalars, { minLength: 1, maxLength: 3 })
    .map((values) => ({ schema: z.literal(values), values: fc.constantFrom(...values) })),
  fc
    .constantFrom(
      z.boolean(),
      z.stringbool(),
      z.null(),
      z.unknown(),
      z.never(),
      z.json(),
      z.enum(["a", "ab"]),
      z.templateLiteral(["a", z.string()]),
      z.coerce.date(),
      z.coerce.bigint(),
      z.custom((value) => typeof value === "string"),
      z.undefined(),
      z.literal(["a", undefined]),
      z.success(z.string()),
      z.string().catch(({ value }) => JSON.stringify(value)),
    )
    .map((schema) => ({ schema, values: anything })),
);

/** A zod schema, and values of which it accepts some. */
export const randomSchema = fc.letrec((tie) => {
  const one = tie("schema");
  const wrap = (make) =>
    fc.tuple(one, anything).map(([{ schema, values }, other]) => ({
      schema: make(schema, other),
      values: fc.oneof(values, anything),
    }));
  const pair = (make, combine) =>
    fc
      .tuple(one, one)
      .map(([a, b]) => ({ schema: make(a.schema, b.schema), values: combine(a.values, b.values) }));
  const record = (a, b) => fc.record({ a, b }, { requiredKeys: [] });

  const composite = fc.oneof(
    wrap((schema) => schema.optional()),
    wrap((schema) => schema.nullable()),
    wrap((schema, value) => schema.default(value)),
    wrap((schema, value) => schema.prefault(value).catch(value)),
    wrap((schema) => schema.transform((value) => [value])),
    wrap((schema) => z.preprocess((value) => (typeof value === "number" ? String(value) : value), schema)),
    fc.tuple(one, size).map(([{ schema, values }, max]) => ({
      schema: z.array(schema).max(max),
      values: fc.array(values, { maxLength: 2 }),
    })),
    one.map(({ schema, values }) => ({
      schema: z.record(z.string(), schema),
      values: record(values, values),
    })),
    one.map(({ schema, values }) => ({
      schema: z.partialRecord(z.enum(["a", "b"]), schema),
      values: record(values, values),
    })),
    pair((a, b) => z.object({ a, b }), record),
    pair((a, b) => z.strictObject({ a, b }), record),
    pair((a, b) => z.object({ a }).catchall(b), record),
    pair((a, b) => z.intersection(z.object({ a }), z.object({ b })), record),
    pair((a, b) => z.union([a, b]), fc.oneof),
    pair((a, b) => z.tuple([a, b]), fc.tuple),
  );
  return { schema: fc.oneof({ maxDepth: 3 }, leaf, composite) };
}).schema;

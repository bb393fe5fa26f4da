import { randomBytes } from "node:crypto";
import { connectCluster } from "@longshore/kube";
import { sharedCluster } from "@longshore/testing";
import { toStandardJsonSchema } from "@valibot/to-json-schema";
import { type } from "arktype";
import fc from "fast-check";
import * as v from "valibot";
import { afterAll, expect, test } from "vitest";
import { z } from "zod";
import { randomSchema } from "../../test/random-schema.ts";
import { eventually } from "../../test/site.ts";
import { generateCrd } from "./crd.js";

const testCluster = sharedCluster();
const cluster = await connectCluster({ kubeconfig: testCluster.kubeconfig });
afterAll(() => cluster.close());
const kind = { apiVersion: `g${randomBytes(4).toString("hex")}.example.com/v1`, kind: "Policy" };
const specOf = (crd) => crd.spec.versions[0].schema.openAPIV3Schema.properties.spec;

const tree = z.object({
  name: z.string(),
  get children() {
    return z.array(tree);
  },
});
const schema = z.object({
  image: z.string().min(1).describe("What to run."),
  replicas: z.int().positive().default(1),
  port: z.union([z.int(), z.string()]).optional(),
  tier: z.enum(["gold", "tin"]).nullable().optional(),
  size: z.union([z.literal("s"), z.literal("m")]).optional(),
  email: z.email().optional(),
  id: z.uuid().optional(),
  since: z.iso.datetime().optional(),
  pause: z.iso.duration().optional(),
  env: z.record(z.string(), z.string()).optional(),
  values: z.record(z.string(), z.unknown()).optional(),
  pair: z.tuple([z.string(), z.int()]).optional(),
  source: z
    .discriminatedUnion("type", [
      z.object({ type: z.literal("a"), x: z.int() }),
      z.object({ type: z.literal("b") }),
    ])
    .optional(),
  limits: z.object({ cpu: z.string() }).default({ cpu: "1" }),
  both: z.intersection(z.object({ a: z.int() }), z.object({ b: z.int() })).optional(),
  tree: tree.optional(),
});

test("the server takes the CRD, keeps every valid spec whole, and refuses invalid ones", async ({
  onTestFinished,
}) => {
  const columns = [{ name: "Image", jsonPath: ".spec.image" }];
  const crd = await cluster.apply(generateCrd({ ...kind, schema, columns }));
  onTestFinished(() => cluster.delete({ ...crd, ...crd.metadata }));
  expect(crd.spec.names.plural).toBe("policies");
  const create = (spec) =>
    cluster.create({ ...kind, metadata: { name: "a", namespace: "default" }, spec }, { dryRun: true });
  expect((await eventually(() => create({ image: "a" }).catch(() => undefined))).spec).toEqual({
    image: "a",
    replicas: 1,
  });

  const full = schema.parse({
    image: "a",
    port: "http",
    tier: null,
    size: "m",
    email: "a@example.com",
    id: "123e4567-e89b-42d3-a456-426614174000",
    since: "2020-01-01T00:00:00Z",
    pause: "P1Y",
    env: { A: "b" },
    values: { a: { b: [1] } },
    pair: ["a", 1],
    source: { type: "a", x: 1 },
    both: { a: 1, b: 2 },
    tree: { name: "a", children: [{ name: "b", children: [] }] },
  });
  expect((await create(full)).spec).toEqual(full);
  for (const fault of [
    { image: undefined },
    { image: "" },
    { replicas: 0 },
    { port: true },

    { size: "l" },
    { env: { A: 1 } },
    { replics: 2 },
  ]) {
    await expect(create({ ...full, ...fault })).rejects.toThrow(Object.keys(fault)[0]);
  }
});

test("arktype describes itself too", async () => {
  const crd = generateCrd({
    ...kind,
    kind: "Ark",
    schema: type({ image: "string", "tier?": "'gold' | 'tin'", "port?": "number.integer > 0" }),
  });
  expect(specOf(await cluster.create(crd, { dryRun: true }))).toMatchObject({
    required: ["image"],
    properties: {
      tier: { type: "string", enum: ["gold", "tin"] },
      port: { type: "integer", minimum: 0, exclusiveMinimum: true },
    },
  });
});

const isText = (value) => typeof value === "string";
const short = v.pipe(v.string(), v.maxLength(1));

/** Each library's object type, and fields that JSON Schema cannot express, each with a value that it accepts. */
const inexpressible = {
  Zod: [
    (fields) => z.object({ image: z.string(), ...fields }),
    {
      date: [z.coerce.date(), "2024-01-01"],
      dateDefault: [z.coerce.date().default(new Date(0)), undefined],
      bigint: [z.coerce.bigint().min(1n).default(5n), "5"],
      custom: [z.custom(isText), "x"],
      union: [z.union([z.string(), z.undefined()]), "x"],
      either: [z.union([z.date(), z.string()]), "x"],
      caught: [z.string().catch(({ value }) => String(value)), 1],
      nested: [z.array(z.object({ at: z.coerce.date() })), [{ at: 0 }]],
    },
  ],
  Arktype: [
    (fields) => type({ image: "string", ...fields }),
    {
      date: [type("string.date.parse"), "2024-01-01"],
      bigint: [type("bigint | number"), 5],
      bigintDefault: [type("bigint").default(5n), undefined],
      custom: [type("unknown").narrow(isText), "x"],
      union: [type("string | undefined"), "x"],
      either: [type("Date | string"), "x"],
      trimmed: [type("string.trim").to("string <= 1"), " a "],
    },
  ],
  Valibot: [
    (fields) => toStandardJsonSchema(v.object({ image: v.string(), ...fields })),
    {
      date: [v.pipe(v.string(), v.toDate()), "2024-01-01"],
      bigintDefault: [v.optional(v.bigint(), 5n), undefined],
      computedDefault: [v.optional(v.string(), () => randomBytes(8).toString("hex")), undefined],
      custom: [v.custom(isText), "x"],
      checked: [v.pipe(v.string(), v.check(isText)), "x"],
      union: [v.union([v.string(), v.undefined()]), "x"],
      either: [v.union([v.date(), v.string()]), "x"],
      trimmed: [v.pipe(v.string(), v.trim(), v.maxLength(1)), " a "],
      caught: [v.fallback(short, "a"), 1],
      nested: [v.array(v.fallback(short, "a")), ["long"]],
    },
  ],
};

test.concurrent.for(Object.keys(inexpressible))(
  "%s: a field with no JSON form is left to the operator, and the others are still checked",
  async (library, { onTestFinished }) => {
    const [object, fields] = inexpressible[library];
    const column = (index) =>
      Object.fromEntries(Object.entries(fields).map(([name, field]) => [name, field[index]]));
    const schema = object(column(0));
    const spec = { image: "a", ...column(1) };
    expect(schema["~standard"].validate(JSON.parse(JSON.stringify(spec))).issues).toBeUndefined();

    const loose = { ...kind, kind: library };
    const crd = await cluster.apply(generateCrd({ ...loose, schema }));
    onTestFinished(() => cluster.delete({ ...crd, ...crd.metadata }));
    await eventually(() => cluster.discover(loose));
    const create = (spec) =>
      cluster.create({ ...loose, metadata: { name: "a", namespace: "default" }, spec }, { dryRun: true });
    expect((await create(spec)).spec).toEqual(spec);
    await expect(create({ ...spec, image: 1 })).rejects.toThrow("spec.image");
  },
);

test("a validator with no JSON form needs `jsonSchema`, and a built-in kind has no CRD", () => {
  const mute = v.object({ image: v.string() });
  expect(() => generateCrd({ ...kind, schema: mute })).toThrow("Pass `jsonSchema` too");
  const input = () => {
    throw new Error("Unsupported target");
  };
  const failing = { "~standard": { ...mute["~standard"], jsonSchema: { input } } };
  expect(() => generateCrd({ ...kind, schema: failing })).toThrow("no JSON form (Unsupported target)");
  const jsonSchema = { type: "object", properties: { image: { type: "string" } } };
  expect(specOf(generateCrd({ ...kind, schema: mute, jsonSchema }))).toEqual(jsonSchema);
  expect(() => generateCrd({ apiVersion: "apps/v1", kind: "Deployment" })).toThrow(
    "Kubernetes owns its group",
  );
});

test.for([
  [{ plural: "Policies" }, 'the name "Policies"'],
  [{ apiVersion: "Example.com/v1" }, 'its group "Example.com"'],
  [{ columns: [{ name: "Image", jsonPath: "spec.image" }] }, "must start with a dot"],
])("%j gives an error, and not a CRD that the server would refuse", ([change, message]) =>
  expect(() => generateCrd({ ...kind, ...change })).toThrow(message),
);

test("keeps the constraints that mean the same to the server, and no computed default", () => {
  const spec = z.object({
    name: z
      .string()
      .regex(/^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$/)
      .min(3),
    anyCase: z.string().regex(/^[a-z]+$/i),
    id: z.string().default(() => randomBytes(8).toString("hex")),
  });
  expect(specOf(generateCrd({ ...kind, schema: spec })).properties).toEqual({
    name: { type: "string", minLength: 3, pattern: "^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$" },
    anyCase: { type: "string" },
    id: { type: "string" },
  });
});

// For a longer run, set LONGSHORE_CRD_ROUNDS, and LONGSHORE_CRD_SEED for other schemas.
const rounds = Number(process.env.LONGSHORE_CRD_ROUNDS ?? 1);
const firstSeed = Number(process.env.LONGSHORE_CRD_SEED ?? 1);

test.for(Array.from({ length: rounds }, (_, round) => firstSeed + round))(
  "the server accepts the CRD of random schemas, and all that they accept (seed %i)",
  async (seed, { onTestFinished }) => {
    const fields = fc.sample(randomSchema, { seed, numRuns: 250 });
    const all = z.object(
      Object.fromEntries(fields.map(({ schema }, index) => [`f${index}`, schema.optional()])),
    );
    const random = { ...kind, kind: `Random${seed}` };
    const crd = await cluster.apply(generateCrd({ ...random, schema: all }));
    onTestFinished(() => cluster.delete({ ...crd, ...crd.metadata }));
    const create = (spec) =>
      cluster.create({ ...random, metadata: { name: "a", namespace: "default" }, spec }, { dryRun: true });
    await eventually(() => create({}).catch(() => undefined));

    const accepted = fields.map(({ schema, values }) =>
      fc
        .sample(values, { seed, numRuns: 60 })
        .map((value) => JSON.parse(JSON.stringify(value)))
        .filter((value) => schema.safeParse(value).success),
    );
    expect(accepted.filter((values) => values.length > 0).length).toBeGreaterThan(150);
    for (let index = 0; index < 20; index++) {
      const spec = Object.fromEntries(
        accepted.flatMap((values, field) => (index < values.length ? [[`f${field}`, values[index]]] : [])),
      );
      // Neither pruning nor defaulting may change what the program gets.
      expect(all.parse((await create(spec)).spec)).toEqual(all.parse(spec));
    }
  },
);

import { isRecord, mapValues, own } from "@longshore/core/internal";
import type { ErrorObject, Options, ValidateFunction } from "ajv";
import type ajvCore from "ajv/dist/core.js";
import type { Tree } from "./layers.js";

/** The base class of each draft's validator. */
type Ajv = ajvCore.default;

/** References can make a small schema take exponential time. */
const MAX_REFERENCES_FOLLOWED = 2_000_000;
const MAX_CACHED = 64;
const MAX_REPORTED = 50;

/** Keywords whose value is data, in which nothing is a keyword. */
const LITERALS = new Set(["const", "enum", "default", "examples"]);
/** Keywords whose value has names for keys. */
const NAMED = new Set([
  "properties",
  "patternProperties",
  "definitions",
  "$defs",
  "dependencies",
  "dependentSchemas",
  "dependentRequired",
]);
/** ajv acts on these, and JSON Schema does not. */
const FOREIGN = new Set(["$schema", "nullable", "$async", "discriminator"]);

/** What a schema has, at any depth. */
interface Inventory {
  keywords: Set<string>;
  ids: Set<unknown>;
  references: Set<string>;
}

const cache = new Map<string, (values: Tree) => string[]>();

/** What is wrong with the values, one line each. No line quotes a value. Throws if the schema is not valid. */
export async function checkSchema(source: Uint8Array, values: Tree): Promise<string[]> {
  const text = new TextDecoder().decode(source);
  const check = cache.get(text) ?? (await compile(JSON.parse(text)));
  if (cache.size >= MAX_CACHED) cache.clear();
  cache.set(text, check);
  // ajv compares objects through their prototype's methods.
  return check(structuredClone(values));
}

async function compile(given: unknown): Promise<(values: Tree) => string[]> {
  const declared = own(given, "$schema");
  const draft = Number(/draft[-/]0?(\d+)/.exec(typeof declared === "string" ? declared : "")?.[1] ?? 2020);
  const found: Inventory = { keywords: new Set(), ids: new Set(), references: new Set() };
  const schema = adapt(given, draft, found) as object;

  const ajv = await createAjv(draft, found.keywords);
  let followed = 0;
  ajv.addKeyword({
    keyword: "$count",
    errors: false,
    validate: () => {
      if (++followed <= MAX_REFERENCES_FOLLOWED) return true;
      throw new Error(`checking the values follows more than ${MAX_REFERENCES_FOLLOWED} references`);
    },
  });
  const validate = compileOffline(ajv, schema, found.references);
  return (values) => {
    followed = 0;
    return validate(values) ? [] : describe(validate.errors ?? []);
  };
}

/** Helm downloads what a schema refers to. A chart has no way to the network here, so that allows any value. */
function compileOffline(ajv: Ajv, schema: object, references: ReadonlySet<string>): ValidateFunction {
  const absent = new Set<string>();
  for (;;) {
    try {
      return ajv.compile(schema);
    } catch (error) {
      const [address, reference] = [own(error, "missingSchema"), own(error, "missingRef")];
      if (typeof address !== "string" || typeof reference !== "string") throw error;
      const isOwn = address === "" || (ajv.schemas[address] ?? ajv.refs[address]) !== undefined;
      if (isOwn || absent.has(reference)) throw error;
      // With these, a part that allows too much could make the whole refuse what is valid.
      for (const keyword of ["oneOf", "not", "if", "unevaluatedProperties", "unevaluatedItems"])
        ajv.removeKeyword(keyword);
      // All that lead into the same document are settled at once, since each attempt compiles the whole schema.
      for (const other of [
        reference,
        ...[...references].filter((given) => given.startsWith(`${address}#`)),
      ]) {
        absent.add(other);
        ajv.refs[other] = ajv._addSchema({});
      }
    }
  }
}

async function createAjv(draft: number, used: ReadonlySet<string>): Promise<Ajv> {
  const options: Options = {
    allErrors: true,
    strict: false,
    logger: false,
    meta: false,
    validateSchema: false,
    validateFormats: draft < 2019,
    ownProperties: true,
    inlineRefs: false,
    multipleOfPrecision: 9,
    code: { optimize: false },
  };
  if (used.has("pattern") || used.has("patternProperties")) {
    const { RE2JS } = await import("re2js");
    // Go's syntax, which also matches in linear time. ajv tells patterns apart by `toString`.
    const regExp = (pattern: string) => {
      const compiled = RE2JS.compile(pattern);
      return { test: (text: string) => compiled.matcher(text).find(), toString: () => pattern };
    };
    options.code = { ...options.code, regExp: Object.assign(regExp, { code: "RE2" }) };
  }

  let ajv: Ajv;
  if (draft === 4) ajv = new (await import("ajv-draft-04")).default.default(options);
  else if (draft < 2019) ajv = new (await import("ajv")).Ajv(options);
  else if (draft === 2019) ajv = new (await import("ajv/dist/2019.js")).Ajv2019(options);
  else ajv = new (await import("ajv/dist/2020.js")).Ajv2020(options);
  if (draft !== 4) ajv.removeKeyword("id");
  if (draft < 2019 && used.has("format")) {
    // OpenAPI's formats, such as `byte` and `int32`, mean nothing to Helm.
    (await import("ajv-formats")).default.default(ajv, [
      ...(["date", "time", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"] as const),
      ...(["json-pointer", "relative-json-pointer"] as const),
    ]);
    // Go's URL parser is more lenient than RFC 3986.
    ajv.addFormat("uri", /^[a-z][a-z\d+.-]*:/i);
  }
  return ajv;
}

/** Rewrites a schema so that ajv reads it as Helm's validator does. It adds what it meets to `found`. */
function adapt(schema: unknown, draft: number, found: Inventory): unknown {
  const { keywords, ids, references } = found;
  const inner = (item: unknown) => adapt(item, draft, found);
  if (Array.isArray(schema)) return schema.map(inner);
  if (!isRecord(schema)) return schema;

  const isReference = typeof schema.$ref === "string";
  if (isReference) references.add(schema.$ref as string);
  const entries = Object.entries(schema).flatMap(([keyword, value]): [string, unknown][] => {
    keywords.add(keyword);
    if (FOREIGN.has(keyword)) return [];
    // Until 2019, what stands beside a reference is ignored. Other references may still lead into it.
    if (isReference && draft < 2019 && !["$ref", "definitions", "$defs"].includes(keyword)) return [];
    // Generators repeat identifiers that nothing refers to.
    if (keyword === (draft === 4 ? "id" : "$id")) {
      if (ids.has(value)) return [];
      ids.add(value);
      if (String(value).startsWith("#/")) return [];
    }
    if (keyword === "enum" && Array.isArray(value) && value.length === 0) return [["not", {}]];
    if (LITERALS.has(keyword)) return [[keyword, value]];
    return [[keyword, NAMED.has(keyword) && isRecord(value) ? mapValues(value, inner) : inner(value)]];
  });
  return Object.fromEntries(isReference ? [...entries, ["$count", true]] : entries);
}

function describe(errors: readonly ErrorObject[]): string[] {
  const lines = errors.map(({ instancePath, message = "is not valid", params }) => {
    const { additionalProperty, unevaluatedProperty, allowedValues } = params as Tree;
    const detail = additionalProperty ?? unevaluatedProperty ?? allowedValues;
    const path = instancePath.slice(1).replaceAll("/", ".") || "the values";
    return `${path} ${message}${detail === undefined ? "" : `: ${JSON.stringify(detail)}`}`;
  });
  return [...new Set(lines)].slice(0, MAX_REPORTED);
}

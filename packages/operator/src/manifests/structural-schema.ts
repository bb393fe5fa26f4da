import { isRecord, mapValues } from "@longshore/core/internal";

export type Schema = Record<string, unknown>;

const PRESERVE_UNKNOWN = { "x-kubernetes-preserve-unknown-fields": true };
const INT_OR_STRING = "x-kubernetes-int-or-string";
/** Without `nullable`, the server would prune a null. */
const ANYTHING = { ...PRESERVE_UNKNOWN, nullable: true };

/**
 * Rewrites a JSON Schema as the structural schema that a CRD must have. It only ever loosens: a keyword is kept where
 * the API server gives it the same meaning, and the rest is checked by the operator, which runs the real schema.
 * So `format` goes (its `duration` is Go's), and `multipleOf` (1.15 is no multiple of 0.01 to the server).
 */
export function toStructural(schema: unknown): Schema {
  if (!isRecord(schema)) return { ...ANYTHING };
  const branches = schema.anyOf ?? schema.oneOf;
  const result: Schema = Array.isArray(schema.type)
    ? union(schema.type.map((type: unknown) => ({ ...schema, type })))
    : Array.isArray(branches) && schema.type === undefined
      ? union(branches)
      : typed(schema);

  for (const keyword of ["title", "description"])
    if (typeof schema[keyword] === "string") result[keyword] = schema[keyword];
  if (schema.nullable === true) result.nullable = true;
  // The server checks a null against the list of values even where it is allowed.
  if (result.nullable) delete result.enum;
  if ("default" in schema) result.default = schema.default;
  // A validator may leave its default unchecked, but the server refuses a CRD whose default is invalid.
  if (!isValidScalar(result.default, result)) delete result.default;
  // These are the author's own words to Kubernetes.
  const extensions = Object.entries(schema).filter(
    ([keyword, value]) => keyword.startsWith("x-kubernetes-") && value !== false,
  );
  // People commit the CRD, so its keys keep the order that every release has given them: a scalar's type comes last.
  const { type, ...keywords } = result;
  const isScalar = type !== undefined && type !== "object" && type !== "array";
  return { ...(isScalar ? { ...keywords, type } : result), ...Object.fromEntries(extensions) };
}

function typed(schema: Schema): Schema {
  if (schema[INT_OR_STRING] === true) return { [INT_OR_STRING]: true };
  const values =
    "const" in schema ? [schema.const] : Array.isArray(schema.enum) ? (schema.enum as unknown[]) : [];
  const type =
    schema.type ??
    (values.length > 0 && values.every((value) => typeof value === "string") ? "string" : undefined);
  const listed = values.length > 0 && values.every((value) => hasType(value, type)) && { enum: values };

  switch (type) {
    case "boolean":
      return { type, ...listed };
    case "integer":
    case "number":
      return { type, ...listed, ...bound(schema, "minimum"), ...bound(schema, "maximum") };
    case "string": {
      const { pattern } = schema;
      return { type, ...listed, ...counts(schema, "Length"), ...(isPortablePattern(pattern) && { pattern }) };
    }
    case "array":
      if ("prefixItems" in schema || Array.isArray(schema.items)) return { type, items: { ...ANYTHING } };
      return { type, items: toStructural(schema.items), ...counts(schema, "Items") };
    case "object":
      return { type, ...fields(schema) };
    default:
      return { ...ANYTHING };
  }
}

function fields(schema: Schema): Schema {
  const { required, additionalProperties: rest } = schema;
  const declaresMore = [
    "patternProperties",
    "allOf",
    "anyOf",
    "oneOf",
    "if",
    "$ref",
    "dependencies",
    "dependentSchemas",
  ].some((keyword) => keyword in schema);
  if (!isRecord(schema.properties) || Object.keys(schema.properties).length === 0) {
    const values = toStructural(declaresMore ? true : rest);
    // A default would replace a null, in a map that the program should get as it was written.
    delete values.default;
    return {
      ...(isConstrained(values) ? { additionalProperties: values } : PRESERVE_UNKNOWN),
      ...counts(schema, "Properties"),
    };
  }

  const given = schema.properties;
  const properties = mapValues(given, toStructural);
  // Validators disagree on whether a field that may be anything may also be missing.
  const needed = (Array.isArray(required) ? (required as string[]) : []).filter(
    (name) =>
      Object.hasOwn(properties, name) &&
      isConstrained(properties[name] as Schema) &&
      !("default" in (given[name] as Schema)),
  );
  return {
    properties,
    ...(needed.length > 0 && { required: needed }),
    // Unknown fields are otherwise pruned, which is what lets kubectl refuse a misspelt one.
    ...((rest === true || isRecord(rest) || declaresMore) && PRESERVE_UNKNOWN),
  };
}

const isConstrained = (schema: Schema) => "type" in schema || INT_OR_STRING in schema;

function union(branches: unknown[]): Schema {
  const isNull = (branch: unknown) => isRecord(branch) && (branch.type === "null" || branch.const === null);
  const present = branches.filter((branch) => !isNull(branch)).map(toStructural);
  const nullable = (branches.some(isNull) || present.some((branch) => branch.nullable)) && { nullable: true };
  if (present.length === 1) return { ...present[0], ...nullable };

  const types = [...new Set(present.map(({ type }) => String(type)))].sort().join(" ");
  if (types === "integer string") return { [INT_OR_STRING]: true, ...nullable };
  if (types === "integer number") return { type: "number", ...nullable };
  if (!["string", "number", "integer", "boolean"].includes(types)) return { ...ANYTHING };
  const listed = present.every((branch) => "enum" in branch) && {
    enum: present.flatMap((branch) => branch.enum),
  };
  return { type: types, ...listed, ...nullable };
}

/** The server truncates a bound before it compares an integer with it, so a fraction is rounded outwards here. */
function bound(schema: Schema, keyword: "minimum" | "maximum"): Schema {
  const flag = keyword === "minimum" ? "exclusiveMinimum" : "exclusiveMaximum";
  const value = typeof schema[flag] === "number" ? schema[flag] : schema[keyword];
  if (typeof value !== "number" || !(Math.abs(value) <= Number.MAX_SAFE_INTEGER)) return {};
  if (!Number.isInteger(value))
    return { [keyword]: keyword === "minimum" ? Math.floor(value) : Math.ceil(value) };
  return { [keyword]: value, ...(flag in schema && schema[flag] !== false && { [flag]: true }) };
}

function counts(schema: Schema, unit: "Length" | "Items" | "Properties"): Schema {
  const limits = [`min${unit}`, `max${unit}`].map((keyword) => [keyword, schema[keyword]] as const);
  return Object.fromEntries(limits.filter(([, value]) => Number.isSafeInteger(value) && Number(value) >= 0));
}

function hasType(value: unknown, type: unknown): boolean {
  if (typeof value !== "number") return typeof value === type && (type === "string" || type === "boolean");
  return (
    Math.abs(value) <= Number.MAX_SAFE_INTEGER &&
    (type === "number" || (type === "integer" && Number.isInteger(value)))
  );
}

/** Whether the value is a string, number or boolean that a structural schema accepts. */
function isValidScalar(value: unknown, schema: Schema): boolean {
  if (INT_OR_STRING in schema) return hasType(value, "string") || hasType(value, "integer");
  if (!hasType(value, schema.type) || (schema.enum as unknown[] | undefined)?.includes(value) === false)
    return false;
  if (
    typeof value === "string" &&
    typeof schema.pattern === "string" &&
    !new RegExp(schema.pattern).test(value)
  )
    return false;
  const size = typeof value === "string" ? Array.from(value).length : Number(value);
  const min = Number(schema.minimum ?? schema.minLength ?? -Infinity);
  const max = Number(schema.maximum ?? schema.maxLength ?? Infinity);
  return (
    (schema.exclusiveMinimum ? size > min : size >= min) &&
    (schema.exclusiveMaximum ? size < max : size <= max)
  );
}

// The syntax that means the same in JavaScript and in Go. It has only ASCII, and so no `.`, `\s` or negated class:
// JavaScript matches those against UTF-16 code units or a wider set of spaces.
const ESCAPE = String.raw`\\[dwnt!-/:-@[-^\x60{-~]`;
const CLASS = String.raw`\[(?!\^)-?(?:[a-zA-Z\d]-[a-zA-Z\d]|${ESCAPE}|[ -,.-Z^-~])+-?\]`;
const LITERAL = String.raw`[ -#%-',/-9:->@-Z_-z~-]`;
const QUANTIFIER = String.raw`(?:[*+?]|\{(?:0|[1-9]\d*)(?:,(?:0|[1-9]\d*)?)?\})\??`;
const TOKEN = `(?:${LITERAL}|${ESCAPE}|${CLASS}|\\))(?:${QUANTIFIER})?|\\((?:\\?:)?|[|^$]`;
const MAX_REPEAT = 1000;

function isPortablePattern(pattern: unknown): boolean {
  if (typeof pattern !== "string" || pattern.replace(new RegExp(TOKEN, "gy"), "") !== "") return false;
  try {
    new RegExp(pattern);
  } catch {
    return false;
  }
  // Go limits each repeat count, and the product of those that are nested.
  const repeats = Array.from(pattern.matchAll(/(\d+),?\}/g), ([, count]) => Math.max(1, Number(count)));
  return (pattern.includes("){") ? repeats.reduce((a, b) => a * b, 1) : Math.max(...repeats)) <= MAX_REPEAT;
}

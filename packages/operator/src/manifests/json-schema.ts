// A validator's own JSON Schema can refuse what the validator accepts: it omits a regular expression's flags, for
// one. This asks for it through Standard JSON Schema, and removes what cannot be trusted.
import type { StandardSchema } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import type { Schema } from "./structural-schema.js";

type Converter = (options: { target: string; libraryOptions?: object }) => unknown;

/** The JSON Schema of what a validator accepts, or undefined if it cannot describe itself. */
export function describeSchema(schema: StandardSchema): unknown {
  const standard: { vendor?: string; jsonSchema?: { input?: Converter } } = schema["~standard"];
  // Draft 7 is the one that all of them support.
  const target = "draft-07";
  const convert = (libraryOptions?: object) => standard.jsonSchema?.input?.({ target, libraryOptions });
  // A part that has no JSON form, such as a date, may be anything. arktype does that without being asked.
  if (standard.vendor === "zod") return convert({ unrepresentable: "any", override: loosenZod });
  const described = convert(standard.vendor === "valibot" ? VALIBOT_OPTIONS : undefined);
  return described && JSON.parse(JSON.stringify(described, loosen));
}

/** Marks a schema whose checks may see another value than was written. */
const TRANSFORMED = "x-transformed";

function loosen(_key: string, value: unknown): unknown {
  if (typeof value === "bigint") return undefined;
  if (!isRecord(value)) return value;
  if (value[TRANSFORMED] === true) {
    const isCheck = (keyword: string) => /^(min|max|exclusive|pattern$|enum$|const$)/.test(keyword);
    return Object.fromEntries(Object.entries(value).filter(([keyword]) => !isCheck(keyword)));
  }
  if (value.type !== "string") return value;
  const { pattern, minLength, ...rest } = value;
  // Kubernetes counts an emoji as one character, and `length` counts two.
  return { ...rest, minLength: typeof minLength === "number" ? Math.ceil(minLength / 2) : undefined };
}

/** What is read of a valibot schema or action. */
interface ValibotNode {
  kind: string;
  default?: unknown;
  entries?: Record<string, unknown>;
}

/** The options of `@valibot/to-json-schema`, whose `toStandardJsonSchema` gives a valibot schema a JSON form. */
const VALIBOT_OPTIONS = {
  errorMode: "ignore",
  overrideAction: ({ valibotAction, jsonSchema }: { valibotAction: ValibotNode; jsonSchema: Schema }) =>
    valibotAction.kind === "transformation" ? { ...jsonSchema, [TRANSFORMED]: true } : undefined,
  overrideSchema({ valibotSchema, jsonSchema }: { valibotSchema: ValibotNode; jsonSchema: Schema }): Schema {
    // v.fallback() accepts any input. It is looked for from its parent, because this is not called for a pipe.
    const hasFallback = (node: unknown) => isRecord(node) && "fallback" in node && node.kind === "schema";
    if ([valibotSchema, ...(Object.values(valibotSchema) as unknown[]).flat()].some(hasFallback)) return {};
    for (const [name, entry] of Object.entries(valibotSchema.entries ?? {}))
      if (hasFallback(entry) && isRecord(jsonSchema.properties)) jsonSchema.properties[name] = {};
    return typeof valibotSchema.default === "function" ? { ...jsonSchema, default: undefined } : jsonSchema;
  },
};

/** What is read of a zod schema, through the interface that zod documents for libraries. */
interface ZodNode {
  _zod: {
    def: {
      type?: string;
      coerce?: boolean;
      in?: ZodNode;
      checks?: ZodNode[];
      check?: string;
      format?: string;
      pattern?: RegExp;
      defaultValue?: unknown;
      values?: unknown[];
    };
  };
}

/** Called by zod with each node of a schema and its JSON form, which is changed in place. */
function loosenZod({ zodSchema, jsonSchema }: { zodSchema: ZodNode; jsonSchema: Schema }): void {
  const { def } = zodSchema._zod;
  const checks = [def, ...(def.checks ?? []).map((check) => check._zod.def)];
  const keepOnly = (...keywords: string[]) => {
    for (const keyword of Object.keys(jsonSchema))
      if (![...keywords, "title", "description"].includes(keyword))
        Reflect.deleteProperty(jsonSchema, keyword);
  };

  // z.coerce, .catch() and z.preprocess() accept any input, and z.success() is described by its output.
  if (def.coerce || def.type === "catch" || def.type === "success" || def.in?._zod.def.type === "transform")
    keepOnly();
  // The JSON form of a literal omits `undefined`, so the field would be required.
  else if (def.type === "literal" && def.values?.includes(undefined)) keepOnly();
  // After .trim() or .toLowerCase(), the checks see another value than was written.
  else if (checks.some(({ check }) => check === "overwrite"))
    keepOnly(...(def.type === "string" ? ["type"] : []));
  // The pattern of a format such as z.url() only approximates its check.
  else if (
    def.type === "template_literal" ||
    checks.some(({ format, pattern }) => format && (format !== "regex" || /[^gu]/.test(pattern?.flags ?? "")))
  )
    delete jsonSchema.pattern;
  // A default that is computed, such as a random ID, must not be fixed in the CRD.
  if (def.type === "default" && def.defaultValue !== jsonSchema.default) jsonSchema.default = undefined;
}

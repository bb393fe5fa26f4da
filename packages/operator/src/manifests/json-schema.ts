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
  if (standard.vendor === "zod")
    return standard.jsonSchema?.input?.({ target, libraryOptions: { override: loosenZod } });
  const described = standard.jsonSchema?.input?.({ target });
  return described && JSON.parse(JSON.stringify(described, loosenStrings));
}

function loosenStrings(_key: string, value: unknown): unknown {
  if (!isRecord(value) || value.type !== "string") return value;
  const { pattern, minLength, ...rest } = value;
  // Kubernetes counts an emoji as one character, and `length` counts two.
  return { ...rest, minLength: typeof minLength === "number" ? Math.ceil(minLength / 2) : undefined };
}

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

  // z.coerce, .catch() and z.preprocess() accept any input.
  if (def.coerce || def.type === "catch" || def.in?._zod.def.type === "transform") keepOnly();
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

import { invalidInput } from "@longshore/core";
import { isRecord, joinPath } from "@longshore/core/internal";
import type { ObjectSelector } from "../cluster.js";

const LABEL_KEY = /^([a-z\d][a-z\d.-]*\/)?[A-Za-z\d][\w.-]*$/;
const LABEL_VALUE = /^[\w.-]*$/;
const FIELD = /^[\w.-]+$/;

/** A selector's labels and fields as query parameters. No key or value can add a term of its own. */
export function selectorQuery({ kind, labels, fields }: ObjectSelector): {
  labelSelector: string;
  fieldSelector: string;
} {
  function format(
    path: string,
    terms: unknown,
    term: (key: string, value: string) => string | false,
  ): string {
    if (terms === undefined || typeof terms === "string") return terms ?? "";
    if (!isRecord(terms))
      throw invalidInput(kind, [{ path, message: "expected a selector string, or an object of strings" }]);
    const formatted = Object.entries(terms).map(([key, value]) => {
      const text = typeof value === "string" && term(key, value);
      if (text) return text;
      const message = `no object can have this key with the value ${JSON.stringify(value)}; for operators, give the selector as a string`;
      throw invalidInput(kind, [{ path: joinPath(path, key), message }]);
    });
    return formatted.sort().join(",");
  }
  return {
    labelSelector: format(
      "labels",
      labels,
      (key, value) => LABEL_KEY.test(key) && LABEL_VALUE.test(value) && `${key}=${value}`,
    ),
    fieldSelector: format(
      "fields",
      fields,
      (key, value) => FIELD.test(key) && `${key}=${value.replace(/[\\,=]/g, "\\$&")}`,
    ),
  };
}

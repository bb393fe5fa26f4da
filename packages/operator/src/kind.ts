import { is, type StandardSchema } from "@longshore/core";
import type { KindRef, LiveObject, ObjectRef } from "@longshore/kube";

/** The kind that an operator serves. All but `apiVersion`, `kind` and `schema` only shape the generated CRD and RBAC rules. */
export interface KindDefinition<Spec = unknown> extends KindRef {
  /** Types and checks `spec`. */
  schema?: StandardSchema<unknown, Spec>;
  /** The JSON Schema of `spec`, for a validator that cannot give its own. */
  jsonSchema?: object;
  /** Default: true. */
  namespaced?: boolean;
  /** Default: the English plural of the kind, in lower case. */
  plural?: string;
  shortNames?: readonly string[];
  /** Shown by `kubectl get`, between Ready and Status. */
  columns?: readonly {
    name: string;
    jsonPath: string;
    type?: "string" | "integer" | "number" | "boolean" | "date";
  }[];
}

/** An object whose `spec` has passed the kind's schema. */
export type ObjectWithSpec<Spec> = LiveObject & { spec: Spec };

/** One object of the kind that is served. */
export interface ObjectKey {
  name: string;
  /** Undefined for a cluster-scoped kind. */
  namespace?: string;
}

export const keyOf = ({ name, namespace }: ObjectKey): string => (namespace ? `${namespace}/${name}` : name);

export function parseKey(key: string): ObjectKey {
  const slash = key.indexOf("/");
  return slash === -1 ? { name: key } : { namespace: key.slice(0, slash), name: key.slice(slash + 1) };
}

export function splitApiVersion(apiVersion: string): { group: string; version: string } {
  const slash = apiVersion.indexOf("/");
  return { group: apiVersion.slice(0, Math.max(slash, 0)), version: apiVersion.slice(slash + 1) };
}

/** Whether Kubernetes itself owns the kind's group, and so its status. */
export function isBuiltIn({ apiVersion }: KindRef): boolean {
  const { group } = splitApiVersion(apiVersion);
  return !group.includes(".") || /(^|\.)(k8s|kubernetes)\.io$/.test(group);
}

export function pluralOf({ kind, plural }: Pick<KindDefinition, "kind" | "plural">): string {
  const singular = kind.toLowerCase();
  if (plural !== undefined) return plural;
  if (/(s|x|z|ch|sh)$/.test(singular)) return `${singular}es`;
  return /[^aeiou]y$/.test(singular) ? `${singular.slice(0, -1)}ies` : `${singular}s`;
}

/** How an object is named to people: `Shop retail/books`. */
export const describe = ({ kind }: KindRef, key: ObjectKey): string => `${kind} ${keyOf(key)}`;

export const refOf = ({ apiVersion, kind }: KindRef, { name, namespace }: ObjectKey): ObjectRef => ({
  apiVersion,
  kind,
  name,
  namespace,
});

export const kindShape = is.object(
  {
    apiVersion: is.nonEmptyString,
    kind: is.nonEmptyString,
    schema: is.rule(
      (value) => "~standard" in Object(value),
      "a Standard Schema, such as one of zod, valibot or arktype",
    ),
    jsonSchema: is.anyObject,
    namespaced: is.boolean,
    plural: is.nonEmptyString,
    shortNames: is.arrayOf(is.nonEmptyString),
    columns: is.arrayOf(
      is.object(
        {
          name: is.nonEmptyString,
          jsonPath: is.nonEmptyString,
          type: is.oneOf("string", "integer", "number", "boolean", "date"),
        },
        "name",
        "jsonPath",
      ),
    ),
  } satisfies is.Validators<KindDefinition>,
  "apiVersion",
  "kind",
);

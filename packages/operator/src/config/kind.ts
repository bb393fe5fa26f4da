import { is, type StandardSchema } from "@longshore/core";
import { groupOf, type KindRef, type LiveObject, type ObjectRef } from "@longshore/kube";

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

/** A kind whose changes trigger a reconcile. It is watched in the operator's `namespaces`. */
export interface ChildWatch extends KindRef {
  /**
   * Says which objects a change concerns. It is called for every change, also of status. An owner's namespace
   * defaults to the child's. Default: the object whose context's `labels` the child carries, when the child is
   * edited or deleted.
   */
  owners?: (child: LiveObject) => readonly ObjectKey[];
  /** With `owners`: watch only those with these labels. */
  labels?: Record<string, string> | string;
  /** For the RBAC rules. Default: true. */
  namespaced?: boolean;
  /** For the RBAC rules. Default: the English plural of the kind, in lower case. */
  plural?: string;
}

/** The inverse of `namespacedName`. */
export function parseKey(key: string): ObjectKey {
  const slash = key.indexOf("/");
  return slash === -1 ? { name: key } : { namespace: key.slice(0, slash), name: key.slice(slash + 1) };
}

/** Whether Kubernetes itself owns the kind's group, and so its status. */
export function isBuiltIn(kind: KindRef): boolean {
  const group = groupOf(kind);
  return !group.includes(".") || /(^|\.)(k8s|kubernetes)\.io$/.test(group);
}

/** Identifies a kind in one API version, since a cluster may serve one version and not another. */
export const kindId = ({ apiVersion, kind }: KindRef) => `${apiVersion} ${kind}`;

export function pluralName({ kind, plural }: Pick<KindDefinition, "kind" | "plural">): string {
  const singular = kind.toLowerCase();
  if (plural !== undefined) return plural;
  if (/(s|x|z|ch|sh)$/.test(singular)) return `${singular}es`;
  return /[^aeiou]y$/.test(singular) ? `${singular.slice(0, -1)}ies` : `${singular}s`;
}

export const objectRef = ({ apiVersion, kind }: KindRef, { name, namespace }: ObjectKey): ObjectRef => ({
  apiVersion,
  kind,
  name,
  namespace,
});

export const kindValidator = is.object(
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

export const selectorValidator: is.Validator = (value, path) =>
  typeof value === "string" ? [] : is.labels(value, path);

export const childWatchValidator = is.refined(
  is.object(
    {
      apiVersion: is.nonEmptyString,
      kind: is.nonEmptyString,
      owners: is.func,
      labels: selectorValidator,
      namespaced: is.boolean,
      plural: is.nonEmptyString,
    } satisfies is.Validators<ChildWatch>,
    "apiVersion",
    "kind",
  ),
  ({ labels, owners }: ChildWatch) => labels !== undefined && !owners && "`labels` needs `owners`",
);

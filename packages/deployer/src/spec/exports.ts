import type { Json, Secret } from "@longshore/core";
import type { KindRef, ObjectRef } from "@longshore/kube";

/** The types that an export can declare. Each is checked when the value is read. */
export interface ExportTypes {
  string: string;
  number: number;
  boolean: boolean;
  /** The list at the path, or every match of a wildcard, of which the other types take the first. */
  list: Json[];
}

/** Where one exported value comes from. */
export interface ExportSpec {
  /** A JSONPath in kubectl's syntax. Without `from` it reads `.Values`, `.Release` and `.Chart`. */
  path: string;
  /** The live object to read. Default namespace: the release's. */
  from?: ObjectRef;
  /** Follow a reference: read the object whose name, or `{ name, namespace? }`, is at this path of `from`. */
  via?: KindRef & { path: string };
  /** Default: any JSON value. */
  type?: keyof ExportTypes;
  /** Export it as a `secret()`. What comes from a Secret always is one. */
  secret?: boolean;
  /** Read from this one of the deployer's `targets`. */
  target?: string;
}

/** Exports by their keys. */
export type ExportSpecs = Readonly<Record<string, ExportSpec>>;

/** The type of one export's value, secrecy aside. */
export type ExportedJson<Spec, Otherwise = Json> = Spec extends { type: infer Type extends keyof ExportTypes }
  ? ExportTypes[Type]
  : Otherwise;

/** The type of one export's value. One key of a Secret's data is a secret string. */
export type Exported<Spec> = Spec extends
  | { via: { kind: "Secret" } }
  | { from: { kind: "Secret" }; via?: undefined }
  ? Secret<ExportedJson<Spec, Spec extends { path: `${string}data${"." | "["}${string}` } ? string : Json>>
  : Spec extends { secret: true }
    ? Secret<ExportedJson<Spec>>
    : ExportSpec extends Spec
      ? Json | Secret<Json>
      : ExportedJson<Spec>;

/** The exported values by their keys. */
export type ExportValues<Specs extends ExportSpecs = ExportSpecs> = {
  -readonly [Key in keyof Specs]: Exported<Specs[Key]>;
};

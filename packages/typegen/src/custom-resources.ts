import { is } from "@longshore/core";
import { own } from "@longshore/core/internal";
import type { Manifest } from "@longshore/kube";
import { schemaShape } from "./json-schema.js";
import type { Shape } from "./shape.js";

export const CRD = { apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition" };

/** One served version of a CRD. */
export interface CustomKind {
  group: string;
  version: string;
  kind: string;
  shape: Shape;
}

/** The kinds that the CRDs among these objects define, sorted. Of two definitions of one, the later wins. */
export function customKinds(objects: readonly Manifest[], groups?: readonly string[]): CustomKind[] {
  const kinds = objects
    .filter(({ apiVersion, kind }) => apiVersion === CRD.apiVersion && kind === CRD.kind)
    .flatMap((crd) => kindsOf(crd, groups));
  const byKey = new Map(kinds.map((found) => [`${found.group} ${found.kind} ${found.version}`, found]));
  return [...byKey].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, found]) => found);
}

function kindsOf({ metadata, spec }: Manifest, groups?: readonly string[]): CustomKind[] {
  const [group, kind, versions] = [
    own(spec, "group"),
    own(own(spec, "names"), "kind"),
    own(spec, "versions"),
  ];
  const named: is.Validator = (version, path) => is.nonEmptyString(own(version, "name"), `${path}.name`);
  is.throwIfInvalid(`the CustomResourceDefinition ${metadata.name ?? ""}`, [
    ...is.nonEmptyString(group, "spec.group"),
    ...is.nonEmptyString(kind, "spec.names.kind"),
    ...is.arrayOf(named)(versions, "spec.versions"),
  ]);
  if (groups && !groups.some((wanted) => `.${String(group)}`.endsWith(`.${wanted}`))) return [];
  return (versions as unknown[])
    .filter((version) => own(version, "served") !== false)
    .map((version) => ({
      group: String(group),
      version: String(own(version, "name")),
      kind: String(kind),
      shape: schemaShape(own(own(version, "schema"), "openAPIV3Schema")),
    }));
}

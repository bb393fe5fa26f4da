import { createHash } from "node:crypto";
import { canonicalJson, isRecord, joinPath } from "@longshore/core/internal";
import { keyOf, kindKey, type Manifest, type ObjectRef, refOf } from "@longshore/kube";
import type { ObjectOptions } from "../spec/spec.js";
import { isSecretKind } from "./kinds.js";

/** The owner that an object's labels and annotations name. */
export interface Ownership {
  /** Names the owner in messages, and tells it from every other. */
  readonly id: string;
  /** The field manager that it applies as. */
  readonly manager: string;
}

/** Who applies objects, and the conventions by which it recognises its own and other owners' objects. */
export interface Owner extends Ownership {
  /** Labels that all of its objects have, so that one list finds them. */
  readonly labels: Record<string, string>;
  /** A copy with this owner's labels and annotations. */
  readonly mark: (object: Manifest) => Manifest;
  readonly ownerOf: (object: Manifest) => Ownership | undefined;
  /** The id of the release, or the stack, whose record an object stores. */
  readonly recordOf: (object: Manifest) => string | undefined;
  /** The release whose hook created an object, and whether that hook runs when the release is deleted. */
  readonly hookOf: (object: Manifest) => { id: string; onDelete: boolean } | undefined;
  /** Whether a label or annotation is one by which any owner marks objects. */
  readonly isOwnershipKey: (key: string) => boolean;
  /** Whether an owner's field manager also writes whole manifests with updates, and not only with applies. */
  readonly alsoUpdates: (manager: string) => boolean;
  /** The reason, if the object's own annotations forbid deleting it. */
  readonly keepReason: (object: Manifest) => string | undefined;
}

/** An object as it is to be applied. */
export interface ApplyTarget extends TargetHints {
  readonly key: string;
  readonly ref: ObjectRef;
  readonly object: Manifest;
  readonly options: ObjectOptions;
  /** Changes when something else would be sent. */
  readonly hash: string;
  /** It gets no ownership labels, since several owners may apply it, as with a chart's `crds/`. */
  readonly shared: boolean;
}

/** What the source of an object says about how to apply it. */
export interface TargetHints {
  /** The file and line that it came from. */
  readonly origin?: string;
  /** A field that the kind does not have is dropped with a warning, and not refused. */
  readonly lenient?: boolean;
  /** An autoscaler that is not in the cluster yet may be applied with it. */
  readonly autoscaled?: boolean;
}

/** What was declared for an object before, as far as that is known. */
export interface Previous {
  /** What was last applied. A field that it has and the new manifest lacks is removed, even after a hand edit. */
  readonly applied: ApplyTarget | undefined;
  /** Every manifest that the object may have fields from. The server defaulted those that none has. */
  readonly manifests: readonly Manifest[];
}

/** What an inventory stores about an object. */
export interface InventoryEntry extends ObjectRef {
  /** Missing while a write that may create it is under way. */
  uid?: string;
  /** The target's hash and the object's fingerprint after the last apply. */
  hash?: string;
  seen?: string;
  keep?: true;
  /** It existed before, and no run that took it over has succeeded. It is never deleted. */
  found?: true;
  shared?: true;
  wave?: number;
  /** Merge patches to send before it is deleted. */
  beforeDelete?: object[];
}

/** Prepares an object whose namespace has been defaulted. Without an owner it is shared. */
export function toTarget(
  source: Manifest,
  options: ObjectOptions,
  owner: Owner | undefined,
  hints: TargetHints = {},
): ApplyTarget {
  const { annotateBeforeCreate: initial, patchAfterDeployment } = options;
  const annotated = initial ? withMetadata(source, "annotations", initial) : source;
  const object = withoutControllerFields(
    withoutServerFields(foldStringData(owner ? owner.mark(annotated) : annotated)),
  );
  const ignoreFields = [
    ...(options.ignoreFields ?? []),
    ...Object.keys(initial ?? {}).map((key) => joinPath("metadata.annotations", key)),
  ];
  const ref = refOf(object);
  const hash = digestOf(canonicalJson([object, ignoreFields, patchAfterDeployment]));
  return {
    key: keyOf(ref),
    ref,
    object,
    options: { ...options, ignoreFields },
    hash,
    shared: !owner,
    ...hints,
  };
}

/** The inventory entry of a target, with the options that its deletion needs. */
export function entryOf({ ref, options, shared }: ApplyTarget): InventoryEntry {
  const { policy, wave, annotateBeforeDelete: annotations, patchBeforeDelete } = options;
  const beforeDelete = [annotations && { metadata: { annotations } }, patchBeforeDelete].filter(
    (patch) => !!patch,
  );
  return {
    ...ref,
    ...(policy === "keep" && { keep: true }),
    ...(shared && { shared }),
    ...(wave !== undefined && { wave }),
    ...(beforeDelete.length > 0 && { beforeDelete }),
  };
}

/** The server turns `stringData` into `data` only after it has recorded our managed fields, so a dropped key would stay. */
function foldStringData(object: Manifest): Manifest {
  const { stringData, ...rest } = object;
  if (!isSecretKind(object) || !isRecord(stringData)) return object;
  const entries = Object.entries(stringData).map(([key, text]) => [key, text ?? ""] as const);
  // A value that is not a string is left for the server to refuse.
  if (!entries.every((entry): entry is [string, string] => typeof entry[1] === "string")) return object;
  const encoded = entries.map(([key, text]) => [key, Buffer.from(text).toString("base64")] as const);
  return { ...rest, data: { ...(rest.data as object | undefined), ...Object.fromEntries(encoded) } };
}

const SERVER_FIELDS = [
  "uid",
  "resourceVersion",
  "generation",
  "creationTimestamp",
  "managedFields",
  "selfLink",
];

/** A manifest that was saved from a cluster has them, and an apply would take them as preconditions. */
function withoutServerFields(object: Manifest): Manifest {
  if (!SERVER_FIELDS.some((field) => field in object.metadata)) return object;
  const metadata = Object.entries(object.metadata).filter(([field]) => !SERVER_FIELDS.includes(field));
  return { ...object, metadata: Object.fromEntries(metadata) };
}

/** Fields that a controller fills in, and for which manifests commonly have an empty placeholder. */
const CONTROLLER_FIELDS: Record<string, string[][] | undefined> = {
  ServiceAccount: [["secrets"]],
  Service: [["spec", "clusterIP"]],
  PersistentVolumeClaim: [["spec", "volumeName"]],
  "APIService.apiregistration.k8s.io": [["spec", "caBundle"]],
  "CustomResourceDefinition.apiextensions.k8s.io": [
    ["spec", "conversion", "webhook", "clientConfig", "caBundle"],
  ],
  "MutatingWebhookConfiguration.admissionregistration.k8s.io": [["webhooks", "clientConfig", "caBundle"]],
  "ValidatingWebhookConfiguration.admissionregistration.k8s.io": [["webhooks", "clientConfig", "caBundle"]],
};

/** Applying a placeholder would conflict with the controller, or undo its work on every run. */
function withoutControllerFields(object: Manifest): Manifest {
  if (kindKey(object) === "ClusterRole.rbac.authorization.k8s.io" && object.aggregationRule) {
    const { rules: _, ...rest } = object;
    return rest;
  }
  return (CONTROLLER_FIELDS[kindKey(object)] ?? []).reduce(withoutPlaceholder, object);
}

function withoutPlaceholder<T>(value: T, path: readonly string[]): T {
  if (Array.isArray(value)) return value.map((item: unknown) => withoutPlaceholder(item, path)) as T;
  const [key = "", ...rest] = path;
  if (!isRecord(value) || !(key in value)) return value;
  const { [key]: field, ...others } = value;
  if (rest.length > 0) return { ...value, [key]: withoutPlaceholder(field, rest) };
  // `Cg==`, a newline in base64, is what kubebuilder puts in a caBundle.
  return ['""', "[]", "null", '"Cg=="'].includes(canonicalJson(field)) ? (others as T) : value;
}

/** A copy with more labels or annotations. */
export function withMetadata(
  object: Manifest,
  field: "labels" | "annotations",
  added: Record<string, string>,
): Manifest {
  return { ...object, metadata: { ...object.metadata, [field]: { ...object.metadata[field], ...added } } };
}

/** A short digest of a string. */
export const digestOf = (text: string) => createHash("sha256").update(text).digest("base64url").slice(0, 22);

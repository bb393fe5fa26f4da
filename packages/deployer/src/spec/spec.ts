import type { Duration, Json, Secret } from "@longshore/core";
import type { ChartSource, Values } from "@longshore/helm";
import type { Manifest, ObjectRef, ObjectSelector } from "@longshore/kube";
import type { JsonCheck, KubeObject } from "@longshore/readiness";
import type { ScheduleSpec } from "@longshore/waiter";
import type { ExportSpecs } from "./exports.js";

/** One release. */
export interface ReleaseRef {
  /** A DNS name of at most 53 characters, as Helm demands. */
  name: string;
  /** Holds its record and lease, and its objects that name no other. Default: the cluster's default namespace. */
  namespace?: string;
}

/**
 * What a release may do to an object.
 *
 * - `manage`: create, update and delete it.
 * - `fallback`: the same, but leave it alone if it exists and is not ours.
 * - `keep`: create and update it, and never delete it.
 * - `immutable`: create and delete it, and never update it.
 * - `ignore`: nothing.
 */
export type Policy = "manage" | "fallback" | "keep" | "immutable" | "ignore";

/** How objects are applied. */
export interface ApplyOptions {
  /** Default: `manage`. */
  policy?: Policy;
  /** Take over an object that exists and is not ours, with the fields that we set. */
  takeOwnership?: boolean;
  /** Take fields from other server-side appliers and from autoscalers. Manual edits are reverted without it. */
  forceConflicts?: boolean;
  /** Delete and create an object whose immutable field changed. Never a Namespace or a CRD. */
  recreate?: boolean;
  /** Fields that are set at creation and then left to others: `spec.replicas`, `webhooks[*].clientConfig.caBundle`. */
  ignoreFields?: readonly string[];
}

/** Selects objects. Every property that is given must match; a list matches if one of its items does. */
export interface ObjectMatch {
  /** Only its group counts. */
  apiVersion?: string;
  kind?: string | readonly string[];
  name?: string | readonly string[];
  namespace?: string | readonly string[];
}

/** How one object is treated. */
export interface ObjectOptions extends ApplyOptions {
  /** Lower waves are applied, and ready, before higher ones begin. Default: 0. */
  wave?: number;
  /** False: do not wait until it is ready. */
  wait?: boolean;
  /** Annotations that it gets only when it is created. */
  annotateBeforeCreate?: Record<string, string>;
  annotateBeforeDelete?: Record<string, string>;
  /** A JSON merge patch. */
  patchBeforeDelete?: Record<string, Json>;
  /** A JSON merge patch, sent after readiness and exports by a run that wrote the object. */
  patchAfterDeployment?: Record<string, Json>;
}

/** Options for the objects that match. */
export interface ObjectOverride extends ObjectOptions {
  match: ObjectMatch;
}

/** Objects that are deleted together, and are gone before the next group begins. */
export interface DeletionGroup {
  /** `cluster-scoped` leaves out CRDs and namespaces, which a group deletes only if it names their kind. */
  select: "namespaced" | "cluster-scoped" | "crds" | "namespaces" | readonly ObjectMatch[];
  /** Remove their finalizers, so that nothing holds the deletion up. */
  force?: boolean;
  /** Also delete matches that the release never deployed. Each match then needs `apiVersion` and `kind`. */
  all?: boolean;
  /** With `all`: delete in this one of the deployer's `targets`. */
  target?: string;
}

/** How a release's objects are deleted. */
export interface DeletionOptions {
  /** The order of deletion. What no group selects is deleted afterwards, in the default order. */
  deletionGroups?: readonly DeletionGroup[];
  /** Delete the release's CRDs too, and with them every object of their kinds. */
  deleteCrds?: boolean;
  /** Delete the Namespaces among the release's objects too, with all that is in them. */
  deleteNamespaces?: boolean;
}

/**
 * Where objects come from. A string is YAML or JSON if it has a line break or starts with `{`, and otherwise
 * a URL, a glob, or the path of a file, a directory or a Kustomize directory. Bytes are YAML or JSON, and so is a secret
 * string that is not a URL. An object may be a List, and may hold secrets.
 */
export type ManifestSource =
  string | Secret | Uint8Array | { folder: string; recursive?: boolean } | Manifest | KubeObject;

/** Changes the rendered objects, Helm's hooks among them: in place, or by returning others. */
// eslint-disable-next-line @typescript-eslint/no-invalid-void-type -- a function that changes them in place returns nothing
export type Transform = (objects: Manifest[]) => Manifest[] | void | Promise<Manifest[] | void>;

/** The part of a spec that is plain data and is stored with each revision. */
export interface ReleaseSettings<Exports extends ExportSpecs = ExportSpecs>
  extends ApplyOptions,
    DeletionOptions {
  /** Shown in the status, and matched by a deployer's `selector`. They are not put on objects. */
  labels?: Record<string, string>;
  /** Create the release's namespace if it is missing. It is never deleted. Default: true. */
  createNamespace?: boolean;
  /** Write Helm's release record and ownership metadata. Default: true for a chart; manifests have none. */
  helmRecord?: boolean;
  /** What to do with a chart's `crds/`: `create` the missing ones, also `update`, or `skip`. Default: `create`. */
  crds?: "create" | "update" | "skip";
  /** Later ones win over earlier ones. */
  overrides?: readonly ObjectOverride[];
  /** False: wait for nothing. */
  readiness?: boolean | ReadinessSpec;
  exports?: Exports;
  /** False: objects that are no longer in the release stay until it is deleted. */
  prune?: boolean;
  /** As `deletionGroups`, for pruning. */
  pruneGroups?: readonly DeletionGroup[];
  /** The limit for a whole run. Default: the deployer's, or 10 minutes. */
  timeout?: Duration;
  /** How many revisions are kept. Default: 10. */
  historyLimit?: number;
  /** After a failure, go back to the last deployed revision, or remove what a first install made. */
  rollbackOnFailure?: boolean;
  /** When an unchanged release is due for another run. */
  schedule?: ScheduleSpec & { suspend?: boolean };
  /** Skip a run when the spec and its files are as in the last successful one. Default: only with a `schedule`. */
  updateOnChangeOnly?: boolean;
}

/** A release as it should be. Give exactly one of `chart` and `manifests`. */
export interface ReleaseSpec<Exports extends ExportSpecs = ExportSpecs>
  extends ReleaseRef,
    ReleaseSettings<Exports> {
  chart?: ChartSource;
  /** For a chart: objects and files, of which later ones win. */
  values?: Values;
  skipSchemaValidation?: boolean;
  manifests?: ManifestSource | readonly ManifestSource[];
  transform?: Transform;
}

/** What must hold for some objects, which need not be the release's own. */
export interface ObjectCheck {
  /** Default namespace: the release's. */
  objects?: readonly ObjectRef[];
  /** Its matches are added to `objects`. Default namespace: all. At least `minCount` must match; default: 1. */
  selector?: ObjectSelector & { minCount?: number };
  /** Default: `ready`. */
  until?: JsonCheck;
}

/** A custom readiness check. */
export interface ReadinessCheck extends ObjectCheck {
  /** Names it in checkpoints and errors. */
  name: string;
  disabled?: boolean;
  /** Look in this one of the deployer's `targets`. */
  target?: string;
}

/** When a release is ready. */
export interface ReadinessSpec {
  /** False: only `checks` count, and not the rule for each object's kind. */
  default?: boolean;
  /** Run in order, after the default readiness. */
  checks?: readonly ReadinessCheck[];
  /** How long an object may be stuck before the run fails. Default: 60 s. */
  gracePeriod?: Duration;
  /** How long a new container with no readiness probe must stay up. Default: 5 s; 0 turns it off. */
  stableFor?: Duration;
}

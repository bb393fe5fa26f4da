import type { Json } from "@longshore/core";
import type { ObjectRef } from "@longshore/kube";
import type { ExportSpecs, ExportValues } from "./exports.js";

/** When Helm runs a hook. */
export type HelmHookEvent = `${"pre" | "post"}-${"install" | "upgrade" | "rollback" | "delete"}` | "test";

/** What happened to one object, or would. */
export interface ObjectChange extends ObjectRef {
  /** `skipped` objects are left alone by their policy. `orphaned` ones have left the release but still exist. */
  action: "created" | "updated" | "recreated" | "unchanged" | "skipped" | "deleted" | "orphaned";
  /** Why it was skipped or orphaned, or which hook, Namespace or CRD it was deleted or recreated for. */
  reason?: string;
}

/** One field that would change. `before` is missing if it is new, and `after` if it goes. Secrets are masked. */
export interface FieldChange {
  path: string;
  before?: Json;
  after?: Json;
}

/** What would happen to one object. */
export interface ObjectDiff extends ObjectChange {
  /** Empty unless it would be updated or recreated. */
  fields: FieldChange[];
  /** Why the server did not check it, if it did not. */
  unchecked?: string;
}

/** An {@link ObjectDiff} in a stack's preview. */
export interface PreviewedObject extends ObjectDiff {
  /** The fields of an update as compared on the client, which a saved plan pins. */
  predicted?: FieldChange[];
}

/** What `reconcile`, `rollback` and `delete` have in common. */
export interface RunResult {
  name: string;
  namespace: string;
  /** `skipped`: a hook, the selector or the schedule said that there is nothing to do now. */
  outcome: "changed" | "unchanged" | "skipped";
  /** One entry for each object. */
  changes: ObjectChange[];
  /** In how many milliseconds the hooks or the schedule want to be called again. */
  requeueAfter?: number;
}

/** What `reconcile` and `rollback` did. */
export interface ReconcileResult<Exports extends ExportSpecs = ExportSpecs> extends RunResult {
  /** 0 if the run was skipped before anything was ever deployed. */
  revision: number;
  /** A skipped run gives those of the last successful one, and none if there was none. */
  exports: ExportValues<Exports>;
  /** The chart's rendered `NOTES.txt`, with secrets masked. */
  notes?: string;
}

/** What `reconcile` would do. */
export interface ReleaseDiff {
  name: string;
  namespace: string;
  /** Whether it would write an object or make a new revision. */
  changed: boolean;
  /** The revision that it would leave. */
  revision: number;
  /** One entry for each object of the release, and for each existing object that a hook would delete or recreate. */
  changes: ObjectDiff[];
  /** The objects of the chart's hooks that would run, in order. Missing if none would. */
  hooks?: (ObjectRef & { event: HelmHookEvent })[];
  /** The paths of the values that Helm's record of the deployed revision has and the spec lacks. Missing if there are none. */
  lostValues?: string[];
  /** Changes when the chart, its values or the manifests do. Secrets are left out of it. */
  digest?: string;
}

/** What `render` gives. */
export interface RenderedRelease {
  /** YAML documents: the chart's `crds/`, the objects and the hooks. Secrets are masked. */
  manifest: string;
}

/** What `test` gives. */
export interface TestResult {
  name: string;
  namespace: string;
  revision: number;
  /** The hooks that ran, as `Pod web-test`. Empty if the chart has no tests. */
  passed: string[];
}

/** Where a release stands. `Completing` is the wait for readiness, and what follows it. */
export type Phase =
  "Init" | "Progressing" | "Completing" | "Succeeded" | "Failed" | "InitDelete" | "Deleting" | "DeleteFailed";

/** One revision of a release. */
export interface RevisionInfo {
  revision: number;
  status: "pending" | "deployed" | "superseded" | "failed";
  /** An ISO 8601 time. */
  createdAt: string;
  /** `Install`, `Upgrade`, `Rollback to 2`, or `Made by helm`. */
  description: string;
  /** The chart's name and version. */
  chart?: string;
}

/** Why the last run failed. It holds no secret. */
export interface LastError {
  code: string;
  message: string;
  /** Whether the same spec may succeed later. */
  retryable: boolean;
  /** The step that it had reached. */
  checkpoint?: string;
  /** An ISO 8601 time. */
  at: string;
}

/** What is stored of a release. It is plain JSON and holds no secret. */
export interface ReleaseStatus {
  name: string;
  namespace: string;
  labels: Record<string, string>;
  phase: Phase;
  /** The latest revision, or 0. */
  revision: number;
  /** Who began the run, while the phase is not a final one. */
  holder?: string;
  /** Cleared by the next success. */
  lastError?: LastError;
  /** When the last reconcile that ran to its end began, as an ISO 8601 time. */
  lastReconcileAt?: string;
  /** The inventory: every object that the release may have made. */
  objects: ObjectRef[];
  /** Oldest first. */
  history: RevisionInfo[];
}

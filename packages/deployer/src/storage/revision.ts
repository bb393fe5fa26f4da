import type { Recording, Rendering } from "../charts/rendering.js";
import type { InstallOnly } from "../charts/rerender.js";
import { findByContent, type SecretAnalysis } from "../charts/trace-secrets.js";
import type { HelmRelease } from "../helm/release.js";
import type { ReleaseSettings } from "../spec/spec.js";
import type { HistoryEntry } from "./record.js";

/** What is known about a rendering beyond its objects. A revision that Longshore 0.1 stored has only `secrets`. */
export interface Analysis extends Partial<SecretAnalysis> {
  secrets: readonly string[];
  /** What only the first install sets, and drift repair leaves alone. */
  installOnly?: InstallOnly;
}

/** The content of the Secret `longshore.revision.N.NAME`, from which drift is found and a rollback is made. */
export interface RevisionContent extends Analysis {
  settings: ReleaseSettings;
  rendering: Rendering;
  /** What the chart rendered to, if a transform or an `afterRender` hook changed it. */
  original?: Rendering;
  /** Missing unless Longshore's own renderer rendered a chart. */
  recording?: Recording;
}

/** A revision that a run is about to deploy. */
export interface Revision {
  entry: HistoryEntry;
  content: RevisionContent;
  /** The history does not have it yet. */
  isNew: boolean;
  /** Helm's record of a new revision. */
  helmRelease?: HelmRelease;
  /** A digest of the transform's output, if the spec has one. */
  transformed?: string;
}

/** Where a revision holds secrets: as that was stored, or else as a search for them finds. */
export function secretAnalysis(content: RevisionContent): SecretAnalysis {
  const { secrets, secretFields, secretValues = [], secretKeys, rendering } = content;
  return secretFields
    ? { secrets, secretFields, secretValues, secretKeys }
    : findByContent(rendering, secrets);
}

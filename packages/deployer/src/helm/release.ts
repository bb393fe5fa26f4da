import { isRecord } from "@longshore/core/internal";
import { joinManifest } from "@longshore/helm/internal";
import { type Clock, systemClock } from "@longshore/waiter";
import { createAliasBudget, parseYaml } from "@longshore/yaml";
import { objectsOf, type SourcedObject } from "../manifests/index.js";
import type { HelmHook } from "./hooks.js";

/** A chart's `Chart.yaml`. */
export interface ChartMetadata {
  name: string;
  version: string;
  appVersion?: string;
  [field: string]: unknown;
}

/** A chart inside a record. `data` and `schema` are in base64. */
export interface StoredChart {
  metadata: ChartMetadata;
  lock: unknown;
  templates: { name: string; data: string }[] | null;
  values: Record<string, unknown> | null;
  schema: string | null;
  files: { name: string; data: string }[] | null;
}

/** The state of one revision, in Helm's words. */
export type HelmStatus =
  | `pending-${"install" | "upgrade" | "rollback"}`
  | "deployed"
  | "superseded"
  | "failed"
  | "uninstalling"
  | "uninstalled"
  | "unknown";

/** One revision, as Helm stores it. Fields that a newer Helm adds survive a read and a write. */
export interface HelmRelease {
  name: string;
  namespace: string;
  /** The revision. */
  version: number;
  info: {
    status: HelmStatus;
    description?: string;
    notes?: string;
    first_deployed?: string;
    last_deployed?: string;
    deleted?: string;
  };
  chart: StoredChart;
  /** The caller's values. */
  config?: Record<string, unknown>;
  manifest?: string;
  hooks: HelmHook[];
  /** Helm 4 keeps the apply method of the last revision. */
  apply_method?: string;
  /** From `helm install --labels`. They are kept on the Secret, and not inside it. */
  labels?: Record<string, string>;
}

interface RevisionOptions {
  revision: number;
  /** The last revision that was deployed, or else the last one. */
  previous?: HelmRelease;
  clock?: Clock;
}

/** The record of a revision that is about to be installed or upgraded. `objects` replace the rendered manifest. */
export async function newHelmRelease(
  rendered: Pick<HelmRelease, "chart" | "config" | "manifest" | "hooks"> & { notes: string },
  options: RevisionOptions & { name: string; namespace: string; objects?: readonly SourcedObject[] },
): Promise<HelmRelease> {
  const { name, namespace, objects, previous } = options;
  const { chart, config, hooks, notes } = rendered;
  const manifest = objects ? await toManifest(objects) : rendered.manifest;
  const info =
    previous && previous.info.status !== "uninstalled"
      ? ({ status: "pending-upgrade", description: "Preparing upgrade", notes } as const)
      : ({ status: "pending-install", description: "Initial install underway", notes } as const);
  return nextRevision(
    { name, namespace, info, chart, config, manifest, hooks, labels: previous?.labels },
    options,
  );
}

/** The record of a revision that is about to bring `target` back. */
export function rollbackHelmRelease(target: HelmRelease, options: RevisionOptions): HelmRelease {
  const description = `Rollback to ${target.version}`;
  return nextRevision(
    { ...target, info: { status: "pending-rollback", description, notes: target.info.notes } },
    options,
  );
}

function nextRevision(
  content: Omit<HelmRelease, "version">,
  { revision, previous, clock = systemClock }: RevisionOptions,
): HelmRelease {
  const now = new Date(clock.now()).toISOString();
  return {
    ...content,
    version: revision,
    info: { ...content.info, first_deployed: previous?.info.first_deployed ?? now, last_deployed: now },
    // Runs are recorded in place, so each revision has hooks of its own.
    hooks: content.hooks.map((hook) => ({ ...hook, last_run: { phase: "" } })),
    apply_method: "ssa",
  };
}

const DESCRIPTIONS: Partial<Record<`${HelmStatus} ${HelmStatus}` | HelmStatus, string>> = {
  "pending-install deployed": "Install complete",
  "pending-upgrade deployed": "Upgrade complete",
  uninstalling: "Deletion in progress (or silently failed)",
  uninstalled: "Uninstallation complete",
};

/** The same revision in another state. The description, which `helm history` shows, defaults to Helm's own. */
export function withStatus(release: HelmRelease, status: HelmStatus, description?: string): HelmRelease {
  const { info } = release;
  description ??= DESCRIPTIONS[`${info.status} ${status}`] ?? DESCRIPTIONS[status] ?? info.description;
  return { ...release, info: { ...info, status, description } };
}

/** `web-1.2.0`, as `helm history` shows it. */
export const chartName = ({ name, version }: { name: string; version: string }) => `${name}-${version}`;

/** Objects as the `manifest` of a record. */
export async function toManifest(objects: readonly SourcedObject[]): Promise<string> {
  const { stringifyYaml } = await import("@longshore/yaml/stringify");
  return joinManifest(
    objects.map(({ object, origin }) => ({ text: stringifyYaml(object).trimEnd(), origin })),
  );
}

/** The objects in a record's manifest, each with the template that it came from. */
export function releaseObjects({ name, version, manifest = "" }: HelmRelease): SourcedObject[] {
  const options = { lenient: true, aliasBudget: createAliasBudget() };
  return manifest.split(/^---(?=\s)/m).flatMap((text) => {
    const file = /^\s*# Source: (.+)/.exec(text)?.[1] ?? `revision ${version} of ${name}`;
    return parseYaml(text, { file, line: 1 }, options)
      .filter(({ value }) => !isBlank(value))
      .flatMap(({ value }) => objectsOf({ value, origin: { file } }));
  });
}

/** A template whose every field is switched off may leave `{}`, which Helm ignores. */
export const isBlank = (value: unknown): boolean => isRecord(value) && Object.keys(value).length === 0;

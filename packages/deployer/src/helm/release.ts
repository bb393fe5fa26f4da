import { type Clock, systemClock } from "@longshore/waiter";
import type { SourcedObject } from "../manifests/index.js";
import type { HelmHook } from "./hook.js";
import { documentsOf, joinManifest } from "./manifest.js";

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
  /** Helm 4 goes on applying in the way that the last revision did. */
  apply_method?: string;
  /** From `helm install --labels`. They are kept on the Secret, and not inside it. */
  labels?: Record<string, string>;
}

interface Succession {
  revision: number;
  /** The last revision that was deployed, or else the last one. */
  previous?: HelmRelease;
  clock?: Clock;
}

/** The record of a revision that is about to be installed or upgraded. `objects` replace the rendered manifest. */
export async function newHelmRelease(
  rendered: Pick<HelmRelease, "chart" | "config" | "manifest" | "hooks"> & { notes: string },
  options: Succession & { name: string; namespace: string; objects?: readonly SourcedObject[] },
): Promise<HelmRelease> {
  const { name, namespace, objects, previous } = options;
  const { chart, config, hooks, notes } = rendered;
  const manifest = objects ? joinManifest(await documentsOf(objects)) : rendered.manifest;
  const info =
    previous && previous.info.status !== "uninstalled"
      ? ({ status: "pending-upgrade", description: "Preparing upgrade", notes } as const)
      : ({ status: "pending-install", description: "Initial install underway", notes } as const);
  return succeed(
    { name, namespace, info, chart, config, manifest, hooks, labels: previous?.labels },
    options,
  );
}

/** The record of a revision that is about to bring `target` back. */
export function rollbackHelmRelease(target: HelmRelease, options: Succession): HelmRelease {
  const description = `Rollback to ${target.version}`;
  return succeed(
    { ...target, info: { status: "pending-rollback", description, notes: target.info.notes } },
    options,
  );
}

function succeed(
  content: Omit<HelmRelease, "version">,
  { revision, previous, clock = systemClock }: Succession,
): HelmRelease {
  const now = timestamp(clock);
  return {
    ...content,
    version: revision,
    info: { ...content.info, first_deployed: previous?.info.first_deployed ?? now, last_deployed: now },
    // Runs are recorded in place, so each revision has hooks of its own.
    hooks: content.hooks.map((hook) => ({ ...hook, last_run: { phase: "" } })),
    apply_method: "ssa",
  };
}

const endings: Partial<Record<`${HelmStatus} ${HelmStatus}` | HelmStatus, string>> = {
  "pending-install deployed": "Install complete",
  "pending-upgrade deployed": "Upgrade complete",
  uninstalling: "Deletion in progress (or silently failed)",
  uninstalled: "Uninstallation complete",
};

/** The same revision in another state. The description, which `helm history` shows, defaults to Helm's own. */
export function withStatus(release: HelmRelease, status: HelmStatus, description?: string): HelmRelease {
  const { info } = release;
  description ??= endings[`${info.status} ${status}`] ?? endings[status] ?? info.description;
  return { ...release, info: { ...info, status, description } };
}

/** The time as a record spells it. */
export const timestamp = (clock: Clock): string => new Date(clock.now()).toISOString();

/** `web-1.2.0`, as `helm history` shows it. */
export const chartName = ({ name, version }: { name: string; version: string }) => `${name}-${version}`;

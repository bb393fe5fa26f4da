import { exportFromObject, exportFromValues, type StoredExports } from "../objects/exports.js";
import type { Revision } from "../storage/revision.js";
import { secretPathsOf } from "../objects/secrets.js";
import { clusterOf } from "./environment.js";
import type { Run } from "./run.js";

/** The exports that read what a chart was rendered with. A bad path fails before anything is written. */
export async function valueExports(run: Run, { settings, rendering }: Revision): Promise<StoredExports> {
  const secretPaths = new Set(
    secretPathsOf(rendering.context, (value) => run.secrets.includes(value as string)),
  );
  const found = [];
  for (const [key, spec] of Object.entries(settings.exports ?? {})) {
    if (!spec.from)
      found.push([key, await exportFromValues(key, spec, rendering.context ?? {}, secretPaths)] as const);
  }
  return Object.fromEntries(found);
}

/** The exports that read the cluster. */
export async function liveExports(run: Run, { settings }: Revision): Promise<StoredExports> {
  const found = [];
  for (const [key, { from, ...spec }] of Object.entries(settings.exports ?? {})) {
    if (!from) continue;
    run.checkpoint(`export ${key}`);
    const located = { ...spec, from: { ...from, namespace: from.namespace ?? run.namespace } };
    found.push([
      key,
      await exportFromObject({ ...run, cluster: clusterOf(run.env, spec.target) }, key, located),
    ] as const);
  }
  return Object.fromEntries(found);
}

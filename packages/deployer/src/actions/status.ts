import { dueAt } from "../extensions/schedule.js";
import type { ReleaseStatus } from "../spec/results.js";
import { hasSource } from "../spec/settings.js";
import type { ReleaseRef, ReleaseSpec } from "../spec/spec.js";
import { releaseId } from "../storage/record.js";
import { recordDocument } from "../storage/store.js";
import { type CallOptions, checkRef, checkSpec, type DeployerConfig } from "./options.js";
import { readOnly } from "./run.js";

/** {@link Deployer.status} */
export async function status(
  config: DeployerConfig,
  release: ReleaseRef,
  options: Pick<CallOptions, "signal">,
): Promise<ReleaseStatus | undefined> {
  checkRef("status", release, options);
  return readOnly(config, { operation: "status", release, options }, async ({ store }) => {
    await store.load();
    return store.status();
  });
}

/** {@link Deployer.nextReconcile} */
export async function nextReconcile(
  config: DeployerConfig,
  spec: ReleaseSpec,
  options: Pick<CallOptions, "signal">,
): Promise<Date | undefined> {
  await checkSpec(config, "nextReconcile", spec, options);
  const { name, namespace = config.cluster.namespace } = spec;
  const record = await recordDocument(config.cluster, releaseId({ name, namespace })).read(options);
  const schedule = spec.schedule ?? (hasSource(spec) ? undefined : record?.settings.schedule);
  const due = await dueAt(schedule, record?.lastSuccess?.at, config.clock.now());
  return due === undefined ? undefined : new Date(due);
}

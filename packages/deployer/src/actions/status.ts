import { dueAt } from "../extensions/schedule.js";
import type { CallOptions } from "./options.js";
import { inspect } from "./conduct.js";
import type { Environment } from "./environment.js";
import { readLedger } from "../storage/ledger.js";
import { recordDocument } from "../storage/record.js";
import type { ReleaseStatus } from "../spec/results.js";
import type { ReleaseRef, ReleaseSpec } from "../spec/spec.js";
import { checkRef, checkSpec } from "./input.js";

/** {@link Deployer.status} */
export async function status(
  env: Environment,
  release: ReleaseRef,
  options: Pick<CallOptions, "signal">,
): Promise<ReleaseStatus | undefined> {
  checkRef("status", release, options);
  return inspect(env, { operation: "status", release, options }, async (run) => {
    await readLedger(run);
    return run.status();
  });
}

/** {@link Deployer.nextReconcile} */
export async function nextReconcile(
  env: Environment,
  spec: ReleaseSpec,
  options: Pick<CallOptions, "signal">,
): Promise<Date | undefined> {
  await checkSpec(env, "nextReconcile", spec, options);
  const { name, namespace = env.cluster.namespace } = spec;
  const record = await recordDocument(env.cluster, { name, namespace }).read(options);
  const isWhole = spec.chart !== undefined || spec.manifests !== undefined;
  const schedule = spec.schedule ?? (isWhole ? undefined : record?.settings.schedule);
  const due = await dueAt(schedule, record?.lastSuccess?.at, env.clock.now());
  return due === undefined ? undefined : new Date(due);
}

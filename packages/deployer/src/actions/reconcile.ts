import type { ReconcileResult } from "../spec/results.js";
import type { ReleaseSpec } from "../spec/spec.js";
import { finishDeploy } from "./deploy.js";
import { checkSpec, type DeployerConfig, type ReconcileOptions } from "./options.js";
import { chooseRevision, matchesLastSuccess } from "./render.js";
import { deployOrRollBack } from "./rollback.js";
import { isResponsible, mayBegin, withLock } from "./run.js";
import { loadSource, type Source } from "./source.js";

/** {@link Deployer.reconcile} */
export async function reconcile(
  config: DeployerConfig,
  spec: ReleaseSpec,
  options: ReconcileOptions,
): Promise<ReconcileResult> {
  await checkSpec(config, "reconcile", spec, options);
  const { force = false } = options;
  const { updateOnChangeOnly = spec.schedule !== undefined } = spec;

  return withLock(config, { operation: "reconcile", release: spec, spec, options }, async (run) => {
    const skip = () => finishDeploy(run, undefined);
    let loading: Promise<Source> | undefined;
    const source = () => (loading ??= loadSource(run, spec));

    if (!(await isResponsible(run, spec.labels ?? {}))) return skip();
    const needed = force || !updateOnChangeOnly || !(await matchesLastSuccess(run, source));
    const forced = (await run.extensions.call("shouldReconcile")).abort === false;
    if (!needed && !forced) return skip();
    if (!(await mayBegin(run, force ? "beforeForceReconcile" : "beforeReconcile"))) return skip();

    // Load the spec before preempting, so that an invalid one does not abort the running deploy.
    if (options.preempt) await source();
    await run.lock();
    const revision = await chooseRevision(run, await source(), force);
    return finishDeploy(run, revision && (await deployOrRollBack(run, revision)));
  });
}

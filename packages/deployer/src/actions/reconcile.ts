import type { ReconcileOptions } from "./options.js";
import { conduct } from "./conduct.js";
import type { Environment } from "./environment.js";
import { isResponsible, mayBegin, skip } from "./gates.js";
import type { Ledger } from "../storage/ledger.js";
import type { Run } from "./run.js";
import type { ReconcileResult } from "../spec/results.js";
import { chooseRevision, isAsLastTime } from "./choose.js";
import { loadSource, type Source } from "./source.js";
import { deploy, resultOf } from "./deploy.js";
import { undoOnFailure } from "./undo.js";
import type { ReleaseSpec } from "../spec/spec.js";
import { checkSpec } from "./input.js";

/** {@link Deployer.reconcile} */
export async function reconcile(
  env: Environment,
  spec: ReleaseSpec,
  options: ReconcileOptions,
): Promise<ReconcileResult> {
  await checkSpec(env, "reconcile", spec, options);
  const { force = false } = options;

  return conduct(env, { operation: "reconcile", release: spec, spec, options }, async (run, access) => {
    const skipped = () => resultOf(skip(run), access.ledger);
    let loading: Promise<Source> | undefined;
    const source = () => (loading ??= loadSource(run, spec));

    if (!(await isResponsible(run, access, spec.labels))) return skipped();
    const needed = force || (await isNeeded(run, access.ledger, spec, source));
    const vote = await run.hooks("shouldReconcile");
    if (!needed && vote.abort !== false) return skipped();
    if (!(await mayBegin(run, force ? "beforeForceReconcile" : "beforeReconcile"))) return skipped();

    // A spec that cannot be read must not cost another run its life.
    if (options.preempt) await source();
    await access.lock();
    const revision = await chooseRevision(run, access.ledger, await source(), force);
    const result =
      revision && (await undoOnFailure(run, access, revision, () => deploy(run, access, revision)));
    if (!result) return skipped();
    await run.hooks("end", { changes: run.changes });
    return { ...result, ...run.result(result.outcome) };
  });
}

async function isNeeded(
  run: Run,
  ledger: Ledger,
  spec: ReleaseSpec,
  source: () => Promise<Source>,
): Promise<boolean> {
  const { updateOnChangeOnly = spec.schedule !== undefined } = spec;
  return (
    !updateOnChangeOnly ||
    ledger.record.phase !== "Succeeded" ||
    !(await isAsLastTime(run, ledger, await source()))
  );
}

import type { RollbackOptions } from "./options.js";
import { conduct } from "./conduct.js";
import type { Environment } from "./environment.js";
import { isResponsible, mayBegin, skip } from "./gates.js";
import type { ReconcileResult } from "../spec/results.js";
import { latestRevision, rollbackRevision, rollbackTarget } from "../storage/earlier.js";
import { deploy, resultOf } from "./deploy.js";
import type { ReleaseRef } from "../spec/spec.js";
import { checkRef } from "./input.js";

/** {@link Deployer.rollback} */
export async function rollback(
  env: Environment,
  release: ReleaseRef,
  options: RollbackOptions,
): Promise<ReconcileResult> {
  checkRef("rollback", release, options);
  return conduct(env, { operation: "rollback", release, options }, async (run, access) => {
    const skipped = () => resultOf(skip(run), access.ledger);
    if (!(await isResponsible(run, access)) || !(await mayBegin(run, "beforeReconcile"))) return skipped();

    // A revision that does not exist must not cost another run its life.
    rollbackTarget(run, access.ledger, options.revision);
    await access.lock();
    const { ledger } = access;
    const target = rollbackTarget(run, ledger, options.revision);
    const goesOn = options.revision === undefined && target === ledger.record.history.at(-1);
    const result = await deploy(
      run,
      access,
      await (goesOn ? latestRevision(run, ledger) : rollbackRevision(run, ledger, target)),
    );
    if (!result) return skipped();
    await run.hooks("end", { changes: run.changes });
    return { ...result, ...run.result(result.outcome) };
  });
}

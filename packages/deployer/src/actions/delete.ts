import { ignoreCodes } from "@longshore/core/internal";
import { refOf } from "@longshore/kube";
import { awaitGone } from "../objects/delete.js";
import type { RunResult } from "../spec/results.js";
import type { DeletionOptions, ReleaseRef } from "../spec/spec.js";
import type { Access } from "../storage/access.js";
import { beginAttempt } from "../storage/attempt.js";
import { refuseWhileHelmRuns } from "../storage/helm-import.js";
import { conduct } from "./conduct.js";
import { clusterOf, type Environment } from "./environment.js";
import { isResponsible, mayBegin, skip } from "./gates.js";
import { checkRef } from "./input.js";
import type { DeleteOptions } from "./options.js";
import type { Run } from "./run.js";
import { planSweep, sweep } from "./sweep.js";
import { uninstall } from "./uninstall.js";

/** {@link Deployer.delete} */
export async function deleteRelease(
  env: Environment,
  release: ReleaseRef,
  options: DeleteOptions,
): Promise<RunResult> {
  checkRef("delete", release, options);
  return conduct(env, { operation: "delete", release, options }, async (run, access) => {
    if (!(await isResponsible(run, access)) || !(await mayBegin(run, "beforeDelete"))) return skip(run);
    await access.lock();
    const { ledger } = access;
    const { settings, history } = ledger.record;
    const exists = ledger.stored || history.length > 0;
    const entries = [...ledger.inventory.values()];
    const {
      deletionGroups = settings.deletionGroups,
      deleteCrds = settings.deleteCrds,
      deleteNamespaces = settings.deleteNamespaces,
    } = options;
    const deletion = { deletionGroups, deleteCrds, deleteNamespaces };

    if (!exists || options.uninstall === false) {
      for (const entry of entries)
        run.note({ ...refOf(entry), action: "orphaned", reason: "uninstall is off" });
      // A first run that was killed may have left a revision and no record.
      if (access.locked) await ledger.erase();
    } else {
      for (const group of deletionGroups ?? []) clusterOf(env, group.target);
      if (access.locked) await remove(run, access, deletion);
      // Its namespace is being deleted, and takes no Lease and no hook. It may well be waiting for this very call.
      else await sweep(run, ledger, await planSweep(run, ledger, entries, deletion), "delete");
    }
    await run.hooks("end", { changes: run.changes });
    return run.result(exists ? "changed" : "unchanged");
  });
}

async function remove(run: Run, access: Access, options: DeletionOptions): Promise<void> {
  const { ledger } = access;
  refuseWhileHelmRuns(run, ledger);
  beginAttempt(run, ledger, "delete", ledger.record.settings.timeout);
  const home = await uninstall(run, ledger, options);
  run.checkpoint("erase");
  if (!home) return ledger.erase();

  // The namespace takes the record and the Lease along, so nothing is forgotten before it is sure to go.
  await access.unlock();
  const preconditions = { uid: home.metadata.uid };
  await run.cluster
    .delete(refOf(home), { preconditions, signal: run.signal })
    .catch(ignoreCodes("KUBE_CONFLICT"));
  await awaitGone(run, [home]);
  run.note({ ...refOf(home), action: "deleted" });
}

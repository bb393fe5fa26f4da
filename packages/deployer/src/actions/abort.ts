import type { RunResult } from "../spec/results.js";
import type { ReleaseRef } from "../spec/spec.js";
import { abortedError } from "../storage/lease.js";
import { type CallOptions, checkRef, type DeployerConfig } from "./options.js";
import { finishRun, isResponsible, mayBegin, toLastError, withLock } from "./run.js";

/** {@link Deployer.abort} */
export async function abort(
  config: DeployerConfig,
  release: ReleaseRef,
  options: CallOptions,
): Promise<RunResult> {
  checkRef("abort", release, options);
  return withLock(config, { operation: "abort", release, options }, async (run) => {
    if (!(await isResponsible(run)) || !(await mayBegin(run, "beforeAbort")))
      return finishRun(run, "skipped");
    const preempted = await run.lock(true);

    // A live run has recorded its own end by now. A killed one could not.
    const { store } = run;
    const abandoned = store.locked && store.exists && store.record.unfinished;
    if (abandoned) {
      const { phase, attempt } = store.record.state;
      const error = toLastError(
        abortedError(run.release, config.holder),
        attempt?.deadline.checkpoint,
        config.clock,
      );
      await store.saveFailure(
        error,
        phase === "InitDelete" || phase === "Deleting" ? "DeleteFailed" : "Failed",
      );
    }
    return finishRun(run, abandoned || preempted ? "changed" : "unchanged");
  });
}

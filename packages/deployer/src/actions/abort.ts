import type { CallOptions } from "./options.js";
import { conduct } from "./conduct.js";
import type { Environment } from "./environment.js";
import { lastErrorOf, recordFailure } from "../storage/failure.js";
import { isResponsible, mayBegin, skip } from "./gates.js";
import { abortedError } from "../storage/lease.js";
import { isUnfinished } from "../storage/record.js";
import type { RunResult } from "../spec/results.js";
import type { ReleaseRef } from "../spec/spec.js";
import { checkRef } from "./input.js";

/** {@link Deployer.abort} */
export async function abort(env: Environment, release: ReleaseRef, options: CallOptions): Promise<RunResult> {
  checkRef("abort", release, options);
  return conduct(
    env,
    { operation: "abort", release, options: { ...options, preempt: true } },
    async (run, access) => {
      if (!(await isResponsible(run, access)) || !(await mayBegin(run, "beforeAbort"))) return skip(run);
      await access.lock();
      const { ledger } = access;

      // A live run has recorded its own end by now. A dead one could not.
      const abandoned = access.locked && ledger.stored && isUnfinished(ledger.record.phase);
      if (abandoned) {
        const checkpoint = ledger.record.attempt?.deadline.checkpoint;
        await recordFailure(run, ledger, { ...lastErrorOf(run, abortedError(run, env.holder)), checkpoint });
      }
      await run.hooks("end", { changes: [] });
      return run.result(abandoned || access.preempted ? "changed" : "unchanged");
    },
  );
}

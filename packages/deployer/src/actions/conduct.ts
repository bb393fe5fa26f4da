import type { LongshoreError } from "@longshore/core";
import { safeError } from "../objects/secrets.js";
import { type Access, openAccess } from "../storage/access.js";
import { lastErrorOf, recordFailure } from "../storage/failure.js";
import { withGrace } from "../storage/grace.js";
import type { Environment } from "./environment.js";
import { type Request, type Run, startRun } from "./run.js";

/** Runs a call that only reads. What it throws holds no secret. */
export async function inspect<T>(
  env: Environment,
  request: Request,
  body: (run: Run) => Promise<T>,
): Promise<T> {
  const run = startRun(env, request);
  try {
    return await body(run);
  } catch (error) {
    throw safeError(error, run.redactor, run.subject);
  } finally {
    run.close();
  }
}

/** Runs a call that may change a release. However it ends, the end is recorded and the Lease is given up. */
export function conduct<T>(
  env: Environment,
  request: Request,
  body: (run: Run, access: Access) => Promise<T>,
): Promise<T> {
  return inspect(env, request, async (run) => {
    const access = openAccess(run);
    let end!: () => void;
    env.running.set(run, new Promise((resolve) => (end = resolve)));
    const leave = async () => {
      await access.unlock();
      env.running.delete(run);
      end();
    };

    try {
      return await body(run, access);
    } catch (thrown) {
      const error = safeError(thrown, run.redactor, run.subject);
      const lastError = lastErrorOf(run, error);
      // What goes wrong from here on must not hide the first error.
      if (await isOursToRecord(run, access, error).catch(() => false))
        await recordFailure(run, access.ledger, lastError).catch(() => undefined);
      // A hook may well call the deployer, so the release is free by then.
      await leave();
      await withGrace(run, async (signal) => {
        run.report({ type: "release.failed", error: lastError, message: error.message, level: "warning" });
        await run.hooks("onFailure", { error, signal });
      }).catch(() => undefined);
      throw error;
    } finally {
      await leave();
    }
  });
}

/** These say nothing about the release, only about the call. */
const REFUSALS = ["RELEASE_LOCKED", "RELEASE_NOT_FOUND", "RELEASE_NO_REVISION"];

async function isOursToRecord(run: Run, access: Access, { code }: LongshoreError): Promise<boolean> {
  if (run.operation === "abort" || REFUSALS.includes(code) || !access.ledger.stored) return false;
  if (!access.locked && !run.signal.aborted) await access.lock({ preempt: false });
  return access.locked && access.ledger.stored;
}

import type { RunResult } from "../spec/results.js";
import type { Access } from "../storage/access.js";
import type { Run } from "./run.js";

/** Takes a run through its first three points, and reads the record. `labels` are the spec's, if there is one. */
export async function isResponsible(
  run: Run,
  access: Access,
  labels?: Record<string, string>,
): Promise<boolean> {
  run.checkpoint("start");
  if ((await run.hooks("start")).abort) return false;
  await access.read();

  const own = run.spec ? (labels ?? {}) : run.status()?.labels;
  const selected = !own || Object.entries(run.env.selector ?? {}).every(([key, value]) => own[key] === value);
  const { abort = !selected } = await run.hooks("duringResponsibilityCheck");
  return !abort && !(await run.hooks("afterResponsibilityCheck")).abort;
}

/** Takes a run through the two points before its operation. */
export async function mayBegin(
  run: Run,
  point: "beforeDelete" | "beforeAbort" | "beforeForceReconcile" | "beforeReconcile",
): Promise<boolean> {
  return !(await run.hooks("beforeAnyReconcile")).abort && !(await run.hooks(point)).abort;
}

/** Ends a run that has nothing to do. */
export function skip(run: Run): RunResult {
  run.report({ type: "release.skipped", message: `${run.subject}: nothing to do now`, level: "debug" });
  return run.result("skipped");
}

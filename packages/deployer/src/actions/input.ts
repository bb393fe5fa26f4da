import { is } from "@longshore/core";
import type { CallOptions, DeleteOptions, ReconcileOptions, RollbackOptions, RunOptions } from "./options.js";
import type { Environment } from "./environment.js";
import { deletionShapes, specIssues, specShapes } from "../spec/check.js";
import type { ReleaseRef, ReleaseSpec } from "../spec/spec.js";

const call: is.Validators<CallOptions> = { signal: is.signal, timeout: is.duration, onEvent: is.func };
const run: is.Validators<RunOptions> = { ...call, preempt: is.boolean, skipHelmHooks: is.boolean };

const optionShapes = {
  reconcile: { ...run, force: is.boolean } satisfies is.Validators<ReconcileOptions>,
  rollback: { ...run, revision: is.positiveInteger } satisfies is.Validators<RollbackOptions>,
  delete: { ...run, ...deletionShapes, uninstall: is.boolean } satisfies is.Validators<DeleteOptions>,
  diff: call,
  abort: call,
  status: { signal: is.signal },
  nextReconcile: { signal: is.signal },
};

type Verb = keyof typeof optionShapes;

/** Throws `INVALID_INPUT` with every fault of a call that takes a spec. */
export async function checkSpec(
  env: Environment,
  verb: Verb,
  spec: ReleaseSpec,
  options: unknown,
): Promise<void> {
  const issues = await specIssues(
    spec,
    Object.keys(env.targets),
    verb === "reconcile" ? ["name", "source"] : ["name"],
  );
  is.throwIfInvalid(verb, [...issues, ...is.object(optionShapes[verb])(options, "options")]);
}

/** The same for a call that only names a release. A whole spec does that too. */
export function checkRef(verb: Verb, release: ReleaseRef, options: unknown): void {
  is.throwIfInvalid(verb, [
    ...is.object(specShapes, "name")(release, ""),
    ...is.object(optionShapes[verb])(options, "options"),
  ]);
}

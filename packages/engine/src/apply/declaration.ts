// Takes one declared resource from its input to its output.
import {
  holdsPlaceholder,
  type InputIssue,
  invalidInput,
  is,
  isLongshoreError,
  parseDuration,
} from "@longshore/core";
import { own, runCheck, sameValue, snapshot } from "@longshore/core/internal";
import type { ResourceName } from "../address.js";
import { validResourceOptions } from "../options.js";
import { type Decision, decide, takesOver } from "../plan/decide.js";
import { dryRun, hasNothingToDelete } from "../plan/dry-run.js";
import { valueAt, withValuesOf } from "../plan/fields.js";
import { findTwins, planRemoval } from "../plan/ownership.js";
import { optionChange, type Safeguard } from "../plan/saved-plan.js";
import type { AnyResource } from "../plugins.js";
import type { ResourceChange } from "../results.js";
import { willWrite } from "../run/call.js";
import { type Declared, type Run, warn } from "../run/run.js";
import type { Declaration } from "../scope.js";
import { type Instance, instancesOf, isFinished } from "../state/records.js";
import { applyChange } from "./change.js";
import { carryOut, checkAgainstPlan, remove } from "./deletion.js";
import type { Pass } from "./pass.js";
import { perform } from "./perform.js";
import { assumeSameSecrets, decideInPreview, guessDecision, previewChange } from "./preview.js";
import { formerNameOf, recordFor } from "./rename.js";

/** Where a declaration stands among the others. */
export interface Position {
  /** See `Order`. */
  readonly mark: number;
  /** The program had read an assumed value by then. */
  readonly assumed: boolean;
  /** Runs work within the concurrency limit. */
  readonly slot: <T>(work: () => Promise<T>) => Promise<T>;
}

export interface Outcome {
  output: unknown;
  /** What now stands for it in state, to be ranked. */
  instance?: Instance | undefined;
  changed: boolean;
}

/** What a preview has in the place of a checked input, if `check` refused only a placeholder. */
class Unchecked {
  constructor(readonly input: unknown) {}
}

/** The checked input of a declaration, or a promise of it. */
export function check(
  run: Run,
  resource: AnyResource,
  { address }: ResourceName,
  { input, options }: Declaration,
): unknown {
  if (options !== undefined) is.assert(`the options of ${address}`, options, validResourceOptions);
  if (options?.adopt && !resource.find) {
    throw invalidInput(`the options of ${address}`, [
      { path: "adopt", message: 'needs a kind with a "find" method' },
    ]);
  }
  function accept(checked: unknown): unknown {
    const stored = run.state.records.get(address)?.current?.input;
    if (sameValue(stored, checked)) return stored;
    is.assert(address, checked, is.data);
    run.secrets.add(checked);
    // Taken at once, since the program may go on to alter the object for its next declaration.
    return snapshot(checked, address, "input");
  }
  function refuse(error: unknown): Unchecked {
    // A recursive schema overflows the stack on a cycle.
    if (error instanceof RangeError) is.assert(address, input, is.data);
    if (!run.preview || !holdsPlaceholder(input)) throw error;
    const issues = isLongshoreError(error, "INVALID_INPUT")
      ? (own(error.details, "issues") as InputIssue[] | undefined)
      : [];
    is.throwIfInvalid(
      address,
      issues?.filter(({ path }) =>
        valueAt(input, path) !== undefined ? !holdsPlaceholder(valueAt(input, path)) : true,
      ) ?? [],
    );
    return new Unchecked(input);
  }

  let checked: unknown;
  try {
    checked = runCheck(
      resource,
      input,
      address,
      run.writes.length > 0 ? { willWrite: (path) => willWrite(run, path) } : undefined,
    );
  } catch (error) {
    return refuse(error);
  }
  return checked instanceof Promise ? checked.then(accept, refuse) : accept(checked);
}

/** The outcome for a resource that is not a target: its stored output, and no change. */
export function skip(run: Run, pass: Pass, name: ResourceName, declaration: Declaration): Outcome {
  const record = run.state.records.get((formerNameOf(run, pass, name, declaration) ?? name).address) ?? {};
  const instance = instancesOf(record).find(isFinished);
  if (instance)
    return { output: snapshot(instance.output, name.address, "output"), instance, changed: false };
  pass.skipped.push({ name, input: declaration.input });
  return {
    output: pass.assumptions.output(name.address, { why: "does not exist yet and is not a target" }),
    changed: false,
  };
}

/** Brings a resource to its checked input. It answers at once if there is nothing to ask the resource. */
export function converge(
  run: Run,
  pass: Pass,
  { name, resource, checked }: { name: ResourceName; resource: AnyResource; checked: unknown },
  declaration: Declaration,
  position: Position,
): Outcome | Promise<Outcome> {
  const { options } = declaration;
  const record = recordFor(run, name, formerNameOf(run, pass, name, declaration));
  const { current } = record;
  let input = checked instanceof Unchecked ? checked.input : checked;
  // While a replacement is being created, the values to keep are those of the old external resource.
  const old = options?.ignoreChanges && instancesOf(record).find(isFinished);
  if (old)
    input = snapshot(withValuesOf(input, old.input, options.ignoreChanges ?? []), name.address, "input");
  const unreadable =
    run.preview && current && !run.state.isReadable() ? assumeSameSecrets(current, input) : undefined;
  const identical = current !== undefined && sameValue(current.input, input);
  const declared = {
    name,
    resource,
    record,
    input: identical ? current.input : input,
    adopt: options?.adopt ?? false,
  };
  storeOptions(run, pass, declared, declaration);

  const preview = (decision: Decision) =>
    previewChange(run, pass, declared, decision, { declared: declaration.input, assumed: position.assumed });
  if (checked instanceof Unchecked)
    return guessDecision(run, declared, "its input is not valid until the placeholder in it is known").then(
      preview,
    );
  // Most resources in most runs: nothing to ask, so no slot to wait for.
  if (identical && !resource.diff && !current.pending && !current.drift)
    return keep(run, pass, declared, position, unreadable);
  return position.slot(async () => {
    const decision = await (run.preview ? decideInPreview(run, declared, unreadable) : decide(run, declared));
    if (!decision) return keep(run, pass, declared, position, unreadable);
    if (decision.replaces) pass.replaced.add(decision.replaces);
    if (run.preview) {
      await clearTheWay(run, pass, declared, decision);
      return preview(decision);
    }
    return change(run, pass, declared, decision, { position, declaredInput: declaration.input });
  });
}

async function change(
  run: Run,
  pass: Pass,
  declared: Declared,
  decision: Decision,
  { position, declaredInput }: { position: Position; declaredInput: unknown },
): Promise<Outcome> {
  const { name, record, input } = declared;
  if (pass.planHook) {
    const { change, digest } = await dryRun(run, declared, decision);
    const basis = { declared: declaredInput, checked: input, digest, assumed: false };
    pass.planHook(change, basis, { secrets: run.secrets, assumptions: pass.assumptions });
  }
  const rank = (decision.reuse ?? instancesOf(record)[0])?.rank ?? pass.order.above(position.mark);
  await clearTheWay(run, pass, declared, decision);

  await perform(run, decision.change, input, async () => {
    pass.order.keepAbove(position.mark, rank, true);
    const { replaces, removeFirst } = decision;
    if (!replaces || !removeFirst.includes(replaces)) return applyChange(run, declared, decision, rank);
    const tracked = { ...declared, instance: replaces };
    const removal = await planRemoval(run, tracked, await findTwins(run));
    checkAgainstPlan(run, pass, tracked, removal.change);
    const isNoOp = removal.change.action === "delete" && (await hasNothingToDelete(run, tracked));
    await carryOut(run, pass, tracked, removal);
    await applyChange(run, declared, decision, rank).catch((error: unknown) => {
      // The replacement will not be listed, but the old external resource is gone.
      if (!isNoOp) run.changes.push({ ...removal.change, reason: removal.change.reason ?? "replaced" });
      throw error;
    });
  });
  return {
    output: snapshot(record.current?.output, name.address, "output"),
    instance: record.current,
    changed: true,
  };
}

/**
 * Removes what stands in the way of a change and is not the external resource that it replaces. Each is a change of its
 * own.
 */
async function clearTheWay(
  run: Run,
  pass: Pass,
  declared: Declared,
  { removeFirst, replaces }: Decision,
): Promise<void> {
  for (const instance of removeFirst) {
    if (instance === replaces && !run.preview) continue;
    const tracked = { ...declared, instance };
    const removal = await planRemoval(run, tracked, await findTwins(run));
    await (instance.drift === "gone" ? carryOut : remove)(run, pass, tracked, removal);
  }
}

function keep(
  run: Run,
  pass: Pass,
  declared: Declared,
  { mark }: Position,
  unreadable: string | undefined,
): Outcome | Promise<Outcome> {
  const { name, record, input } = declared;
  const { address } = name;
  const instance = record.current as Instance;
  const adopted = instance.found && takesOver(declared);
  // `diff` may pass over an input that a later call needs, such as a new credential.
  if (instance.input !== input || adopted) {
    Object.assign(instance, { input }, adopted && { found: undefined });
    run.state.touch(address);
  }
  pass.order.keepAbove(mark, instance.rank, false);
  pass.unchanged++;
  run.emit?.({
    type: "stack.unchanged",
    level: "debug",
    subject: address,
    message: `${address} is unchanged`,
  });
  const output = snapshot(instance.output, address, "output");
  if (unreadable === undefined) return { output, instance, changed: false };
  pass.unchecked.push({ address, message: unreadable });
  const assumed = pass.assumptions.output(address, { known: output, assumed: output });
  return planUnknownUpdate(run, pass, declared, unreadable).then(() => ({
    output: assumed,
    instance,
    changed: false,
  }));
}

/** A plan must let `up` change the secret that it could not compare, and nothing else. */
async function planUnknownUpdate(run: Run, pass: Pass, declared: Declared, why: string): Promise<void> {
  if (!pass.planHook) return;
  const { name, record, input } = declared;
  const change: ResourceChange = { ...name, action: "update", paths: [], fields: [], unchecked: [why] };
  // The dry run may fail for want of that secret. It stands for no change, so later dry runs must not see it.
  const { digest } = await dryRun({ ...run, writes: [...run.writes], keys: new Map() }, declared, {
    change,
    removeFirst: [],
    reuse: record.current,
  }).catch(() => ({ digest: undefined }));
  const basis = { declared: input, checked: input, digest, assumed: false };
  pass.planHook(change, basis, { secrets: run.secrets, assumptions: pass.assumptions });
}

const LOST_SAFEGUARDS = {
  protect: "loses its protection, so a later run can delete or replace it",
  retainOnDelete: "loses retainOnDelete, so it will be deleted when it is no longer declared",
  adopt: "is adopted, so it will be deleted when it is no longer declared",
} as const;

function giveUp(run: Run, pass: Pass, { name }: Declared, option: Safeguard): void {
  pass.planHook?.(...optionChange(name, option), { secrets: run.secrets, assumptions: pass.assumptions });
  warn(run, name.address, `${name.address} ${LOST_SAFEGUARDS[option]}.`);
}

/** These options outlive the declaration, since they govern its deletion. */
function storeOptions(run: Run, pass: Pass, declared: Declared, { options, scope }: Declaration): void {
  const { name, record } = declared;
  const protect = (options?.protect ?? scope.protect) || undefined;
  const retainOnDelete = (options?.retainOnDelete ?? scope.retainOnDelete) || undefined;
  const timeout = options?.timeout === undefined ? undefined : parseDuration(options.timeout);
  if (record.protect && !protect) giveUp(run, pass, declared, "protect");
  if (record.retainOnDelete && !retainOnDelete) giveUp(run, pass, declared, "retainOnDelete");
  if (record.current?.found && isFinished(record.current) && declared.adopt)
    giveUp(run, pass, declared, "adopt");
  if (record.protect === protect && record.retainOnDelete === retainOnDelete && record.timeout === timeout)
    return;
  Object.assign(record, { protect, retainOnDelete, timeout });
  run.state.touch(name.address);
}

// What a preview does in the place of a change.
import { changedPaths, holdsPlaceholder, isLongshoreError, messageOf } from "@longshore/core";
import { snapshot } from "@longshore/core/internal";
import { type Decision, decide, takesOver } from "../plan/decide.js";
import { dryRun, dryRunDelete, priorFor, withPlaceholders } from "../plan/dry-run.js";
import { describeFields, fieldsAt, leavesOf, valueAt, withValuesOf } from "../plan/fields.js";
import { findTwins, planRemoval } from "../plan/ownership.js";
import type { ResourceChange } from "../results.js";
import { call } from "../run/call.js";
import type { Declared, Run } from "../run/run.js";
import { type Instance, instancesOf, isFinished } from "../state/records.js";
import { promote } from "./change.js";
import type { Pass } from "./pass.js";
import { announce } from "./perform.js";

/**
 * Without the state's key, takes each stored secret to equal the declared one. Says what was therefore not compared,
 * if anything.
 */
export function assumeSameSecrets(instance: Instance, input: unknown): string | undefined {
  if (!holdsPlaceholder(instance)) return undefined;
  const paths = [...leavesOf(instance.input)].flatMap(([path, leaf]) => (holdsPlaceholder(leaf) ? path : []));
  instance.input = withValuesOf(
    instance.input,
    input,
    paths.filter((path) => valueAt(input, path) !== undefined),
  );
  return `${paths.join(", ") || "its output"} could not be compared, since the key to the state's secrets is missing`;
}

/** Decides as `up` would. Where the resource cannot be asked yet, it goes by the inputs alone. */
export async function decideInPreview(
  run: Run,
  declared: Declared,
  unreadable: string | undefined,
): Promise<Decision | undefined> {
  const { record, input } = declared;
  // An earlier change may be what brings up the server of a new resource.
  const mayComeUp = !record.current && run.changes.length > 0;
  try {
    const decision = await decide(run, declared);
    return decision && unreadable ? withNote(decision, unreadable) : decision;
  } catch (error) {
    const unreachable = mayComeUp && (!isLongshoreError(error) || error.retryable);
    const mayBeTheKey = unreadable !== undefined && !isLongshoreError(error, "STACK_PROTECTED");
    if (run.signal.aborted || !(unreachable || mayBeTheKey || holdsPlaceholder(input))) throw error;
    return guessDecision(run, declared, unreadable ? `${unreadable}. ${messageOf(error)}` : messageOf(error));
  }
}

const guesses = new WeakSet<Decision>();

/** A decision for a resource that cannot be asked. */
export async function guessDecision(
  run: Run,
  { name, record, input }: Declared,
  why: string,
): Promise<Decision> {
  const reuse = record.current && isFinished(record.current) ? record.current : undefined;
  const paths = reuse ? changedPaths(reuse.input, input) : [];
  const fields = await describeFields(fieldsAt(paths, reuse?.input, input), run.secrets.redactor());
  const change = { ...name, action: reuse ? "update" : "create", paths, fields } as const;
  const decision = withNote({ change, removeFirst: [], reuse }, run.secrets.redactor().text(why));
  guesses.add(decision);
  return decision;
}

const withNote = (decision: Decision, note: string): Decision => ({
  ...decision,
  change: { ...decision.change, unchecked: [note] },
});

/** A replacement stands for the deletion of the old external resource too, so it lists what that removes. */
async function withOldHalf(
  run: Run,
  declared: Declared,
  { replaces: instance, removeFirst }: Decision,
  change: ResourceChange,
): Promise<ResourceChange> {
  if (!instance || !declared.resource.dryRunDelete) return change;
  const tracked = { ...declared, instance };
  const removal = await planRemoval(run, tracked, await findTwins(run));
  if (removal.change.action !== "delete") return change;
  if (!removeFirst.includes(instance)) return dryRunDelete(run, tracked, change);
  // The steps are listed in the order in which they are taken.
  const { steps: creation = [], ...rest } = change;
  const deletion = await dryRunDelete(run, tracked, rest);
  return creation.length > 0 ? { ...deletion, steps: [...(deletion.steps ?? []), ...creation] } : deletion;
}

/** Tries a change, lists it, edits the working copy as `up` would, and gives what stands in for the output. */
export async function previewChange(
  run: Run,
  { assumptions, planHook }: Pass,
  declared: Declared,
  decision: Decision,
  origin: { declared: unknown; assumed: boolean },
): Promise<{ output: unknown; changed: true }> {
  const { name, resource, record, input } = declared;
  const isGuess = guesses.has(decision);
  const tried = isGuess ? undefined : await dryRun(run, declared, decision);
  const restsOnAssumption =
    holdsPlaceholder(input) || (origin.assumed && [...leavesOf(input).values()].some(assumptions.covers));
  let { change } = tried ?? decision;
  if (restsOnAssumption) change = await withPlaceholders(run, change, input);
  if (restsOnAssumption || origin.assumed || isGuess) change = { ...change, assumed: true };
  const basis = {
    declared: origin.declared,
    checked: input,
    digest: tried?.digest,
    overwrites: tried?.overwrites,
    assumed: restsOnAssumption || isGuess,
  };
  planHook?.(change, basis, { secrets: run.secrets, assumptions });
  announce(run, isGuess ? change : await withOldHalf(run, declared, decision, change));

  const priorOutput = priorFor(declared, decision)?.output;
  const stored = priorOutput ?? (decision.replaces ?? instancesOf(record).find(isFinished))?.output;
  const planned: unknown = await call(run, declared, { instance: decision.reuse, priorOutput }, (context) =>
    resource.plan?.(snapshot(input, name.address, "input"), context),
  ).catch((error: unknown) => {
    if (run.signal.aborted || !(isGuess || holdsPlaceholder(input))) throw error;
  });
  run.secrets.add(planned);

  // The deletions that follow depend on which external resources the resources would have by then.
  const found = decision.lookup && decision.lookup.found !== undefined && !takesOver(declared);
  const instance = decision.reuse ?? {
    input,
    rank: 0,
    pending: "create",
    identity: decision.identity,
    found,
  };
  Object.assign(instance, { input });
  Object.assign(record, promote(declared, instance));

  const assumed = snapshot(stored, name.address, "output");
  return {
    output: assumptions.output(name.address, { known: planned, assumed, derived: restsOnAssumption }),
    changed: true,
  };
}

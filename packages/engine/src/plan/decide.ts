import { changedPaths, isPlainObject, LongshoreError } from "@longshore/core";
import { own, runDiff, sameValue, snapshot } from "@longshore/core/internal";
import type { ResourceChange } from "../results.js";
import { call } from "../run/call.js";
import type { Declared, Run } from "../run/run.js";
import { type Instance, instancesOf, isFinished, priorOf } from "../state/records.js";
import { describeFields, fieldsAt } from "./fields.js";
import { askIdentity } from "./ownership.js";

/** How to bring a resource to its declared input. */
export interface Decision {
  readonly change: ResourceChange;
  /** What must be removed first. */
  readonly removeFirst: readonly Instance[];
  /** What to work on in place. Without it, a new one is created. */
  readonly reuse?: Instance | undefined;
  /** The old half of a replacement, whose deletion the change `replace` stands for. */
  readonly replaces?: Instance | undefined;
  /** An earlier call for the resource is unfinished. */
  readonly inDoubt?: boolean;
  /** What the input names, if a creation is to come. */
  readonly identity?: string | undefined;
  /** What `find` said, if it was asked. */
  readonly lookup?: Lookup | undefined;
}

interface Lookup {
  found: unknown;
  /** What it proposed, to be stored with the intent. */
  checkpoint?: unknown;
}

/** Calls `find`. */
export async function lookUp(run: Run, declared: Declared, instance: Instance | undefined): Promise<Lookup> {
  const { name, resource, input } = declared;
  let checkpoint: unknown;
  const proposeCheckpoint = (value: unknown) =>
    void (checkpoint = snapshot(value, name.address, "checkpoint"));
  const finding = call(run, declared, { instance, proposeCheckpoint }, (context) =>
    resource.find?.(snapshot(input, name.address, "input"), context),
  );
  return { found: await run.state.expectCommit(finding), checkpoint };
}

/** What a stored instance is good for, given the declared input. */
interface Fit {
  use: "unchanged" | "reuse" | "removeLater" | "removeFirst";
  paths: readonly string[];
  /** Reusing it deletes it and creates it again. */
  recreates?: boolean;
}

/** Changes nothing, so previews and real runs decide alike. Undefined if there is nothing to do. */
export async function decide(run: Run, declared: Declared): Promise<Decision | undefined> {
  const { name, resource, record, input } = declared;
  const { current, replaced = [] } = record;
  const fit = current && (await fitOf(run, declared, current));
  if (fit?.use === "unchanged") return undefined;

  let reuse = fit?.use === "reuse" ? current : undefined;
  const removeFirst = current && fit?.use === "removeFirst" ? [current] : [];
  // A program that goes back to an input whose external resource still awaits deletion must get that external resource
  // back. A new one under the same name would be deleted in its place.
  for (const old of reuse ? [] : replaced) {
    const { use } = await fitOf(run, declared, old);
    if (!reuse && (use === "unchanged" || use === "reuse")) reuse = old;
    else if (use !== "removeLater") removeFirst.push(old);
  }

  const existing = instancesOf(record).filter(
    (instance) => isFinished(instance) && instance.drift !== "gone",
  );
  const updates = reuse !== undefined && isFinished(reuse);
  const replaces =
    updates && (reuse === current || !existing.includes(current as Instance))
      ? undefined
      : existing.find((old) => old !== reuse);
  const paths = replaces || updates ? (fit?.paths ?? []) : fit?.use === "reuse" ? fit.paths : [];
  const isReplacement = replaces !== undefined || (fit?.use === "reuse" && fit.recreates === true);
  if (record.protect && isReplacement) throw cannotReplace(name.address, paths);

  const ask = <T>(method: Parameters<typeof call<T>>[3]) => call(run, declared, { instance: reuse }, method);
  const copy = () => snapshot(input, name.address, "input");
  const identity =
    resource.identity && !updates ? await ask((context) => resource.identity?.(copy(), context)) : undefined;
  // What is removed first may be the very external resource that `find` would see, so `find` is then asked afterwards.
  const looks =
    resource.find && !updates && reuse?.found !== false && removeFirst.every(({ drift }) => drift === "gone");
  const lookup = looks ? await lookUp(run, declared, reuse) : undefined;

  const exists = !reuse && lookup?.found !== undefined;
  const action = isReplacement ? "replace" : updates || exists ? "update" : "create";
  const adoption = takesOver(declared) ? "adopted" : "exists";
  const reason = exists ? adoption : current?.pending ? "interrupted" : current?.drift ? "drift" : undefined;
  const fields =
    exists && !replaces ? adoptedFields(declared, lookup.found) : fieldsAt(paths, current?.input, input);
  const change: ResourceChange = {
    ...name,
    action,
    paths: fields.map(({ path }) => run.secrets.redactor().text(path)),
    fields: await describeFields(fields, run.secrets.redactor()),
    ...(reason && { reason }),
  };
  const inDoubt =
    instancesOf(record).some(({ pending }) => pending) || (reuse !== undefined && reuse !== current);
  return { change, removeFirst, reuse, replaces, inDoubt, identity, lookup };
}

export const takesOver = ({ resource, input, adopt }: Declared): boolean =>
  adopt || (resource.takesOver?.(input) ?? false);

async function fitOf(run: Run, declared: Declared, instance: Instance): Promise<Fit> {
  const { name, resource, input } = declared;
  const { pending, drift } = instance;
  if (pending === "create") return fitOfUnfinished(run, declared, instance);
  if (drift === "gone") return { use: "removeFirst", paths: [] };

  const ask = <T>(method: Parameters<typeof call<T>>[3]) => call(run, declared, { instance }, method);
  const { action, paths, deleteFirst, recreates } = await ask((context) =>
    runDiff(resource, snapshot(input, name.address, "input"), priorOf(instance), context),
  );
  if (action === "replace") return { use: deleteFirst ? "removeFirst" : "removeLater", paths };
  if (pending === "delete") {
    // Wanted again after all. What the deletion left is repaired if it can be found, and else the deletion is finished.
    const left = resource.update && (await ask((context) => resource.read?.(priorOf(instance), context)));
    return { use: left === undefined ? "removeFirst" : "reuse", paths, recreates };
  }
  if (drift && !resource.update) return { use: "removeFirst", paths };
  return { use: action === "same" && !pending && !drift ? "unchanged" : "reuse", paths, recreates };
}

/**
 * An unfinished creation has no output to give to `diff`, so only its identity tells whether another input means the
 * same external resource.
 */
async function fitOfUnfinished(run: Run, declared: Declared, instance: Instance): Promise<Fit> {
  const { name, resource, input } = declared;
  const paths = sameValue(instance.input, input) ? [] : changedPaths(instance.input, input);
  if (!resource.identity) return { use: paths.length === 0 ? "reuse" : "removeFirst", paths };

  const now = await call(run, declared, { instance }, (context) =>
    resource.identity?.(snapshot(input, name.address, "input"), context),
  );
  // An earlier release stored none. If the old input cannot even be asked about, it names something else.
  const before =
    instance.identity ?? (await askIdentity(run, { ...declared, instance }).catch(() => undefined));
  return { use: before === now ? "reuse" : "removeLater", paths };
}

/** For a kind with no `dryRun`: where the input differs from the fields of the same name in what was found. */
function adoptedFields({ resource, input }: Declared, found: unknown) {
  const shared =
    resource.dryRun || !isPlainObject(input)
      ? []
      : Object.keys(input).filter((key) => own(found, key) !== undefined);
  const pick = (value: unknown) => Object.fromEntries(shared.map((key) => [key, own(value, key)]));
  return fieldsAt(changedPaths(pick(found), pick(input)), found, input);
}

function cannotReplace(address: string, paths: readonly string[]): LongshoreError {
  const why = paths.length > 0 ? ` to change ${paths.join(", ")}` : "";
  const message = `${address} is protected, and would have to be replaced${why}. Undo that, or declare it without "protect".`;
  return new LongshoreError("STACK_PROTECTED", message, { subject: address });
}

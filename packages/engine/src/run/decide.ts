import { changedPaths, LongshoreError } from "@longshore/core";
import { runDiff, sameValue, snapshot } from "@longshore/core/internal";
import type { ResourceChange } from "../results.js";
import { type Instance, instancesOf, priorOf } from "../state/records.js";
import { call } from "./call.js";
import { fieldsOf } from "./paths.js";
import type { Run, Target } from "./run.js";

/** How to bring a resource to its declared input. */
export interface Decision {
  readonly change: ResourceChange;
  /** What must be removed first. */
  readonly clear: readonly Instance[];
  /** What to work on in place. Without it, a new one is created. */
  readonly reuse: Instance | undefined;
  readonly interrupted: boolean;
}

interface Verdict {
  /** It is right as it is, can be made right, can stay until its successor exists, or must go first. */
  fit: "same" | "reuse" | "beside" | "clear";
  paths: readonly string[];
}

/** Changes nothing, so previews and real runs decide alike. Undefined if there is nothing to do. */
export async function decide(run: Run, target: Target): Promise<Decision | undefined> {
  const { name, record, input } = target;
  const { current, replaced = [] } = record;
  const verdict = current && (await judge(run, target, current));
  if (verdict?.fit === "same") return undefined;

  let reuse = verdict?.fit === "reuse" ? current : undefined;
  const clear = current && verdict?.fit === "clear" ? [current] : [];
  // A program that goes back to an input whose thing still awaits deletion must get that thing back. A new one
  // under the same name would be deleted in its place.
  for (const old of reuse ? [] : replaced) {
    const { fit } = await judge(run, target, old);
    if (!reuse && (fit === "same" || fit === "reuse")) reuse = old;
    else if (fit !== "beside") clear.push(old);
  }

  const exists = current !== undefined && current.pending !== "create" && current.drift !== "gone";
  const action = exists
    ? reuse === current
      ? "update"
      : "replace"
    : replaced.length > 0
      ? "replace"
      : "create";
  const paths = action === "create" ? [] : (verdict?.paths ?? []);
  // Until its successor has been made, the old half of a replacement is the thing that is protected.
  const losesOld = current?.pending === "create" && (reuse === undefined || reuse === current);
  if (record.protect && (exists || losesOld) && action === "replace") {
    throw new LongshoreError(
      "STACK_PROTECTED",
      `${name.address} is protected, and would have to be replaced${paths.length > 0 ? ` to change ${paths.join(", ")}` : ""}. Undo that, or declare it without "protect".`,
      { subject: name.address },
    );
  }

  const inDoubt = instancesOf(record).some(({ pending }) => pending !== undefined);
  const reason = current?.pending ? "interrupted" : current?.drift ? "drift" : undefined;
  return {
    change: {
      ...name,
      action,
      paths,
      fields: fieldsOf(paths, current?.input, input),
      ...(reason && { reason }),
    },
    clear,
    reuse,
    interrupted: inDoubt || (reuse !== undefined && reuse !== current),
  };
}

async function judge(run: Run, target: Target, instance: Instance): Promise<Verdict> {
  const { name, resource, input } = target;
  const { pending, drift } = instance;
  if (pending === "create") {
    // With no output there is no asking `diff` whether another input means the same thing.
    const paths = sameValue(instance.input, input) ? [] : changedPaths(instance.input, input);
    return { fit: paths.length === 0 ? "reuse" : "clear", paths };
  }
  if (drift === "gone") return { fit: "clear", paths: [] };

  const ask = <T>(method: Parameters<typeof call<T>>[3]) => call(run, target, pending !== undefined, method);
  const { action, paths, deleteFirst } = await ask((context) =>
    runDiff(resource, snapshot(input, name.address, "input"), priorOf(instance), context),
  );
  if (action === "replace") return { fit: deleteFirst ? "clear" : "beside", paths };
  if (pending === "delete") {
    // Wanted again after all. What the deletion left is mended if it can be found, and else the deletion is finished.
    const left = resource.update && (await ask((context) => resource.read?.(priorOf(instance), context)));
    return { fit: left === undefined ? "clear" : "reuse", paths };
  }
  if (drift && !resource.update) return { fit: "clear", paths };
  return { fit: action === "same" && !pending && !drift ? "same" : "reuse", paths };
}

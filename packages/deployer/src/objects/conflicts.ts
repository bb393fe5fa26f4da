import { isLongshoreError, LongshoreError } from "@longshore/core";
import { describeObject } from "@longshore/kube";
import type { ApplyTarget } from "./target.js";

/** A field that another manager holds. */
export interface Conflict {
  field: string;
  manager: string;
  /** `edit` is a single change, as by `kubectl edit`. A write to the subresource `scale` may be an autoscaler's. */
  by: "apply" | "edit" | "scale";
}

/** The causes that the API server gave, if the error has this code. */
export function causesOf(
  error: unknown,
  code: "KUBE_CONFLICT" | "KUBE_INVALID",
): { field: string; message: string; reason: string }[] {
  if (!isLongshoreError(error, code)) return [];
  return error.details.causes.map(({ field = "", message = "", reason = "" }) => ({
    field,
    message,
    reason,
  }));
}

/** The server words each as `conflict with "name"`, and adds `using <version>` unless that manager applied it. */
export function conflictsOf(error: unknown): Conflict[] {
  return causesOf(error, "KUBE_CONFLICT").flatMap(({ field, message }) => {
    const [, manager, subresource, updated] =
      /^conflict with "(.*?)"( with subresource ".*?")?( using )?/.exec(message) ?? [];
    if (manager === undefined) return [];
    const scales = subresource !== undefined && !manager.startsWith("kubectl");
    return [{ field: field.replace(/^\./, ""), manager, by: !updated ? "apply" : scales ? "scale" : "edit" }];
  });
}

export function conflictError(target: ApplyTarget, conflicts: readonly Conflict[]): LongshoreError {
  const subject = describeObject(target.ref);
  const held = conflicts.map(({ field, manager }) => ({ field, manager }));
  const list = held.map(({ field, manager }) => `${field} is managed by "${manager}"`).join(", and ");
  const message = `${subject} cannot be applied: ${list}. Leave the field to it with ignoreFields, or take it with forceConflicts.`;
  return new LongshoreError("RELEASE_CONFLICT", message, { subject, details: { conflicts: held } });
}

const IMMUTABLE =
  /immutable|updates to .* are forbidden|may not change|cannot change|may not be changed|cannot be changed/i;

/** The fields that cannot change, if nothing else is wrong: an object that is invalid must not be deleted. */
export function immutableFieldsOf(error: unknown): string[] {
  const causes = causesOf(error, "KUBE_INVALID");
  // The reason follows the rejected value, which could itself hold any of these words.
  const all = causes.every(({ message }) =>
    IMMUTABLE.test(message.replace(/^Invalid value: .*[}"\]]: /s, "")),
  );
  return all ? [...new Set(causes.map(({ field }) => field))] : [];
}

export function immutableError(
  target: ApplyTarget,
  fields: readonly string[],
  recreatable: boolean,
): LongshoreError {
  const subject = describeObject(target.ref);
  const advice = recreatable
    ? "Set recreate to delete it and create it again, or undo the change."
    : "Undo the change, or delete it yourself.";
  const message = `${subject} cannot be updated, since ${fields.join(" and ")} cannot change. ${advice}`;
  return new LongshoreError("RELEASE_IMMUTABLE", message, { subject, details: { fields: [...fields] } });
}

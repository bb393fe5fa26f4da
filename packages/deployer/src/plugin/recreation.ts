// `recreate` deletes an object, so the resource options that forbid a deletion restrict it.
import { LongshoreError, type ResourceContext } from "@longshore/core";
import { describeObject, type ObjectRef } from "@longshore/kube";
import type { StackRules } from "../objects/context.js";
import { optionsFor } from "../spec/settings.js";
import type { ReleaseSettings } from "../spec/spec.js";

type Guard = NonNullable<StackRules["checkRecreation"]>;

/** A retained object is refused too, since the old one cannot stay while a new one takes its name. */
export const guardObject =
  ({ id, retained, protect }: ResourceContext): Guard =>
  (ref, fields) => {
    if (!retained) return;
    const option = protect ? "protect" : "retainOnDelete";
    throw refusal(
      ref,
      fields,
      `"${id}" has "${option}". Undo the change, or declare it without "${option}".`,
    );
  };

/** A protected release recreates only the objects that an override singles out, such as a Job. */
export const guardRelease =
  ({ overrides }: Pick<ReleaseSettings, "overrides">, { id, protect }: ResourceContext): Guard =>
  (ref, fields) => {
    if (!protect || optionsFor({ overrides }, ref).recreate) return;
    const override = `{ match: { kind: "${ref.kind}", name: "${ref.name}" }, recreate: true }`;
    throw refusal(
      ref,
      fields,
      `"${id}" has "protect". Undo the change, or allow it by adding ${override} to overrides.`,
    );
  };

function refusal(ref: ObjectRef, fields: readonly string[], objection: string): LongshoreError {
  const subject = describeObject(ref);
  const message = `${subject} would have to be deleted and created again to change ${fields.join(" and ")}, but ${objection}`;
  return new LongshoreError("STACK_PROTECTED", message, { subject });
}

import { type Change, definePlugin, LongshoreError } from "longshore";

/** Returns the reason why a change is forbidden, or a falsy value if it is allowed. */
export type PolicyRule = (change: Change) => string | false | undefined;

/** Checks every change of a stack against the rules. List it before plugins that should not see refused changes. */
export function policy(...rules: PolicyRule[]) {
  return definePlugin({
    name: "policy",
    async around(change, next) {
      const objections = rules.map((rule) => rule(change)).filter(Boolean);
      if (objections.length === 0) return next();
      const message = `Policy forbids to ${change.action} ${change.address}: ${objections.join("; ")}.`;
      throw new LongshoreError("POLICY_VIOLATED", message, { subject: change.address });
    },
  });
}

/** Forbids deletions and replacements while `frozen` returns true. */
export const freeze =
  (frozen: () => boolean): PolicyRule =>
  ({ action }) =>
    (action === "delete" || action === "replace") && frozen() && "there is a freeze";

/** Allows images from only one registry. Images from other registries may still be deleted. */
export const imagesFrom =
  (host: string): PolicyRule =>
  ({ kind, action, input }) =>
    kind === "image" &&
    action !== "delete" &&
    !(input as { name: string }).name.startsWith(`${host}/`) &&
    `images must come from ${host}`;

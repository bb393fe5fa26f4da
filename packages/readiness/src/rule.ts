import { defineExtensionPoint, type ExtensionPoint, is } from "@longshore/core";
import type { KubeObject } from "./object.js";
import type { Verdict } from "./verdict.js";

/** How to assess the objects of one kind. */
export interface Rule<T extends KubeObject = KubeObject> {
  /** The API group without a version: `apps`, or empty for the core group. `*.acme.io` covers subgroups. */
  readonly group: string;
  /** Default: every kind of the group. */
  readonly kind?: string | readonly string[];
  /**
   * Gets only objects that are not being deleted and whose controller has seen their present generation.
   * Undefined leaves the object to the next rule. A rule that throws makes the object `pending`.
   */
  assess(object: T): Verdict | undefined;
}

/** Validates a rule, for packages that take rules as an option. */
export const ruleValidator: is.Validator = is.object(
  {
    group: is.rule(
      (group) => typeof group === "string" && !group.includes("/") && group !== "v1",
      'a group with no version, such as "apps", or "" for core',
    ),
    kind: is.oneOrMany(is.nonEmptyString),
    assess: is.func,
  } satisfies is.Validators<Rule>,
  "group",
  "assess",
);

/** Defines a rule, for `assess`'s `rules` option or for {@link readinessRules}. Throws `INVALID_INPUT`. */
export function defineRule<T extends KubeObject = KubeObject>(rule: Rule<T>): Rule<T> {
  is.assert("a readiness rule", rule, ruleValidator);
  return rule;
}

/** Where plugins add rules: `contributes: [readinessRules.contribute(rule)]`. */
export const readinessRules: ExtensionPoint<Rule> = defineExtensionPoint("longshore.readiness.rules");

/** Whether a rule is for this group and kind. */
export function covers(rule: Rule, group: string, kind: string): boolean {
  const inGroup = rule.group.startsWith("*.") ? group.endsWith(rule.group.slice(1)) : group === rule.group;
  return (
    inGroup && (typeof rule.kind === "string" ? rule.kind === kind : (rule.kind?.includes(kind) ?? true))
  );
}

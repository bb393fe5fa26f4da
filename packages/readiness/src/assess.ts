import { messageOf } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import { type KubeObject, stringAt } from "./object.js";
import { ifCurrent, notFound } from "./preconditions.js";
import { covers, type Rule } from "./rule.js";
import { builtInRules } from "./rules/built-in.js";
import { assessCustomResource } from "./rules/generic.js";
import { inconclusive, isVerdict, type Verdict } from "./verdict.js";

/** What the caller knows beyond the object. */
export interface AssessOptions {
  /** Tried in order, before the built-in rules. */
  rules?: readonly Rule[];
  /**
   * Whether the kind reports a status, as discovery tells. With `false`, an object that has no rule of its own
   * and no meaningful status is ready once it exists. Default: true.
   */
  hasStatus?: boolean;
}

/** Assesses an object by the rule for its group and kind. It never throws, whatever the object holds. */
// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- admits literals with more fields
export function assess<T extends KubeObject>(object: T | undefined, options: AssessOptions = {}): Verdict {
  if (!isRecord(object)) return notFound();
  try {
    return ifCurrent(object, () => byKind(object, options));
  } catch (error) {
    return inconclusive("RuleError", `the readiness rule threw: ${messageOf(error)}`);
  }
}

function byKind(object: KubeObject, { rules = [], hasStatus = true }: AssessOptions): Verdict {
  const apiVersion = stringAt(object, "apiVersion");
  const kind = stringAt(object, "kind");
  // The client library leaves both out of the items of a list. Guessing could call a half-done rollout ready.
  if (apiVersion === undefined || kind === undefined)
    return inconclusive("NoKind", "has no apiVersion or kind; add them, or use the predicate for its kind");
  // A kind's name may end in List too, but then its objects have names.
  if (kind.endsWith("List") && "items" in object && stringAt(object, "metadata.name") === undefined)
    return inconclusive("NoObject", "is a list; assess each of its items");
  const group = apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));
  if (group === "" && kind === "Status")
    return inconclusive("NoObject", "is the API server's answer to a request, not an object");

  for (const rule of [...rules, ...builtInRules]) {
    const verdict: unknown = covers(rule, group, kind) ? rule.assess(object) : undefined;
    if (verdict === undefined) continue;
    return isVerdict(verdict)
      ? verdict
      : inconclusive("RuleError", "the readiness rule did not return { status, reason, message }");
  }
  return assessCustomResource(object, hasStatus);
}

import { is } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import { type Check, compileCheck, type KubeObject, type Predicate } from "@longshore/readiness";
import { ruleShape } from "@longshore/readiness/internal";
import { checkKind } from "../discovery.js";
import { segment } from "../objects/address.js";
import { selectorQuery } from "../objects/selectors.js";
import { anyText, fromZero } from "../option-shapes.js";
import type { ObjectTarget, SelectorTarget, WaitCondition, WaitOptions } from "./types.js";

type Fields = Partial<ObjectTarget & SelectorTarget>;

/** A target in one shape, checked, with its defaults filled in. */
export interface Target extends Fields {
  index: number;
  apiVersion: string;
  kind: string;
  labels: string;
  fields: string;
  minCount: number;
  predicate: Predicate;
  /** Whether the predicate holds for an object that does not exist. */
  acceptsAbsence: boolean;
}

// `compileCheck` finds the faults of `until`, and `selectorQuery` those of labels and fields.
const condition = { until: is.anything, hasStatus: is.boolean } satisfies is.Validators<WaitCondition>;
const shared = { ...condition, apiVersion: is.nonEmptyString, kind: is.nonEmptyString, namespace: anyText };

const objectShape = is.object(
  {
    ...shared,
    name: is.nonEmptyString,
    uid: is.nonEmptyString,
    generation: fromZero,
    resourceVersion: anyText,
  } satisfies is.Validators<ObjectTarget>,
  "apiVersion",
  "kind",
  "name",
);
const selectorShape = is.object(
  {
    ...shared,
    labels: is.anything,
    fields: is.anything,
    minCount: fromZero,
  } satisfies is.Validators<SelectorTarget>,
  "apiVersion",
  "kind",
);
const targetShape: is.Validator = (value, path) =>
  (isRecord(value) && "name" in value ? objectShape : selectorShape)(value, path);

const optionsShape = is.object({
  ...condition,
  timeout: is.duration,
  gracePeriod: is.duration,
  schedulingGracePeriod: is.duration,
  rules: is.arrayOf(ruleShape),
  logLines: fromZero,
  dryRun: is.boolean,
  onEvent: is.func,
  signal: is.signal,
  clock: is.clock,
} satisfies is.Validators<WaitOptions>);

/** Rejects with `INVALID_INPUT`. A misspelt `name` that was ignored would select every object of the kind. */
export async function checkTargets(given: unknown, options: WaitOptions): Promise<Target[]> {
  const list: unknown[] = Array.isArray(given) ? given : [given];
  const flat = list.map((target) => (isRecord(target) && isRecord(target.metadata) ? refer(target) : target));
  is.throwIfInvalid("waitFor", [
    ...(Array.isArray(given) ? is.arrayOf(targetShape)(flat, "targets") : targetShape(flat[0], "target")),
    ...optionsShape(options, ""),
  ]);

  const predicates = new Map<Check<never>, Predicate>();
  const targets: Target[] = [];
  for (const [index, target] of (flat as (Fields & SelectorTarget)[]).entries()) {
    checkKind(target);
    if (target.namespace) segment(target.kind, "namespace", target.namespace);
    if ("name" in target) segment(target.kind, "name", target.name);
    const until = target.until ?? options.until ?? "ready";
    const predicate = predicates.get(until) ?? (await compileCheck(until));
    predicates.set(until, predicate);
    const acceptsAbsence = predicate.assess(undefined).status === "ready";
    const { labelSelector: labels, fieldSelector: fields } = selectorQuery(target);
    const minCount = target.minCount ?? (acceptsAbsence ? 0 : 1);
    const hasStatus = target.hasStatus ?? options.hasStatus;
    targets.push({ ...target, index, labels, fields, minCount, hasStatus, predicate, acceptsAbsence });
  }
  return targets;
}

function refer({ apiVersion, kind, metadata = {}, until, hasStatus }: KubeObject & WaitCondition): Fields {
  const { name, uid, generation, resourceVersion } = metadata;
  // In YAML, a `namespace:` with nothing after it is null.
  const namespace = metadata.namespace ?? undefined;
  return { apiVersion, kind, name, namespace, uid, generation, resourceVersion, until, hasStatus };
}

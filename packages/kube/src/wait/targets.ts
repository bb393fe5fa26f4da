import { is } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import { type Check, compileCheck, type KubeObject, type Predicate } from "@longshore/readiness";
import { ruleValidator } from "@longshore/readiness/internal";
import { checkKind } from "../objects/discovery.js";
import { segment } from "../objects/address.js";
import { selectorQuery } from "../objects/selectors.js";
import type { ObjectTarget, SelectorTarget, WaitCondition, WaitOptions } from "./types.js";

type Fields = Partial<ObjectTarget & SelectorTarget>;

/** A validated target, with its defaults filled in. */
export interface ResolvedTarget extends Fields {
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

// `compileCheck` validates `until`, and `selectorQuery` the labels and fields.
const condition = { until: is.anything, hasStatus: is.boolean } satisfies is.Validators<WaitCondition>;
const shared = { ...condition, apiVersion: is.nonEmptyString, kind: is.nonEmptyString, namespace: is.string };

const objectValidator = is.object(
  {
    ...shared,
    name: is.nonEmptyString,
    uid: is.nonEmptyString,
    generation: is.nonNegativeInteger,
    resourceVersion: is.string,
  } satisfies is.Validators<ObjectTarget>,
  "apiVersion",
  "kind",
  "name",
);
const selectorValidator = is.object(
  {
    ...shared,
    labels: is.anything,
    fields: is.anything,
    minCount: is.nonNegativeInteger,
  } satisfies is.Validators<SelectorTarget>,
  "apiVersion",
  "kind",
);
const targetValidator: is.Validator = (value, path) =>
  (isRecord(value) && "name" in value ? objectValidator : selectorValidator)(value, path);

const optionsValidator = is.object({
  ...condition,
  timeout: is.duration,
  gracePeriod: is.duration,
  schedulingGracePeriod: is.duration,
  stableFor: is.duration,
  rules: is.arrayOf(ruleValidator),
  logLines: is.nonNegativeInteger,
  dryRun: is.boolean,
  onEvent: is.func,
  signal: is.signal,
  clock: is.clock,
} satisfies is.Validators<WaitOptions>);

/** Rejects with `INVALID_INPUT`. A misspelt `name` that was ignored would select every object of the kind. */
export async function checkTargets(given: unknown, options: WaitOptions): Promise<ResolvedTarget[]> {
  const list: unknown[] = Array.isArray(given) ? given : [given];
  const flat = list.map((target) =>
    isRecord(target) && isRecord(target.metadata) ? toReference(target) : target,
  );
  is.throwIfInvalid("waitFor", [
    ...(Array.isArray(given)
      ? is.arrayOf(targetValidator)(flat, "targets")
      : targetValidator(flat[0], "target")),
    ...optionsValidator(options, ""),
  ]);

  const predicates = new Map<Check<never>, Predicate>();
  const targets: ResolvedTarget[] = [];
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

function toReference({
  apiVersion,
  kind,
  metadata = {},
  until,
  hasStatus,
}: KubeObject & WaitCondition): Fields {
  const { name, uid, generation, resourceVersion } = metadata;
  // In YAML, a `namespace:` with nothing after it is null.
  const namespace = metadata.namespace ?? undefined;
  return { apiVersion, kind, name, namespace, uid, generation, resourceVersion, until, hasStatus };
}

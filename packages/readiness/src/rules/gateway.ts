import { type Condition, conditionsOf, requireCondition, failIfCondition } from "../conditions.js";
import { at, listAt, numberAt, stringAt } from "../object.js";
import { noStatus, pending, stuck, type Verdict, worst } from "../verdict.js";

type Conditions = Map<string, Condition>;

/** In this API, False is an error unless its reason says that the controller is still at work. */
function need(conditions: Conditions, type: string): Verdict {
  const waiting = /^(Pending|Waiting|NotReconciled|AddressNotAssigned|NoResources)$/;
  return requireCondition(
    conditions,
    type,
    waiting.test(conditions.get(type)?.reason ?? "") ? pending : stuck,
  );
}

const ifReported = (conditions: Conditions, type: string) =>
  conditions.has(type) ? need(conditions, type) : undefined;

const about = (part: string, verdict: Verdict): Verdict => ({
  ...verdict,
  message: `${part}: ${verdict.message}`,
});

export function assessGatewayClass(gatewayClass: unknown): Verdict {
  return need(conditionsOf(gatewayClass), "Accepted");
}

export function assessGateway(gateway: unknown): Verdict {
  const conditions = conditionsOf(gateway);
  // A Gateway is accepted and programmed as long as some of its listeners are.
  const listeners = listAt(gateway, "status.listeners").map((listener) => {
    const own = conditionsOf(gateway, listener);
    const verdict = worst([
      failIfCondition(own, "Conflicted", "True"),
      ...["ResolvedRefs", "Accepted", "Programmed"].map((type) => ifReported(own, type)),
    ]);
    return verdict && about(`listener ${stringAt(listener, "name") ?? "(unnamed)"}`, verdict);
  });
  return worst([
    need(conditions, "Accepted"),
    need(conditions, "Programmed"),
    ifReported(conditions, "ResolvedRefs"),
    ...listeners,
  ]);
}

/** Ready when every parent in the spec has accepted it. The status may still list parents that were removed. */
export function assessRoute(route: unknown): Verdict {
  const identity = (ref: unknown) =>
    [
      stringAt(ref, "kind") ?? "Gateway",
      stringAt(ref, "namespace") ?? stringAt(route, "metadata.namespace"),
      stringAt(ref, "name"),
      stringAt(ref, "sectionName"),
      numberAt(ref, "port"),
    ].join("/");
  const reports = listAt(route, "status.parents");
  const verdicts = listAt(route, "spec.parentRefs").flatMap((ref) => {
    const own = reports.filter((report) => identity(at(report, "parentRef")) === identity(ref));
    return own.length > 0
      ? own.map((report) => attachment(route, report, ref))
      : [about(nameOf(ref), noStatus())];
  });
  const unnamed = () => reports.map((report) => attachment(route, report, at(report, "parentRef")));
  return worst(verdicts) ?? worst(unnamed()) ?? pending("NoParents", "attached to no Gateway");
}

/** For a policy that attaches to Gateways or their routes, whoever defines it. */
export function assessAncestors(policy: unknown): Verdict | undefined {
  return worst(
    listAt(policy, "status.ancestors").map((report) => attachment(policy, report, at(report, "ancestorRef"))),
  );
}

const nameOf = (ref: unknown) =>
  `${stringAt(ref, "kind") ?? "Gateway"} ${stringAt(ref, "name") ?? "(unnamed)"}`;

function attachment(object: unknown, report: unknown, ref: unknown): Verdict {
  const conditions = conditionsOf(object, report);
  const others = ["ResolvedRefs", "Programmed"].map((type) => ifReported(conditions, type));
  return about(
    nameOf(ref),
    worst([need(conditions, "Accepted"), failIfCondition(conditions, "PartiallyInvalid", "True"), ...others]),
  );
}

import {
  conditionIs,
  conditionsOf,
  describeCondition,
  failIfCondition,
  requireCondition,
} from "../../conditions.js";
import { at, listAt, stringAt } from "../../object.js";
import type { Rule } from "../../rule.js";
import { noStatus, pending, ready, stuck, type Verdict, worst } from "../../verdict.js";
import { assessCustomResource, assessPhase, describePhase } from "../generic.js";

export function assessClusterOperator(operator: unknown): Verdict {
  const conditions = conditionsOf(operator);
  const needFalse = (type: string) => {
    const condition = conditions.get(type);
    if (!condition) return pending("NoCondition", `no ${type} condition yet`);
    return condition.status === "False" ? undefined : pending(...describeCondition(condition));
  };
  return worst([
    requireCondition(conditions, "Available"),
    failIfCondition(conditions, "Degraded", "True"),
    needFalse("Progressing"),
    needFalse("Degraded"),
  ]);
}

function assessRoute(route: unknown): Verdict {
  const routers = listAt(route, "status.ingress").map((router) => conditionsOf(route, router));
  return worst(routers.map((conditions) => requireCondition(conditions, "Admitted", stuck))) ?? noStatus();
}

function assessSubscription(subscription: unknown): Verdict {
  const version = stringAt(subscription, "status.installedCSV");
  // Manual approval is how a version is pinned, so an upgrade may be on offer for good.
  const plan = conditionsOf(subscription).get("InstallPlanPending");
  if (version && conditionIs(plan, "True") && plan.reason === "RequiresApproval")
    return ready("Installed", `${version} is installed, and an upgrade awaits approval`);
  const current = stringAt(subscription, "status.currentCSV") ?? version;
  const installed = version && version === current && at(subscription, "status.state") === "AtLatestKnown";
  const verdict = (installed ? ready : pending)(...describePhase(subscription, "status.state"));
  const general = assessCustomResource(subscription);
  return general.inconclusive ? verdict : worst([verdict, general]);
}

function assessBuild(build: unknown): Verdict {
  const verdict = assessPhase(build, "status.phase", "Complete", /^(Failed|Error|Cancelled)$/);
  return verdict.status === "stuck" ? { ...verdict, status: "failed" } : verdict;
}

export const openShiftRules: Rule[] = [
  { group: "build.openshift.io", kind: "Build", assess: assessBuild },
  { group: "config.openshift.io", kind: "ClusterOperator", assess: assessClusterOperator },
  { group: "route.openshift.io", kind: "Route", assess: assessRoute },
  { group: "operators.coreos.com", kind: "Subscription", assess: assessSubscription },
];

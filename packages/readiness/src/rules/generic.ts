import { isRecord } from "@longshore/core/internal";
import { describeCondition, type Condition, conditionsOf, staleCondition } from "../conditions.js";
import { at, numberAt, stringAt } from "../object.js";
import { failed, inconclusive, noStatus, pending, ready, stuck, type Verdict, worst } from "../verdict.js";
import { assessAncestors } from "./gateway.js";
import { allAvailable, tooFew } from "./workloads.js";

/**
 * The rule for kinds that have none. Conditions, state words, flags and counters are each read, and the worst
 * decides. So an object is ready only if something says that it is and nothing says that it is not.
 */
export function assessCustomResource(object: unknown, hasStatus = true): Verdict {
  const conditions = readConditions(object);
  const words = readPhases(object);
  const outright = [...words.verdicts, ...readFlags(object)];
  const verdict = worst([...conditions.verdicts, ...outright, readReplicas(object), assessAncestors(object)]);
  if (verdict && verdict.status !== "ready") return verdict;

  // An unknown phase may well be an early one. Only an outright claim to be ready outweighs it.
  const [word] = words.unknown;
  if (word !== undefined && !(verdict && (conditions.strong || outright.length > 0)))
    return unknownStatus(word);
  if (verdict) return verdict;
  if (!hasStatus) return ready("Exists", "exists");

  const types = [...conditionsOf(object).keys()];
  if (types.length > 0) return unknownStatus(`its conditions are ${types.join(", ")}`);
  const status = at(object, "status");
  const fields = isRecord(status) ? Object.keys(status).filter((field) => field !== "conditions") : [];
  return fields.length > 0 ? unknownStatus(`its status has ${fields.join(", ")}`) : noStatus();
}

function unknownStatus(seen: string): Verdict {
  return inconclusive(
    "UnknownStatus",
    `${seen}, which does not tell whether it is ready. If this lasts, give a check or a rule for its kind`,
  );
}

/** True means that the controller has given up. */
const FATAL = /^Stalled$|Terminal$/;
/** True means that something is wrong. */
const BROKEN =
  /(Degraded|Failed|Failing|Failure|Errors?|Errored|ErrorOccurred|Invalid|Unhealthy|Denied|Rejected|Recoverable|Conflict)$|^Invalid|^Fallback$/;
/** True means that the controller is still at work. */
const BUSY =
  /(Progressing|InProgress|Pending)$|^(Reconciling|Creating|Provisioning|Initializing|Installing|Starting|Updating|Upgrading|Restarting|Resizing|Scaling(Up|Down)?|Rolling(Out|Restart|Update)|Deleting)$/;
/** True is the same as Ready being False. */
const UNREADY = /^(NotReady|Unavailable)$/;
/** True means that the object works. */
const WORKING = /^(Available|Healthy|Established|Programmed)$/;
/** True means that it has run to its end or is in use, but beside a Ready condition they mean other things. */
const FINISHED = /^(Succeeded|Successful|Completed?|Done|Active)$/;
/** True means that the controller has done its part, which is all that some kinds report. */
const HANDLED =
  /^((ACK\.Resource)?Synced|Synchronized|Reconciled|Reconcile(Success|Succeeded)|Updated|(Resources)?UpToDate|Accepted|Admitted|Valid|Applied|Installed|Deployed)$/;
/** What a kind that runs once says from its start. */
const BEGUN = /^(Accepted|Admitted|Valid|Active)$/;
/** Such as `StorageReady`. Where the first half names the kind, it speaks for the whole. */
const PART = /^(.+?)(Ready|Available|Healthy|Synced|Synchronized|Reconciled)$/;

/** What an object's conditions say. `strong` tells that they claim more than having been handled. */
export function readConditions(object: unknown): { verdicts: Verdict[]; strong: boolean } {
  const all = [...conditionsOf(object).values()];
  const kind = stringAt(object, "kind")?.toLowerCase() ?? "";
  const namesKind = (type: string) => kind.endsWith(PART.exec(type)?.[1]?.toLowerCase() ?? "\n");
  const once = runsOnce(object);
  const summary = all.find(({ type }) => type.toLowerCase() === "ready");
  const isStrong = ({ type }: Condition) =>
    WORKING.test(type) || (!summary && (FINISHED.test(type) || namesKind(type)));
  // Controllers set some conditions only once. Those are not out of date if another one is current.
  const followed = all.some(({ current }) => current);

  const verdicts = summary ? [positive(summary)] : [];
  for (const condition of all.filter((other) => other !== summary && !isAside(other))) {
    const { type, stale, status } = condition;
    if (stale && followed && (summary || !isStrong(condition))) continue;
    if (once && status === "True" && BEGUN.test(type)) continue;
    if (endedBadly(condition)) verdicts.push((once ? failed : stuck)(...describeCondition(condition)));
    else if (isStrong(condition) || HANDLED.test(type)) verdicts.push(positive(condition));
    else if (stale) verdicts.push(...(summary && !BUSY.test(type) ? [] : [staleCondition(condition)]));
    else if (status === "True") verdicts.push(...negative(condition, once));
    else if (condition.reason === "ProgressDeadlineExceeded")
      verdicts.push(stuck(...describeCondition(condition)));
    // A Ready condition has already weighed the parts.
    else if (!summary && PART.test(type) && !/(Not|Update|Upgrade)(Ready|Available)$/.test(type))
      verdicts.push(positive(condition));
  }

  // Crossplane gives its composites whatever group their author likes, and reports Synced well before Ready.
  if (!summary && all.some(({ type, reason }) => type === "Synced" && reason === "ReconcileSuccess"))
    verdicts.push(pending("NoCondition", "no Ready condition yet"));
  return { verdicts, strong: summary !== undefined || all.some(isStrong) };
}

/** Warnings, and the state of backups, do not tell whether the object itself works. */
function isAside({ type, severity, status }: Condition): boolean {
  return (
    /.Backup|Backup.*(Fail|Error)|Warning/.test(type) ||
    (status === "True" && /^(Info|Warning)$/.test(severity ?? "") && BROKEN.test(type))
  );
}

/** To K8up and MariaDB's operator, `Completed` means only that it is over. The reason tells how it went. */
function endedBadly({ type, status, stale, reason = "" }: Condition): boolean {
  return (
    status === "True" && !stale && /^(Completed?|Done)$/.test(type) && /^(?!No).*(Fail|Error)/.test(reason)
  );
}

function positive(condition: Condition): Verdict {
  if (condition.stale) return staleCondition(condition);
  if (condition.status === "True") return ready(...describeCondition(condition));
  return (condition.status === "False" && soundsBroken(condition) ? stuck : pending)(
    ...describeCondition(condition),
  );
}

function negative(condition: Condition, once: boolean): Verdict[] {
  const { type, reason = "" } = condition;
  if (UNREADY.test(type))
    return [(soundsBroken(condition) ? stuck : pending)(...describeCondition(condition))];
  if (/^Not?[A-Z]/.test(type)) return [];
  if (FATAL.test(type) || (once && type === "Failed")) return [failed(...describeCondition(condition))];
  if (BROKEN.test(type)) return [stuck(...describeCondition(condition))];
  // Operators written in Ansible leave Running True, with the reason Successful.
  if (once && type === "Running" && !reason.startsWith("Succe"))
    return [pending(...describeCondition(condition))];
  // Operators that copy Deployment leave Progressing True for good, and change its reason.
  const over = type === "Progressing" && /(?<!Not)(Available|Completed?|Succeeded|Finished)$/.test(reason);
  return BUSY.test(type) && !over ? [pending(...describeCondition(condition))] : [];
}

/** False is also how most objects begin, so only the reason tells trouble from a start. */
function soundsBroken({ reason = "", severity }: Condition): boolean {
  return (
    severity === "Error" ||
    /Fail|Err(or|[A-Z])|Invalid|Exception|Denied|Forbidden|BackOff|DeadlineExceeded/.test(reason)
  );
}

/** Where operators keep one word for an object's state. A few make it the whole status. */
const PLACES = [
  "status",
  ...[
    "phase",
    "state",
    "state.phase",
    "status",
    "health",
    "health.status",
    "healthStatus",
    "currentState",
    "currentStatus",
    "updateStatus",
    "provisioningState",
    "certificateStatus",
    "jobStatus",
    "applicationState.state",
    "connectionState.lastObservedState",
  ].map((field) => `status.${field}`),
];

const GOOD =
  /^(ready|running|active|available|healthy|online|operational|green|ok|valid|bound|connected|enabled|established|deployed|installed|provisioned|applied|synced|reconciled|succeeded|success(ful)?|completed?|done)$/;
const BAD =
  /fail|error|invalid|degraded|unhealthy|unrecoverable|crash|rejected|denied|aborted|^(red|lost|broken|stalled)$/;
const BUSY_PHASE =
  /pending|progress|waiting|notready|unavailable|^(creating|provisioning|initiali[sz]ing|bootstrapping|installing|deploying|starting|configuring|reconciling|applying|syncing|updating|upgrading|migrating|scaling|expanding|restarting|rolling|restoring|recovering|stopping|deleting|terminating)|^(new|queued|stopped|paused|suspended|offline|unknown)$/;

/** Kinds that run once. For them `Running` is not the goal, and a failure is final. */
export const runsOnce = (object: unknown): boolean =>
  /(?<!Cron|Scheduled|Recurring)(Run|Job|Workflow|Backup|Restore|Migration|Build|Experiment|SparkApplication)$/.test(
    stringAt(object, "kind") ?? "",
  );

/** What `phase`, `state` and the like say, and the words among them that mean nothing to us. */
export function readPhases(object: unknown): { verdicts: Verdict[]; unknown: string[] } {
  const once = runsOnce(object);
  const verdicts: Verdict[] = [];
  const unknown: string[] = [];
  for (const place of PLACES) {
    const given = stringAt(object, place);
    if (given === undefined) continue;
    const verdict = meaningOf(given.toLowerCase().replace(/[^a-z]/g, ""), once);
    if (verdict) verdicts.push(verdict(...describePhase(object, place)));
    else unknown.push(describePhase(object, place)[1]);
  }
  return { verdicts, unknown };
}

function meaningOf(word: string, once: boolean): typeof ready | undefined {
  if (GOOD.test(word)) return once && /^(running|active)$/.test(word) ? pending : ready;
  // Spark submits again if its restart policy says so, and otherwise moves on to FAILED.
  if (BAD.test(word)) return once && /(?<!submission)failed/.test(word) ? failed : stuck;
  return BUSY_PHASE.test(word) ? pending : undefined;
}

/** For a status that is one word: `good` is ready, what `bad` matches is stuck, and all else is on the way. */
export function assessPhase(object: unknown, place: string, good: string, bad: RegExp): Verdict {
  const word = stringAt(object, place);
  if (word === undefined) return noStatus();
  return (word === good ? ready : bad.test(word) ? stuck : pending)(...describePhase(object, place));
}

/** A word of the status as the reason and message of a verdict. */
export function describePhase(object: unknown, place: string): [reason: string, message: string] {
  const word = stringAt(object, place) ?? "not set";
  const detail = ["message", "reason", "phaseReason"]
    .map((field) => stringAt(object, `status.${field}`))
    .find(Boolean);
  const reason = word.replace(/(?:^|[\W_]+)(.?)/g, (_gap, letter: string) => letter.toUpperCase());
  return [reason || "Unknown", `${place.replace("status.", "")} is ${word}${detail ? `: ${detail}` : ""}`];
}

/** What fields such as `ready: true`, `ready: "2/3"` and `error` say. */
export function readFlags(object: unknown): Verdict[] {
  const error = ["error", "error.message", "errorMessage", "failureMessage"]
    .map((field) => stringAt(object, `status.${field}`))
    .find(Boolean);
  const flags = ["ready", "readyToUse", "healthy", "applied", "valid"].flatMap((field) => {
    const value = at(object, `status.${field}`);
    const text = typeof value === "boolean" || typeof value === "string" ? String(value).toLowerCase() : "";
    if (!/^(true|false|\d+\/\d+)$/.test(text)) return [];
    const holds = /^(true|([1-9]\d*)\/\2)$/.test(text);
    return (holds ? ready : pending)(holds ? "Ready" : "NotReady", `${field} is ${text}`);
  });
  return error ? [stuck("Error", error), ...flags] : flags;
}

const PARTITIONS = ["spec.updateStrategy.partition", "spec.updateStrategy.rollingUpdate.partition"];

/** What the counters say that operators copy from Deployment. One that is missing may be 0, or not be kept at all. */
export function readReplicas(object: unknown): Verdict | undefined {
  const [wish, count] = [numberAt(object, "spec.replicas"), numberAt(object, "status.replicas")];
  if (wish === undefined && count === undefined) return undefined;
  // During a surge the old replicas make up the number that the spec asks for.
  const desired = Math.max(wish ?? 0, count ?? 0);
  const kept = (counter: string) => numberAt(object, `status.${counter}`) !== undefined;
  const check = (counter: string, state: "updated" | "ready" | "available") =>
    kept(counter) ? tooFew(object, counter, desired, state) : undefined;
  const partitioned = PARTITIONS.some((path) => at(object, path));

  const unfinished =
    (partitioned
      ? undefined
      : (check("updatedReplicas", "updated") ?? check("upToDateReplicas", "updated"))) ??
    check("readyReplicas", "ready") ??
    check("availableReplicas", "available");
  if (unfinished) return unfinished;
  // With no wish in the spec, zeros are only what a status starts as.
  const wished = desired > 0 || wish !== undefined;
  return wished && (kept("readyReplicas") || kept("availableReplicas")) ? allAvailable(desired) : undefined;
}

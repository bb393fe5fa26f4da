import { isRecord } from "@longshore/core/internal";
import { describeCondition, type Condition, conditionsOf, staleCondition } from "../conditions.js";
import { at, type KubeObject, numberAt, stringAt } from "../object.js";
import { ifCurrent } from "../preconditions.js";
import { failed, inconclusive, noStatus, pending, ready, stuck, type Verdict, worst } from "../verdict.js";
import { meaningOfCompound } from "./compound-names.js";
import { assessAncestors } from "./gateway.js";
import { allAvailable, tooFew } from "./workloads.js";

/**
 * The rule for kinds that have none. Conditions, phases, flags and counters are each read, and the worst decides.
 * So an object is ready only if something says that it is and nothing says that it is not.
 */
export function assessCustomResource(object: unknown, hasStatus = true): Verdict {
  const verdict = readStatus(object, hasStatus) ?? (hasStatus ? readNested(object) : undefined);
  if (verdict) return verdict;
  return hasStatus || readPhases(object).unknown.length > 0
    ? unknownStatus(object)
    : ready("Exists", "exists");
}

/** Undefined if the top level of the status does not tell. */
function readStatus(object: unknown, hasStatus = true): Verdict | undefined {
  const conditions = readConditions(object);
  const phases = readPhases(object);
  const explicit = [...phases.verdicts, ...readFlags(object)];
  const verdict = worst([...conditions.verdicts, ...explicit, readReplicas(object), assessAncestors(object)]);
  if (verdict && (verdict.status !== "ready" || conditions.strong || explicit.length > 0)) return verdict;
  const compound =
    hasStatus || phases.unknown.length > 0 ? readCompoundNames(object, phases.unknown) : undefined;
  // An unknown phase may well be an early one. Only an explicit statement of readiness overrides it.
  return compound ?? (phases.unknown.length === 0 ? verdict : undefined);
}

/** Reads names such as `ResourcesApplied`. They are weaker evidence than `Ready`, so any doubt cancels them. */
function readCompoundNames(object: unknown, unknownPhases: readonly string[]): Verdict | undefined {
  if (runsOnce(object)) return undefined;
  const kind = stringAt(object, "kind") ?? "";
  const conditions = [...conditionsOf(object).values()].filter(
    (found) => !found.stale && !isIrrelevant(found),
  );
  const evidence = [
    ...unknownPhases.map((path) => ({
      meaning: meaningOfCompound(stringAt(object, path) ?? "", kind),
      verdict: ready(...describePhase(object, path)),
    })),
    ...conditions.map((condition) => ({
      // Operators written in Ansible say Running, with that reason, while their playbook runs.
      meaning:
        condition.type === "Running" && condition.reason !== "Running" && condition.status === "True"
          ? "running"
          : meaningOfCompound(condition.type, kind),
      verdict: positive(condition),
    })),
  ];
  const verdictsFor = (...meanings: string[]) =>
    evidence.filter(({ meaning }) => meaning && meanings.includes(meaning)).map(({ verdict }) => verdict);

  const busy = verdictsFor("busy").find(({ status }) => status === "ready");
  const verdict = worst([
    ...verdictsFor("running", "applied", "part"),
    busy && pending(busy.reason, busy.message),
  ]);
  if (verdict?.status !== "ready") return verdict;
  // That its Deployment was written says nothing of the pods.
  const enough =
    verdictsFor("running").length > 0 ||
    verdictsFor("part").length > 1 ||
    (verdictsFor("applied").length > 0 && !desiredMembers(object));
  const understood = evidence
    .slice(0, unknownPhases.length)
    .every(({ meaning }) => meaning && meaning !== "part");
  return enough && understood && !hasDoubt(object) ? verdict : undefined;
}

/** Whether a condition that we cannot read may mean that the object is not ready. */
function hasDoubt(object: unknown): boolean {
  const kind = stringAt(object, "kind") ?? "";
  return [...conditionsOf(object).values()].some((condition) => {
    const { type, status } = condition;
    const abnormal = [FATAL, BROKEN, BUSY, UNREADY, HALTED].some((pattern) => pattern.test(type));
    if (isIrrelevant(condition) || /(Update|Upgrade|Version)s?Available$/.test(type)) return false;
    return (abnormal || meaningOfCompound(type, kind) === "busy") === (status === "True");
  });
}

const desiredMembers = (object: unknown) =>
  ["replicas", "size", "instances"].map((field) => numberAt(object, `spec.${field}`)).find(Boolean) ?? 0;

/** The fields of a status that hold one status for each namespace, component or member. */
const COLLECTION =
  /namespace|component|statuses$|^(services|modules|clusters|members|nodes|instances|pods|resources|deployments|workloads)(Status)?$/i;
/** The fields that describe an operation or a prerequisite, and not the object as it is now. */
const NOT_A_COMPONENT =
  /^(conditions|ancestors)$|last|previous|history|backup|restore|snapshot|operation|upgrade|update|migration|event|job|task|init|validation|check|license|source/i;

/** Reads a status that is nested by namespace or component. Every part must be readable and ready. */
function readNested(object: unknown): Verdict | undefined {
  const status = at(object, "status");
  if (!isRecord(status) || runsOnce(object)) return undefined;
  const { kind = "", metadata } = object as KubeObject;
  const parts: { path: string; status: unknown }[] = [];
  let complete = false;
  for (const [field, value] of Object.entries(status)) {
    if (NOT_A_COMPONENT.test(field) || typeof value !== "object" || value === null) continue;
    const members = Object.entries(value as Record<string, unknown>);
    if (saysSomething({ status: value })) {
      parts.push({ path: field, status: value });
      complete ||= field === metadata?.namespace || kind.toLowerCase().endsWith(field.toLowerCase());
    } else if (COLLECTION.test(field) && members.length > 0) {
      for (const [key, member] of members) {
        const name = stringAt(member, "name") ?? stringAt(member, "namespace") ?? key;
        parts.push({ path: `${field}.${name}`, status: member });
      }
      const declared = Object.keys(Object(at(object, `spec.${field}`)) as object).length;
      const counted = /^(members|nodes|instances|pods)/.test(field) ? desiredMembers(object) : 0;
      const wanted = Math.max(declared, counted);
      if (members.length < wanted)
        return pending("Unavailable", `${members.length} of ${wanted} ${field} reported`);
      complete = true;
    }
  }

  const verdicts = parts.map(({ path, status }) => {
    const part = {
      metadata: { generation: metadata?.generation },
      status: typeof status === "boolean" ? { ready: status } : status,
    };
    // Admission is all that is reported for each namespace of configuration, such as Gloo's.
    const accepted = ["status", "status.state"].find((field) =>
      /^accepted$/i.test(stringAt(part, field) ?? ""),
    );
    const read =
      readStatus(part) ?? (accepted === undefined ? undefined : ready(...describePhase(part, accepted)));
    const verdict = read && ifCurrent(part, () => read);
    return verdict && { ...verdict, message: `${path}: ${verdict.message}` };
  });
  const verdict = worst(verdicts);
  if (verdict?.status !== "ready")
    return verdict?.status === "failed" ? { ...verdict, status: "stuck" } : verdict;
  const sure = (complete || parts.length > 1) && verdicts.every(Boolean);
  return sure && readPhases(object).unknown.length === 0 && !hasDoubt(object) ? verdict : undefined;
}

const saysSomething = (part: unknown) =>
  readStatus(part) !== undefined || readPhases(part).unknown.length > 0 || conditionsOf(part).size > 0;

/** Says what the status holds, and gives the check that accepts it as it is. */
function unknownStatus(object: unknown): Verdict {
  const [path] = readPhases(object).unknown;
  const conditions = [...conditionsOf(object).values()];
  const status = at(object, "status");
  const fields = isRecord(status) ? Object.keys(status).filter((field) => field !== "conditions") : [];
  if (path === undefined && conditions.length === 0 && fields.length === 0) return noStatus();

  const holding = conditions
    .filter((found) => found.status === "True")
    .map(({ type }) => ({ condition: type }));
  const field = fields.find((name) => name !== "observedGeneration") ?? "observedGeneration";
  const [seen, check] =
    path !== undefined
      ? [describePhase(object, path)[1], { requirements: [{ path: `.${path}`, value: at(object, path) }] }]
      : conditions.length > 0
        ? [
            `its conditions are ${conditions.map(({ type }) => type).join(", ")}`,
            holding.length > 1
              ? { all: holding }
              : (holding[0] ?? { condition: `${conditions[0]?.type}=${conditions[0]?.status}` }),
          ]
        : [
            `its status has ${fields.join(", ")}`,
            { requirements: [{ path: `.status.${field.replace(/[^\w-]/g, "\\$&")}`, operator: "exists" }] },
          ];
  return inconclusive(
    "UnknownStatus",
    `${seen}, which does not tell whether it is ready. If this lasts, give a check or a rule for its kind. This check accepts it as it is now: until: ${JSON.stringify(check)}`,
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
/** True means that it does no work at present. */
const HALTED =
  /(Paused|Suspended|Stopped|Disabled|Blocked|Waiting|Required|Needed|Missing)$|^(Not?|Waiting)[A-Z]/;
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

/** What an object's conditions say. `strong` tells that they say more than that the controller has done its part. */
function readConditions(object: unknown): { verdicts: Verdict[]; strong: boolean } {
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
  for (const condition of all.filter((other) => other !== summary && !isIrrelevant(other))) {
    const { type, stale, status } = condition;
    if (stale && followed && (summary || !isStrong(condition))) continue;
    if (once && status === "True" && BEGUN.test(type)) continue;
    if (endedBadly(condition)) verdicts.push((once ? failed : stuck)(...describeCondition(condition)));
    else if (isStrong(condition) || HANDLED.test(type)) verdicts.push(positive(condition));
    else if (stale) verdicts.push(...(summary && !BUSY.test(type) ? [] : [staleCondition(condition)]));
    else if (status === "True") verdicts.push(...negative(condition, once));
    else if (condition.reason === "ProgressDeadlineExceeded")
      verdicts.push(stuck(...describeCondition(condition)));
    // A Ready condition already summarises the parts.
    else if (!summary && PART.test(type) && !/(Not|Update|Upgrade)(Ready|Available)$/.test(type))
      verdicts.push(positive(condition));
  }

  // Crossplane gives its composites whatever group their author likes, and reports Synced well before Ready.
  if (!summary && all.some(({ type, reason }) => type === "Synced" && reason === "ReconcileSuccess"))
    verdicts.push(pending("NoCondition", "no Ready condition yet"));
  return { verdicts, strong: summary !== undefined || all.some(isStrong) };
}

/** Warnings, and the state of backups, do not tell whether the object itself works. */
function isIrrelevant({ type, severity, status }: Condition): boolean {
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
  return (condition.status === "False" && reasonIsError(condition) ? stuck : pending)(
    ...describeCondition(condition),
  );
}

function negative(condition: Condition, once: boolean): Verdict[] {
  const { type, reason = "" } = condition;
  if (UNREADY.test(type))
    return [(reasonIsError(condition) ? stuck : pending)(...describeCondition(condition))];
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

/** False is also how most objects begin, so only the reason tells an error from a start. */
function reasonIsError({ reason = "", severity }: Condition): boolean {
  return (
    severity === "Error" ||
    /Fail|Err(or|[A-Z])|Invalid|Exception|Denied|Forbidden|BackOff|DeadlineExceeded/.test(reason)
  );
}

/** Where operators keep an object's phase. A few make it the whole status. */
const PHASE_PATHS = [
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
  /pending|progress|waiting|notready|notrunning|notsynced|notreconciled|outofsync|unavailable|^(creating|provisioning|initiali[sz]ing|bootstrapping|installing|deploying|starting|configuring|reconciling|applying|syncing|updating|upgrading|migrating|scaling|expanding|restarting|rolling|restoring|recovering|stopping|deleting|terminating)|^(new|queued|stopped|paused|suspended|offline|unknown)$/;

/** Kinds that run once. For them `Running` is not the goal, and a failure is final. */
const runsOnce = (object: unknown): boolean =>
  /(?<!Cron|Scheduled|Recurring)(Run|Job|Workflow|Backup|Restore|Migration|Build|Experiment|SparkApplication)$/.test(
    stringAt(object, "kind") ?? "",
  );

/** What `phase`, `state` and the like say, and the paths of those whose value we do not know. */
function readPhases(object: unknown): { verdicts: Verdict[]; unknown: string[] } {
  const once = runsOnce(object);
  const verdicts: Verdict[] = [];
  const unknown: string[] = [];
  for (const path of PHASE_PATHS) {
    const given = stringAt(object, path);
    if (given === undefined) continue;
    const verdict = meaningOf(given.toLowerCase().replace(/[^a-z]/g, ""), once);
    if (verdict) verdicts.push(verdict(...describePhase(object, path)));
    else unknown.push(path);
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
export function assessPhase(object: unknown, path: string, good: string, bad: RegExp): Verdict {
  const word = stringAt(object, path);
  if (word === undefined) return noStatus();
  return (word === good ? ready : bad.test(word) ? stuck : pending)(...describePhase(object, path));
}

/** A word of the status as the reason and message of a verdict. */
export function describePhase(object: unknown, path: string): [reason: string, message: string] {
  const word = stringAt(object, path) ?? "not set";
  const detail = ["message", "reason", "phaseReason"]
    .map((field) => stringAt(object, `status.${field}`))
    .find(Boolean);
  const reason = word.replace(/(?:^|[\W_]+)(.?)/g, (_gap, letter: string) => letter.toUpperCase());
  return [reason || "Unknown", `${path.replace("status.", "")} is ${word}${detail ? `: ${detail}` : ""}`];
}

/** What fields such as `ready: true`, `ready: "2/3"` and `error` say. */
function readFlags(object: unknown): Verdict[] {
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

const PARTITIONS = [
  "spec.updateStrategy.partition",
  "spec.updateStrategy.rollingUpdate.partition",
  "spec.rolloutStrategy.rollingUpdateConfiguration.partition",
];

/** What the counters say that operators copy from Deployment. One that is missing may be 0, or not be kept at all. */
function readReplicas(object: unknown): Verdict | undefined {
  const [specified, count] = [numberAt(object, "spec.replicas"), numberAt(object, "status.replicas")];
  if (specified === undefined && count === undefined) return undefined;
  // During a surge the old replicas make up the number that the spec asks for.
  const desired = Math.max(specified ?? 0, count ?? 0);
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
  // With no count in the spec, zeros are only what a status starts as.
  const meaningful = desired > 0 || specified !== undefined;
  return meaningful && (kept("readyReplicas") || kept("availableReplicas"))
    ? allAvailable(desired)
    : undefined;
}

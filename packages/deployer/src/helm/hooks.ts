import { randomInt } from "node:crypto";
import { isLongshoreError, LongshoreError, messageOf } from "@longshore/core";
import { ignoreCodes, isRecord } from "@longshore/core/internal";
import {
  describeObject,
  keyOf,
  kindKey,
  type KindRef,
  type LiveObject,
  type Manifest,
  type ObjectRef,
  refOf,
  waitFor,
} from "@longshore/kube";
import { assess, type Rule } from "@longshore/readiness";
import { createDeadline } from "@longshore/waiter";
import { parseYaml } from "@longshore/yaml";
import type { Origin } from "@longshore/yaml/text";
import { checkObject, type SourcedObject } from "../manifests/index.js";
import type { ObjectContext } from "../objects/context.js";
import { defaultNamespaces, isCrd, isNamespace } from "../objects/kinds.js";
import { type Owner, withMetadata } from "../objects/target.js";
import type { ReleaseEvent } from "../spec/events.js";
import type { HelmHookEvent, ObjectChange } from "../spec/results.js";
import { optionsFor, readinessOf } from "../spec/settings.js";
import type { ReleaseSettings } from "../spec/spec.js";
import { HELM_FIELD_MANAGER, HOOK_OF } from "./ownership.js";

/** A hook as Helm's record holds it. */
export interface HelmHook {
  name?: string;
  kind: string;
  /** The template that it came from. */
  path: string;
  manifest: string;
  events: HelmHookEvent[];
  weight?: number;
  delete_policies?: string[];
  output_log_policies?: string[];
  last_run: {
    started_at?: string;
    completed_at?: string;
    phase: "" | "Unknown" | "Running" | "Succeeded" | "Failed";
  };
}

const HOOK = "helm.sh/hook";

/** Whether a parsed document is marked as a hook. */
export function isHook(value: unknown): boolean {
  return (
    isRecord(value) &&
    isRecord(value.metadata) &&
    isRecord(value.metadata.annotations) &&
    HOOK in value.metadata.annotations
  );
}

/** Undefined if the object names an event that Helm does not know, such as Helm 2's `crd-install`: Helm drops it. */
export function hookFrom(
  { kind, metadata }: Manifest,
  { text, origin }: { text: string; origin: Origin },
): HelmHook | undefined {
  const { annotations = {}, name } = metadata;
  const list = (key: string) => annotations[key]?.split(",").map((item) => item.trim().toLowerCase());
  const events = (list(HOOK) ?? []).map((event) => (event === "test-success" ? "test" : event));
  if (events.length === 0 || !events.every(isHookEvent)) return undefined;

  const weight = annotations[`${HOOK}-weight`] ?? "";
  return {
    name,
    kind,
    path: origin.file,
    manifest: text,
    events,
    // Helm treats a weight that is not an integer as 0.
    weight: /^[-+]?0*[1-9]\d*$/.test(weight) ? Number(weight) : undefined,
    delete_policies: list(`${HOOK}-delete-policy`),
    output_log_policies: list(`${HOOK}-output-log-policy`),
    last_run: { phase: "" },
  };
}

function isHookEvent(event: string): event is HelmHookEvent {
  return /^((pre|post)-(install|upgrade|rollback|delete)|test)$/.test(event);
}

/** The hook that an object's annotations declare. */
export async function toHook({ object, origin }: SourcedObject): Promise<HelmHook | undefined> {
  const { stringifyYaml } = await import("@longshore/yaml/stringify");
  return hookFrom(object, { text: stringifyYaml(object).trimEnd(), origin });
}

/** The object of a hook, or the items of a List, which inherit its hook annotations. Throws `MANIFEST_INVALID`. */
export function hookObjects({ manifest, path: file }: HelmHook): SourcedObject[] {
  const origin = { file };
  const value = parseYaml(`${manifest}\n`, { file, line: 1 }, { lenient: true })[0]?.value;
  const check = (item: unknown) => checkObject(item, origin, { generated: true });
  const items =
    isRecord(value) && String(value.kind).endsWith("List") && (value.items ?? (value.kind === "List" && []));
  if (!isRecord(value) || !Array.isArray(items)) return [{ object: check(value), origin }];

  const annotations = Object.entries((value as Manifest).metadata.annotations ?? {}) as [
    string,
    string | number,
  ][];
  const inherited = Object.fromEntries(
    annotations.flatMap(([key, item]) => (key.startsWith(HOOK) ? [[key, String(item)]] : [])),
  );
  const implied =
    value.kind === "List" ? {} : { apiVersion: value.apiVersion, kind: String(value.kind).slice(0, -4) };
  return items.map((item: unknown) => ({
    object: withMetadata(check(isRecord(item) ? { ...implied, ...item } : item), "annotations", inherited),
    origin,
  }));
}

/** The same, but nothing for an invalid hook. As with helm, that is an error only if the hook runs. */
export function validHookObjects(hook: HelmHook): SourcedObject[] {
  try {
    return hookObjects(hook);
  } catch (error) {
    if (isLongshoreError(error, "MANIFEST_INVALID")) return [];
    throw error;
  }
}

/** What a release's record stores about an object of one of its hooks. It is stored before the object is created. */
export interface HookEntry extends ObjectRef {
  /** The revision that ran the hook. */
  revision: number;
  /** The object existed before the hook first ran, so the release never deletes it. */
  found?: true;
  /** A Job, a Pod, or an object that its delete policy removes after a success. */
  temporary?: true;
}

/** The release that runs hooks. */
export interface HookRelease {
  namespace: string;
  owner: Owner;
  settings: ReleaseSettings;
  revision: number;
  /** The last revision that was deployed, or 0. */
  deployed: number;
  /** By {@link keyOf}. */
  entries: ReadonlyMap<string, HookEntry>;
}

/** What running a hook does to one of its objects. */
export interface HookDecision {
  hook: HelmHook;
  object: Manifest;
  live: LiveObject | undefined;
  step: "create" | "recreate" | "update" | "skip";
  /** Whether the hook's delete policies may delete it. */
  owned: boolean;
}

export const runsToCompletion = (kind: KindRef) => ["Pod", "Job.batch"].includes(kindKey(kind));
const isVolume = (kind: KindRef) => /^PersistentVolume(Claim)?$/.test(kindKey(kind));
const hasPolicy = ({ delete_policies }: HelmHook, policy: string) =>
  delete_policies?.includes(policy) ?? false;

/** The owner of the objects that a release's hooks created, for deleting them. */
export function hookOwner(owner: Owner): Owner {
  const ownerOf = (object: Manifest) => {
    const id = object.metadata.annotations?.[HOOK_OF];
    return id && !owner.ownerOf(object) ? { id, manager: HELM_FIELD_MANAGER } : undefined;
  };
  return { ...owner, labels: {}, ownerOf };
}

/**
 * Helm deletes whatever has a hook's name. This deletes only what an earlier run of the hook left, updates a volume
 * or a shared object in place, and throws `RELEASE_NOT_OWNER` for another owner's object.
 */
export function decideHook(
  release: HookRelease,
  hook: HelmHook,
  object: Manifest,
  live: LiveObject | undefined,
): HookDecision {
  const decision = (step: HookDecision["step"], owned = false) => ({ hook, object, live, step, owned });
  // Deleting either of these would delete everything in it.
  const isContainer = isNamespace(object) || isCrd(object);
  if (!live) return decision("create", !isContainer);

  const ref = refOf(object);
  const entry = release.entries.get(keyOf(ref));
  const { policy, takeOwnership } = optionsFor(release.settings, ref);
  const regularOwner = release.owner.ownerOf(live)?.id;
  const owner = regularOwner ?? live.metadata.annotations?.[HOOK_OF];
  if (isNamespace(object)) return decision(owner ? "skip" : "update");

  const foreign = owner ? owner !== release.owner.id : !entry && !isHook(live) && !isContainer;
  if (foreign && policy === "fallback") return decision("skip");
  if (foreign && !takeOwnership) {
    const subject = describeObject(ref);
    const whose = owner ? `belongs to ${owner}` : "was not created by a hook";
    const message = `The hook ${hook.path} would replace ${subject}, which ${whose}. Rename the hook's object, set takeOwnership to take it over, or set the policy fallback to skip it.`;
    throw new LongshoreError("RELEASE_NOT_OWNER", message, { subject, details: { owner } });
  }
  // A finished Job would not run again, and its old outcome would count as the new one.
  if (runsToCompletion(object) || live.metadata.deletionTimestamp) return decision("recreate", !isContainer);
  if (foreign || isContainer || regularOwner || entry?.found) return decision("update");

  const proven = entry !== undefined && owner !== undefined;
  const kept = policy === "keep" || release.owner.keepReason(live) !== undefined;
  if (isVolume(object)) {
    // A retry must find its data. Only a policy that the chart spells out replaces a deployed revision's volume.
    const replaces = proven && entry.revision <= release.deployed && hasPolicy(hook, "before-hook-creation");
    return decision(replaces && !kept ? "recreate" : "update", proven);
  }
  // Helm and older versions of Longshore leave no annotation, so an installed release trusts the hook's own.
  if (!entry && release.deployed === 0) return decision("update");
  const replaces = hook.delete_policies === undefined || hasPolicy(hook, "before-hook-creation");
  return decision(replaces && !kept ? "recreate" : "update", true);
}

/** The change to report if a decision destroys an object that exists. */
export function deletionBy(decision: HookDecision, event: HelmHookEvent): ObjectChange | undefined {
  const { hook, object, live, step, owned } = decision;
  if (!live || !(step === "recreate" || (owned && hasPolicy(hook, "hook-succeeded")))) return undefined;
  const action = hasPolicy(hook, "hook-succeeded") ? "deleted" : "recreated";
  return { ...refOf(object), action, reason: `it is a ${event} hook` };
}

/** The hooks of one event, in the order in which Helm runs them. */
export function hooksFor(hooks: readonly HelmHook[], event: HelmHookEvent): HelmHook[] {
  const byName = (a = "", b = "") => Number(a > b) - Number(a < b);
  return hooks
    .filter(({ events }) => events.includes(event))
    .sort((a, b) => (a.weight ?? 0) - (b.weight ?? 0) || byName(a.name, b.name));
}

/** Reads the live objects of one hook, and decides. It writes nothing. */
export async function planHook(
  context: ObjectContext,
  release: HookRelease,
  hook: HelmHook,
): Promise<HookDecision[]> {
  const { cluster, signal } = context;
  const { objects } = await defaultNamespaces(context, hookObjects(hook), release.namespace);
  return Promise.all(
    objects.map(async ({ object }) => {
      const live = object.metadata.name
        ? await cluster.get(refOf(object), { signal }).catch(ignoreCodes("KUBE_UNKNOWN_KIND"))
        : undefined;
      return decideHook(release, hook, object, live);
    }),
  );
}

/** How {@link runHooks} stores its progress. */
export interface HookRecorder {
  /** Must store the entries and the hooks' `last_run` before it resolves: the hook's objects are written next. */
  beforeHook(entries: HookEntry[]): Promise<unknown>;
  onDeleted(ref: ObjectRef): void;
  onChange(change: ObjectChange): void;
}

/** An object that a hook has written. */
interface Written {
  hook: HelmHook;
  live: LiveObject;
  owned: boolean;
}

const LOG_LINES = 200;
const ERROR_LOG_LINES = 10;

/**
 * Runs the hooks of one event as Helm does: one at a time, each Job or Pod to completion. It records each run in the
 * hook's `last_run`, and throws `RELEASE_HOOK_FAILED` at the first failure.
 */
export async function runHooks(
  context: ObjectContext,
  release: HookRelease,
  hooks: readonly HelmHook[],
  event: HelmHookEvent,
  recorder: HookRecorder,
): Promise<void> {
  const { signal, clock } = context;
  const succeeded: Written[] = [];
  const timestamp = () => new Date(clock.now()).toISOString();

  function report(subject: string, state: (ReleaseEvent & { state: unknown })["state"], what: string): void {
    const message = `The ${event} hook ${subject} ${what}`;
    context.emit({ type: "release.helmHook", subject, event, state, message } as ReleaseEvent);
  }

  /** In reverse order, and only once all have run: a Job needs the ServiceAccount that an earlier hook created. */
  async function applyPolicy(
    policy: "hook-succeeded" | "hook-failed",
    all: readonly Written[],
  ): Promise<void> {
    for (const { hook, live, owned } of all.toReversed()) {
      if (hook.output_log_policies?.includes(policy)) {
        for (const log of await readLogs(context, live, LOG_LINES))
          report(nameOf(live), "log", `logged, in ${log}`);
      }
      if (!owned || !hasPolicy(hook, policy)) continue;
      await deleteAndWait(context, live);
      recorder.onDeleted(refOf(live));
    }
  }

  for (const hook of hooksFor(hooks, event)) {
    const decisions = (await planHook(context, release, hook))
      .filter(({ step }) => step !== "skip")
      .map(withName);
    const subject = decisions.map(({ object }) => nameOf(object)).join(", ");
    if (decisions.length === 0) continue;
    const started_at = timestamp();
    const end = (phase: HelmHook["last_run"]["phase"]) =>
      (hook.last_run = { started_at, completed_at: timestamp(), phase });
    hook.last_run = { started_at, phase: "Running" };
    await recorder.beforeHook(decisions.map((decision) => entryFor(release, decision)));
    report(subject, "running", "is running");

    const written: Written[] = [];
    try {
      for (const decision of decisions) {
        written.push({ hook, live: await write(context, release, decision), owned: decision.owned });
        const change = deletionBy(decision, event);
        if (change) recorder.onChange(change);
      }
      for (const { live } of written) await awaitHook(context, release, live);
    } catch (error) {
      // After an abort the hook may still be running, and nothing more may be written.
      end(signal.aborted ? "Unknown" : "Failed");
      if (signal.aborted) throw error;
      report(subject, "failed", "failed");
      const lines = [messageOf(error), ...(await logTails(context, written, messageOf(error)))];
      await applyPolicy("hook-failed", written)
        .then(() => applyPolicy("hook-succeeded", succeeded))
        .catch((failure: unknown) => lines.push(`Cleaning up after it failed too: ${messageOf(failure)}`));
      const { code, retryable = false } = isLongshoreError(error) ? error : {};
      const message = `The ${event} hook ${subject} (${hook.path}) failed: ${lines.join("\n")}`;
      throw new LongshoreError("RELEASE_HOOK_FAILED", message, {
        subject,
        retryable,
        details: { reason: code },
      });
    }
    end("Succeeded");
    succeeded.push(...written);
    report(subject, "succeeded", "succeeded");
  }
  await applyPolicy("hook-succeeded", succeeded);
}

const nameOf = ({ kind, metadata }: Manifest) => `${kind} ${metadata.name ?? ""}`;

/** Resolves `generateName` as the API server would, so that the name can be stored before the object exists. */
function withName(decision: HookDecision): HookDecision {
  const { metadata } = decision.object;
  if (metadata.name) return decision;
  const alphabet = "bcdfghjklmnpqrstvwxz2456789";
  const suffix = Array.from({ length: 5 }, () => alphabet[randomInt(alphabet.length)]).join("");
  const name = (metadata.generateName ?? "").slice(0, 58) + suffix;
  return { ...decision, object: { ...decision.object, metadata: { ...metadata, name } } };
}

function entryFor({ revision }: HookRelease, { hook, object, owned }: HookDecision): HookEntry {
  const temporary = runsToCompletion(object) || hasPolicy(hook, "hook-succeeded");
  return { ...refOf(object), revision, ...(!owned && { found: true }), ...(temporary && { temporary }) };
}

async function write(
  context: ObjectContext,
  { owner }: HookRelease,
  decision: HookDecision,
): Promise<LiveObject> {
  const { cluster, signal } = context;
  const { live, step, owned } = decision;
  if (live && step === "recreate") await deleteAndWait(context, live);

  let { object } = decision;
  if (owned) object = withMetadata(object, "annotations", { [HOOK_OF]: owner.id });
  // It is also a regular object of the release, whose ownership metadata this apply would otherwise remove.
  else if (live && owner.ownerOf(live)?.id === owner.id) object = owner.mark(object);
  const options = { signal, fieldManager: HELM_FIELD_MANAGER };
  if (!runsToCompletion(object)) return cluster.apply(object, { ...options, force: true });
  try {
    return await cluster.create(object, options);
  } catch (error) {
    // The object may have been created, and only the reply lost.
    const created = await cluster.get(refOf(object), { signal }).catch(() => undefined);
    if (created?.metadata.annotations?.[HOOK_OF] === owner.id) return created;
    throw error;
  }
}

/** A Pod that is a hook is done when it has succeeded, not when it is ready. */
const podMustSucceed: Rule<LiveObject> = {
  group: "",
  kind: "Pod",
  assess(pod) {
    const verdict = assess(pod);
    const succeeded = isRecord(pod.status) && pod.status.phase === "Succeeded";
    return verdict.status === "ready" && !succeeded
      ? { status: "pending", reason: "Running", message: "is running" }
      : verdict;
  },
};

/** Waits for a Job or a Pod to complete, and for a CRD to be established. Any other kind is done once it exists. */
async function awaitHook(context: ObjectContext, { settings }: HookRelease, live: LiveObject): Promise<void> {
  if (!runsToCompletion(live) && !isCrd(live)) return;
  const { cluster, signal, clock, emit: onEvent } = context;
  const { gracePeriod } = readinessOf(settings);
  const rules = [podMustSucceed, ...context.rules];
  await waitFor(cluster, live, { timeout: Infinity, gracePeriod, rules, signal, clock, onEvent });
}

async function deleteAndWait(context: ObjectContext, live: LiveObject): Promise<void> {
  const { cluster, signal, clock, emit: onEvent } = context;
  const { uid } = live.metadata;
  const ref = refOf(live);
  // A running Job's pods must be gone too, or two migrations would run at once.
  const propagation = isRecord(live.status) && live.status.active ? "Foreground" : "Background";
  // A conflict means that the name belongs to another object by now.
  await cluster
    .delete(ref, { signal, propagation, preconditions: { uid } })
    .catch(ignoreCodes("KUBE_CONFLICT"));
  // Most objects are gone at once, which saves a watch.
  if ((await cluster.get(ref, { signal }))?.metadata.uid === uid)
    await waitFor(cluster, { ...ref, uid }, { until: "absent", timeout: Infinity, signal, clock, onEvent });
}

/** Diagnosis gives up on a slow log, so this reads it again before `hook-failed` deletes the pod. */
async function logTails(
  context: ObjectContext,
  written: readonly Written[],
  diagnosis: string,
): Promise<string[]> {
  const doomed = written.filter(({ hook }) => hasPolicy(hook, "hook-failed"));
  const logs = await Promise.all(doomed.map(({ live }) => readLogs(context, live, ERROR_LOG_LINES)));
  return logs.flat().filter((log) => !diagnosis.includes(log.slice(log.lastIndexOf("\n") + 1).trim()));
}

/** An unresponsive kubelet must not use up the run's time. */
const LOG_TIMEOUT = "30s";

/** `pod/container:` and its last lines, for each container of a hook. Logs that cannot be read are left out. */
async function readLogs(context: ObjectContext, live: LiveObject, tailLines: number): Promise<string[]> {
  if (!runsToCompletion(live)) return [];
  const { cluster, clock } = context;
  const deadline = createDeadline(LOG_TIMEOUT, { signal: context.signal, clock });
  const { signal } = deadline;
  const { namespace, uid } = live.metadata;
  const selector = { apiVersion: "v1", kind: "Pod", namespace, labels: { "controller-uid": uid } };
  const pods = live.kind === "Pod" ? [live] : await cluster.list(selector, { signal }).catch(() => []);
  const logs = pods.flatMap(({ metadata: { name }, spec }) =>
    (spec as { containers: { name: string }[] }).containers.map(({ name: container }) =>
      cluster.logs({ name, namespace }, { container, tailLines, signal }).then(
        (text) => [`${name}/${container}:\n${text.trimEnd()}`],
        () => [],
      ),
    ),
  );
  return (await Promise.all(logs).finally(() => deadline.close())).flat();
}

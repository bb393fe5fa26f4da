import { isLongshoreError, LongshoreError, messageOf } from "@longshore/core";
import { redact } from "@longshore/core/internal";
import type { Cluster, LiveObject, Manifest, WaitEvent, WaitOptions } from "@longshore/kube";
import { type Clock, systemClock } from "@longshore/waiter";
import type { ReleaseEvent } from "../spec/events.js";
import { type HelmHook, type HelmHookEvent, hookObjects } from "./hook.js";
import {
  awaitHook,
  createHook,
  deleteHook,
  type HookContext,
  hookLogs,
  removeLeftover,
} from "./hook-object.js";
import { timestamp } from "./release.js";

type HelmHookProgress = Extract<ReleaseEvent, { type: "release.helmHook" }>;

/** How {@link runHelmHooks} waits and reports. */
export interface HelmHookOptions {
  /** The only limit on how long hooks may take. */
  signal?: AbortSignal;
  clock?: Clock;
  onEvent?: (event: HelmHookProgress | WaitEvent) => void;
  /** Texts to mask in logs and errors. */
  secrets?: readonly string[];
  wait?: Pick<WaitOptions, "gracePeriod" | "schedulingGracePeriod" | "rules">;
  /** Called before each hook starts, to store the runs so far. The caller stores the last with the outcome. */
  onRun?: () => Promise<unknown>;
}

const LOGGED_LINES = 200;
const LAST_WORDS = 10;

interface Run {
  hook: HelmHook;
  object: Manifest;
  live?: LiveObject;
}

/**
 * Runs a release's hooks for one event as Helm does: one at a time, by weight and then by name, each Job or Pod to
 * its end. It records each run in the hook's `last_run`, and throws `RELEASE_HOOK_FAILED` at the first failure.
 */
export async function runHelmHooks(
  cluster: Cluster,
  release: { name: string; namespace: string; hooks: readonly HelmHook[] },
  event: HelmHookEvent,
  options: HelmHookOptions = {},
): Promise<void> {
  const { signal, clock = systemClock, secrets = [], onEvent } = options;
  const hooks = release.hooks.filter(({ events }) => events.includes(event)).sort(byWeightAndName);
  if (hooks.length === 0) return;
  const runs = (await hookObjects(hooks)).map(
    ({ object }, index): Run => ({ hook: hooks[index] as HelmHook, object }),
  );

  const context: HookContext = {
    cluster,
    namespace: release.namespace,
    wait: { ...options.wait, timeout: Infinity, signal, clock, onEvent },
  };
  const report = (run: Run, state: HelmHookProgress["state"], what: string) =>
    onEvent?.({
      type: "release.helmHook",
      subject: nameOf(run),
      event,
      state,
      message: redact(`The ${event} hook ${nameOf(run)} ${what}`, secrets),
    });

  async function finish(run: Run, policy: "hook-succeeded" | "hook-failed"): Promise<void> {
    const { hook, live } = run;
    if (live && hook.output_log_policies?.includes(policy)) {
      for (const log of await hookLogs(live, context, LOGGED_LINES)) report(run, "log", `logged, in ${log}`);
    }
    if (live && hook.delete_policies?.includes(policy)) await deleteHook(live, context);
  }

  /** Diagnosis gives up on a slow log. Where the policy is about to delete the pod, this is the last chance. */
  async function lastWords({ hook, live }: Run, said: string): Promise<string> {
    if (!live || !hook.delete_policies?.includes("hook-failed")) return "";
    const logs = await hookLogs(live, context, LAST_WORDS);
    const isNews = (log: string) => !said.includes(log.slice(log.lastIndexOf("\n") + 1).trim());
    return logs
      .filter(isNews)
      .map((log) => `\n${log}`)
      .join("");
  }

  async function cleanUp(succeeded: readonly Run[]): Promise<void> {
    // Not before all have run, and the last first: a Job needs the ServiceAccount that an earlier hook made.
    for (const run of succeeded.toReversed()) await finish(run, "hook-succeeded");
  }

  for (const [index, run] of runs.entries()) {
    const { hook, object } = run;
    const started_at = timestamp(clock);
    hook.last_run = { started_at, phase: "Running" };
    await options.onRun?.();
    report(run, "running", "is running");
    try {
      await removeLeftover(object, hook.delete_policies?.includes("before-hook-creation") ?? true, context);
      run.live = await createHook(object, context);
      await awaitHook(run.live, context);
    } catch (error) {
      // Once the signal has fired, the hook may still be running, and nothing more may be written.
      hook.last_run = {
        started_at,
        completed_at: timestamp(clock),
        phase: signal?.aborted ? "Unknown" : "Failed",
      };
      if (signal?.aborted) throw error;
      report(run, "failed", "failed");
      const cause = messageOf(error) + (await lastWords(run, messageOf(error)));
      const leftovers = await finish(run, "hook-failed")
        .then(() => cleanUp(runs.slice(0, index)))
        .then(
          () => "",
          (failure: unknown) => `\nCleaning up after it failed too: ${messageOf(failure)}`,
        );
      const message = `The ${event} hook ${nameOf(run)} (${hook.path}) failed: ${cause}${leftovers}`;
      throw hookFailed(redact(message, secrets), nameOf(run), error);
    }
    hook.last_run = { started_at, completed_at: timestamp(clock), phase: "Succeeded" };
    report(run, "succeeded", "succeeded");
  }
  await cleanUp(runs);
}

function byWeightAndName(
  { weight: a = 0, name: first = "" }: HelmHook,
  { weight: b = 0, name: second = "" }: HelmHook,
): number {
  return a - b || Number(first > second) - Number(first < second);
}

function nameOf({ object, live }: Run): string {
  return `${object.kind} ${live?.metadata.name ?? object.metadata.name ?? object.metadata.generateName ?? ""}`;
}

/** It has no cause, whose message would be the unmasked one. */
function hookFailed(message: string, subject: string, error: unknown): LongshoreError {
  const { code, retryable } = isLongshoreError(error) ? error : { code: undefined, retryable: false };
  return new LongshoreError("RELEASE_HOOK_FAILED", message, {
    subject,
    retryable,
    details: { reason: code },
  });
}

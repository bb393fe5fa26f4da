import { createSchedule } from "@longshore/waiter";
import type { ReleaseSettings } from "../spec/spec.js";
import type { DeployerHooks, HookContext } from "./hooks.js";

/** When the first run after `last` is due. Missed runs collapse into one. */
export async function dueAt(
  schedule: ReleaseSettings["schedule"],
  last: string | undefined,
  now: number,
): Promise<number | undefined> {
  if (!schedule || schedule.suspend) return undefined;
  const { suspend, ...times } = schedule;
  return last === undefined ? now : (await createSchedule(times)).next(Date.parse(last));
}

async function timeLeft({ operation, spec, status, clock }: HookContext): Promise<number | undefined> {
  const now = clock.now();
  const due =
    operation === "reconcile" ? await dueAt(spec?.schedule, status?.lastReconcileAt, now) : undefined;
  return due === undefined ? undefined : Math.max(0, Math.ceil(due - now));
}

/** A release's `schedule`, implemented as ordinary extension hooks. */
export const continuousReconcile: DeployerHooks = {
  async shouldReconcile(context) {
    const left = await timeLeft(context);
    if (left === undefined) return undefined;
    return left > 0 ? { abort: true, requeueAfter: left } : { abort: false };
  },
  end: async (context) => ({ requeueAfter: await timeLeft(context) }),
};

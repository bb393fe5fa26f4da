import { createSchedule, type Schedule } from "@longshore/waiter";
import type { ReleaseSettings } from "../spec/spec.js";
import type { DeployerHooks, HookContext } from "./hooks.js";

/** When a schedule calls for the run after `last`. Slots that were missed collapse into the first of them. */
export async function dueAt(
  schedule: ReleaseSettings["schedule"],
  last: string | undefined,
  now: number,
): Promise<number | undefined> {
  if (!schedule || schedule.suspend) return undefined;
  return last === undefined ? now : (await timetableOf(schedule)).next(Date.parse(last));
}

/** The times of a release's schedule, whether or not it is suspended. */
export function timetableOf({
  suspend,
  ...times
}: NonNullable<ReleaseSettings["schedule"]>): Promise<Schedule> {
  return createSchedule(times);
}

async function timeLeft({ operation, spec, status, clock }: HookContext): Promise<number | undefined> {
  const now = clock.now();
  const due =
    operation === "reconcile" ? await dueAt(spec?.schedule, status?.lastReconcileAt, now) : undefined;
  return due === undefined ? undefined : Math.max(0, Math.ceil(due - now));
}

/** A release's `schedule`, as hooks like any others. */
export const continuousReconcile: DeployerHooks = {
  async shouldReconcile(context) {
    const left = await timeLeft(context);
    if (left === undefined) return undefined;
    return left > 0 ? { abort: true, requeueAfter: left } : { abort: false };
  },
  end: async (context) => ({ requeueAfter: await timeLeft(context) }),
};

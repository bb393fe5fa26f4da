import { abortable, type Change, formatDuration, LongshoreError } from "@longshore/core";
import { snapshot } from "@longshore/core/internal";
import type { ResourceChange } from "../results.js";
import type { Run } from "./run.js";

const words = {
  create: ["Creating", "Created"],
  update: ["Updating", "Updated"],
  replace: ["Replacing", "Replaced"],
  delete: ["Deleting", "Deleted"],
  forget: ["Forgetting", "Forgot"],
} as const;

/** Does one change inside every plugin's `around`, and reports it. A preview only reports it. */
export async function perform(
  run: Run,
  change: ResourceChange,
  input: unknown,
  work: () => Promise<void>,
  { listed = true } = {},
): Promise<void> {
  const { address: subject, action, reason } = change;
  const what = reason === "replaced" ? `the replaced ${subject}` : subject;
  if (run.preview) {
    if (!listed) return;
    run.changes.push(change);
    return run.emit?.({ type: "stack.planned", subject, message: `Would ${action} ${what}`, change });
  }

  const [doing, done] = words[action];
  const reported = async () => {
    const start = run.clock.now();
    run.emit?.({ type: "stack.started", subject, message: `${doing} ${what}`, change });
    await work();
    if (listed) run.changes.push(change);
    const elapsed = Math.round(run.clock.now() - start);
    const message = `${done} ${what} in ${formatDuration(elapsed)}`;
    run.emit?.({ type: "stack.finished", subject, message, change, elapsed });
  };
  const wrapped = run.approve !== undefined || run.plugins.all.some((plugin) => "around" in plugin);
  if (action === "forget" || !wrapped) return reported();

  const { plugin, kind, id, paths } = change;
  const seen = snapshot(input, subject, "input");
  return wrap(
    run,
    {
      stack: run.stack,
      address: subject,
      plugin,
      kind,
      id,
      action,
      input: seen,
      paths,
      ...(reason && { reason }),
    },
    reported,
  );
}

async function wrap(run: Run, change: Change, work: () => Promise<void>): Promise<void> {
  const refused = (why: string) =>
    new LongshoreError("STACK_REFUSED", `Did not ${change.action} ${change.address}: ${why}.`, {
      subject: change.address,
    });
  if (run.approve && !(await abortable(Promise.resolve(run.approve(change)), run.signal))) {
    throw refused("the change was not approved");
  }

  const chain = run.plugins.all.reduceRight((inner, plugin) => {
    if (!plugin.around) return inner;
    return async () => {
      let started: Promise<void> | undefined;
      let returned = false;
      const skipped = () => refused(`"around" of plugin "${plugin.name}" returned without calling next()`);
      const next = () => {
        // Nothing would await or record a change that began this late.
        if (returned && !started) return Promise.reject(skipped());
        // Its failure is thrown below, whatever the plugin does with this promise.
        (started ??= inner()).catch(() => undefined);
        return started;
      };
      try {
        await plugin.around?.(change, next);
      } finally {
        returned = true;
        // A plugin cannot end a change early, or hide its failure.
        await started?.catch(() => undefined);
      }
      if (!started) throw skipped();
      return started;
    };
  }, work);
  return chain();
}

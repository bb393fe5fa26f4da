import { abortable, type Change, formatDuration, LongshoreError } from "@longshore/core";
import { snapshot } from "@longshore/core/internal";
import { detailLines } from "../plan/format.js";
import type { ResourceChange } from "../results.js";
import type { Run } from "../run/run.js";

const words = {
  create: ["Creating", "Created"],
  update: ["Updating", "Updated"],
  replace: ["Replacing", "Replaced"],
  delete: ["Deleting", "Deleted"],
  forget: ["Forgetting", "Forgot"],
} as const;

/** Lists a change in a preview. */
export function announce(run: Run, change: ResourceChange): void {
  run.changes.push(change);
  const message = [`Would ${change.action} ${nameOf(change)}`, ...detailLines(change)].join("\n");
  run.emit?.({ type: "stack.planned", subject: change.address, message, change });
}

const nameOf = ({ address, reason }: ResourceChange) =>
  reason === "replaced" ? `the replaced ${address}` : address;

/** Makes one change, once `approve` and every plugin's `around` have let it through, and reports it. */
export async function perform(
  run: Run,
  change: ResourceChange,
  input: unknown,
  work: () => Promise<void>,
  { listed = true } = {},
): Promise<void> {
  const { address, plugin, kind, id, action, paths } = change;
  const [doing, done] = words[action];
  const reported = async () => {
    const start = run.clock.now();
    run.emit?.({ type: "stack.started", subject: address, message: `${doing} ${nameOf(change)}`, change });
    await work();
    if (listed) run.changes.push(change);
    const elapsed = Math.round(run.clock.now() - start);
    const message = `${done} ${nameOf(change)} in ${formatDuration(elapsed)}`;
    run.emit?.({ type: "stack.finished", subject: address, message, change, elapsed });
  };
  const wrapped = run.approve !== undefined || run.plugins.all.some((plugin) => "around" in plugin);
  if (action === "forget" || !wrapped) return reported();

  const reason = change.reason as Change["reason"];
  const name = { stack: run.stack, address, plugin, kind, id };
  return wrap(
    run,
    { ...name, action, input: snapshot(input, address, "input"), paths, ...(reason && { reason }) },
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

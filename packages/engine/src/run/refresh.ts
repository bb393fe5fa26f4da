import { changedPaths } from "@longshore/core";
import { snapshot, throwIfAborted } from "@longshore/core/internal";
import { parseAddress } from "../address.js";
import type { Drift } from "../results.js";
import { type Instance, priorOf } from "../state/records.js";
import { call } from "./call.js";
import { fail } from "./failures.js";
import { fieldsOf } from "./paths.js";
import type { Run, Target } from "./run.js";

/** Reads every resource that can be read, and records how it differs from what the last change left. */
export async function refresh(run: Run): Promise<Drift[]> {
  const found = await Promise.all(
    Array.from(run.ledger.records, async ([address, record]) => {
      const name = parseAddress(address);
      const resource = run.plugins.find(name);
      const { current } = record;
      // An unfinished creation or deletion is redone by the next `up`, whatever a read would say.
      if (!resource?.read || !current || (current.pending ?? "update") !== "update") return undefined;
      try {
        return await run.limit(() => inspect(run, { name, resource, record }, current), run.signal);
      } catch (error) {
        if (error !== run.signal.reason) fail(run, address, error);
        return undefined;
      }
    }),
  );
  throwIfAborted(run.signal);
  return found.filter((drift) => drift !== undefined);
}

async function inspect(run: Run, target: Target, instance: Instance): Promise<Drift | undefined> {
  const { name, resource } = target;
  const { address } = name;
  const expected = instance.drift ? instance.expected : instance.output;
  const prior = priorOf({ ...instance, output: expected });
  const live = snapshot(
    await call(run, target, instance.pending !== undefined, (context) => resource.read?.(prior, context)),
    address,
    "output",
  );

  // What an unfinished update did is no drift. But if the thing is gone, no repeat of that update can succeed.
  const paths = live === undefined || instance.pending ? [] : changedPaths(expected, live);
  const status = live === undefined ? "gone" : paths.length > 0 ? "changed" : undefined;
  const output = status === "changed" ? live : expected;
  if (status !== instance.drift || changedPaths(instance.output, output).length > 0) {
    Object.assign(instance, { output, drift: status, expected: status && expected });
    run.ledger.touch(address);
  }
  if (!status) return undefined;

  const drift: Drift = { ...name, status, paths, fields: fieldsOf(paths, expected, live) };
  const message = status === "gone" ? `${address} is gone` : `${address} has drifted: ${paths.join(", ")}`;
  run.emit?.({ type: "stack.drifted", subject: address, message, drift });
  return drift;
}

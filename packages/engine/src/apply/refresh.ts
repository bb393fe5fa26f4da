import { changedPaths, holdsPlaceholder } from "@longshore/core";
import { snapshot, throwIfAborted } from "@longshore/core/internal";
import { parseAddress } from "../address.js";
import { describeFields, fieldsAt, valueAt } from "../plan/fields.js";
import type { Drift } from "../results.js";
import { call } from "../run/call.js";
import { fail, type Run, type Subject } from "../run/run.js";
import { type Instance, priorOf } from "../state/records.js";

/** Reads every resource that can be read, and records how it differs from what the last change left. */
export async function refreshAll(run: Run): Promise<Drift[]> {
  const found = await Promise.all(startRefresh(run).values());
  throwIfAborted(run.signal);
  return found.filter((drift) => drift !== undefined);
}

/** Starts those reads, and gives each by its address. None rejects: failures go to the run. */
export function startRefresh(run: Run): Map<string, Promise<Drift | undefined>> {
  return new Map(
    Array.from(run.state.records, ([address, record]) => [address, refreshOne(run, address, record)]),
  );
}

async function refreshOne(run: Run, address: string, record: Subject["record"]): Promise<Drift | undefined> {
  const name = parseAddress(address);
  const resource = run.plugins.resource(name);
  const { current } = record;
  // An unfinished creation or deletion is redone by the next `up`, whatever a read would say.
  if (!resource?.read || !current || (current.pending ?? "update") !== "update") return undefined;
  // Without the key, a stored credential or digest is only a placeholder.
  if (!run.isTarget(address) || (run.preview && holdsPlaceholder(current))) return undefined;
  try {
    return await run.limit(() => readLive(run, { name, resource, record }, current), run.signal);
  } catch (error) {
    if (error !== run.signal.reason) fail(run, address, error);
    return undefined;
  }
}

async function readLive(run: Run, subject: Subject, instance: Instance): Promise<Drift | undefined> {
  const { name, resource } = subject;
  const { address } = name;
  const expected = instance.drift ? instance.expected : instance.output;
  const prior = priorOf({ ...instance, output: expected });
  const live = snapshot(
    await call(run, subject, { instance }, (context) => resource.read?.(prior, context)),
    address,
    "output",
  );

  // What an unfinished update did is no drift. But if the external resource is gone, no repeat of that update can
  // succeed.
  const paths = live === undefined || instance.pending ? [] : changedPaths(expected, live);
  const status = live === undefined ? "gone" : paths.length > 0 ? "changed" : undefined;
  const output = status === "changed" ? live : expected;
  if (status !== instance.drift || changedPaths(instance.output, output).length > 0) {
    Object.assign(instance, { output, drift: status, expected: status && expected });
    run.state.touch(address);
  }
  if (!status) return undefined;

  run.secrets.add(live);
  const fields = await describeFields(fieldsAt(paths, expected, live), run.secrets.redactor());
  const drift: Drift = { ...name, status, paths: fields.map(({ path }) => path), fields };
  // An output's `drift` names the parts that differ, which says more than its own path does.
  const names = paths.map((path) => {
    const part = /^drift\[\d+\]$/.test(path) && valueAt(live, path);
    return run.secrets.redactor().text(typeof part === "string" ? part : path);
  });
  const message = status === "gone" ? `${address} is gone` : `${address} has drifted: ${names.join(", ")}`;
  run.emit?.({ type: "stack.drifted", subject: address, message, drift });
  return drift;
}

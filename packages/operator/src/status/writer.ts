import type { Redactor } from "@longshore/core";
import { isRecord, sameValue } from "@longshore/core/internal";
import { type LiveObject, refOf } from "@longshore/kube";
import { isBuiltIn } from "../config/kind.js";
import type { Environment } from "../config/options.js";
import {
  conditionsOf,
  defaultStatus,
  type RunState,
  type StatusCallback,
  statusOf,
  withoutSecrets,
} from "./status.js";

type Status = Record<string, unknown>;

/** Writes the phases of one run, in the order of the calls, and only when that changes the status. */
export function createStatusWriter(
  { cluster, clock }: Environment,
  object: LiveObject,
  options: {
    callback: StatusCallback | undefined;
    fieldManager: string;
    redactor: Redactor;
    signal: AbortSignal;
  },
): (run: RunState) => Promise<void> {
  const { fieldManager, redactor, signal } = options;
  const callback = options.callback ?? ((status) => (isBuiltIn(object) ? undefined : status));
  const { apiVersion, kind, ...key } = refOf(object);
  let live = object;
  let previous: Promise<unknown> = Promise.resolve();

  async function write(run: RunState): Promise<void> {
    // The status is about the spec that this run saw, whatever has been written since.
    const wanted = callback(defaultStatus({ ...object, status: live.status }, run, redactor), {
      ...run,
      object,
    });
    if (!isRecord(wanted) || !(await cluster.discover(object, { signal }))?.hasStatus) return;
    const status = redact(wanted, redactor);
    stampTransitions(status, statusOf(live), clock.now());
    if (sameValue(status, ownedFields(live, fieldManager, status))) return;

    const cleared = withoutEmptied(status, statusOf(live));
    if (!sameValue(cleared, status)) await apply(cleared);
    await apply(status);
  }

  async function apply(status: Status): Promise<void> {
    const manifest = { apiVersion, kind, metadata: { ...key, uid: object.metadata.uid }, status };
    live = await cluster.apply(manifest, { subresource: "status", fieldManager, force: true, signal });
  }

  return (run) => {
    const written = previous.then(() => write(run));
    previous = written.catch(() => undefined);
    return written;
  };
}

/** A condition's message is masked and not dropped, and its keywords stay even if a secret is the word `True`. */
function redact(wanted: Status, redactor: Redactor): Status {
  const status = withoutSecrets(wanted, redactor) as Status;
  if (!Array.isArray(wanted.conditions)) return status;
  const conditions = conditionsOf(wanted).map(({ type, status, message, ...rest }) => ({
    ...(withoutSecrets(rest, redactor) as object),
    type,
    status,
    ...(typeof message === "string" && { message: redactor.text(message) }),
  }));
  return { ...status, conditions };
}

/** Server-side apply turns a map that loses all of its keys into null, so such a map is removed and then set. */
function withoutEmptied(wanted: Status, before: Status): Status {
  const entries = Object.entries(wanted).flatMap(([key, value]): [string, unknown][] => {
    const old = before[key];
    if (!isRecord(value) || !isRecord(old) || Object.keys(old).length === 0) return [[key, value]];
    const rest = withoutEmptied(value, old);
    return Object.keys(rest).length === 0 ? [] : [[key, rest]];
  });
  return Object.fromEntries(entries);
}

function stampTransitions(status: Status, before: Status, now: number): void {
  for (const condition of conditionsOf(status)) {
    const same = conditionsOf(before).find(
      ({ type, status }) => type === condition.type && status === condition.status,
    );
    condition.lastTransitionTime =
      same?.lastTransitionTime ?? new Date(now).toISOString().replace(/\.\d+/, "");
  }
}

/** The fields and conditions of the live status that we set before or set now. Others may have set the rest. */
function ownedFields(live: LiveObject, manager: string, wanted: Status): Status {
  const entry = live.metadata.managedFields?.find(
    (each) => each.manager === manager && each.subresource === "status",
  );
  const owned = (entry?.fieldsV1 as Record<string, Record<string, object>> | undefined)?.["f:status"] ?? {};
  const status = statusOf(live);
  const part = Object.fromEntries(
    Object.entries(status).filter(([field]) => field in wanted || `f:${field}` in owned),
  );
  if (!("conditions" in part)) return part;

  const ours = conditionsOf(wanted).map(({ type }) =>
    conditionsOf(status).find((other) => other.type === type),
  );
  const dropped = conditionsOf(status).filter(
    (condition) =>
      !ours.includes(condition) &&
      `k:${JSON.stringify({ type: condition.type })}` in (owned["f:conditions"] ?? {}),
  );
  return { ...part, conditions: [...ours, ...dropped] };
}

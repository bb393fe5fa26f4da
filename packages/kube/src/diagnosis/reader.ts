import { stripVTControlCharacters } from "node:util";
import { abortable, isLongshoreError } from "@longshore/core";
import { throwIfAborted } from "@longshore/core/internal";
import type { KubeObject } from "@longshore/readiness";
import { at, listAt, numberAt, stringAt } from "@longshore/readiness/internal";
import { createDeadline, systemClock } from "@longshore/waiter";
import type { DiagnoseOptions } from "./cause.js";
import type { Cluster, KindRef, LiveObject, ObjectSelector } from "../cluster.js";

/** An Event, whichever of the two APIs wrote it. */
export interface KubeEvent {
  reason: string;
  message: string;
  container: string | undefined;
  /** When it last happened, by the cluster's clock. */
  time: number;
  count: number;
}

/** What one diagnosis reads. Whatever cannot be read is empty, and is named in `unreadable`. */
export interface Reader {
  readonly unreadable: Set<string>;
  /** When the diagnosis began, by our clock. */
  readonly now: number;
  /** The objects of a kind that name `owner` as theirs. */
  owned(kind: "Pod" | "ReplicaSet", owner: KubeObject): Promise<readonly LiveObject[]>;
  /** Every PersistentVolumeClaim of the namespace. */
  claims(): Promise<readonly LiveObject[]>;
  /** The Events about an object that match a field selector, the newest first. */
  events(about: KubeObject, fields?: string): Promise<KubeEvent[]>;
  logs(run: ContainerRun): Promise<string[]>;
}

export function createReader(
  cluster: Pick<Cluster, "list" | "logs">,
  subject: KubeObject,
  options: DiagnoseOptions,
): Reader {
  const { signal, clock = systemClock } = options;
  // Events about an object with no namespace go to this one.
  const namespace = subject.metadata?.namespace ?? "default";
  const unreadable = new Set<string>();
  const lists = new Map<string, Promise<readonly LiveObject[]>>();

  async function readOrEmpty<T>(name: string, read: () => Promise<T>): Promise<T | never[]> {
    try {
      return await read();
    } catch {
      throwIfAborted(signal);
      unreadable.add(name);
      return [];
    }
  }

  /** `labels` only narrows a request of our own. A shared list is of the whole namespace. */
  function list(kind: KindRef & Pick<ObjectSelector, "fields">, labels?: Record<string, string>) {
    const selector = { ...kind, namespace };
    const key = JSON.stringify([selector, labels]);
    const read = () => options.list?.(selector) ?? cluster.list({ ...selector, labels }, { signal });
    const objects = lists.get(key) ?? readOrEmpty(`${kind.kind.toLowerCase()}s`, read);
    lists.set(key, objects);
    return objects;
  }

  return {
    unreadable,
    now: clock.now(),
    async owned(kind, owner) {
      const selector = at(
        owner,
        owner.kind === "ReplicationController" ? "spec.selector" : "spec.selector.matchLabels",
      );
      const apiVersion = kind === "Pod" ? "v1" : "apps/v1";
      return belongingTo(
        owner,
        await list({ apiVersion, kind }, selector as Record<string, string> | undefined),
      );
    },
    claims: () => list({ apiVersion: "v1", kind: "PersistentVolumeClaim" }),
    async events(about, fields = "type=Warning") {
      const events = belongingTo(about, await list({ apiVersion: "v1", kind: "Event", fields }));
      return events
        .map(parseEvent)
        .reverse()
        .sort((a, b) => b.time - a.time);
    },
    logs: (run) => readOrEmpty("pods/log", () => logTail(cluster, run, options)),
  };
}

const indexes = new WeakMap<readonly LiveObject[], Map<unknown, LiveObject[]>>();

/** The objects that `owner` owns, or the Events about it. A shared list is indexed once for all its readers. */
function belongingTo(owner: KubeObject, objects: readonly LiveObject[]): readonly LiveObject[] {
  let index = indexes.get(objects);
  if (!index) {
    indexes.set(objects, (index = new Map<unknown, LiveObject[]>()));
    for (const object of objects) {
      const references = object.involvedObject
        ? [object.involvedObject]
        : listAt(object, "metadata.ownerReferences");
      for (const uid of references.map((reference) => at(reference, "uid") ?? null)) {
        if (!index.get(uid)?.push(object)) index.set(uid, [object]);
      }
    }
  }
  return index.get(owner.metadata?.uid) ?? [];
}

function parseEvent(event: LiveObject): KubeEvent {
  const time = ["series.lastObservedTime", "lastTimestamp", "eventTime"].map((path) => stringAt(event, path));
  return {
    reason: stringAt(event, "reason") ?? "",
    message: oneLine(stringAt(event, "message")).replace("(combined from similar events): ", ""),
    container: /\{(.+)\}/.exec(stringAt(event, "involvedObject.fieldPath") ?? "")?.[1],
    time: Date.parse(time.find(Boolean) ?? "") || 0,
    count: numberAt(event, "series.count") ?? numberAt(event, "count") ?? 1,
  };
}

/** A run of a container that has ended. */
export interface ContainerRun {
  pod: { name: string; namespace?: string };
  container: string;
  /** Differs for each run. */
  id: string;
  /** The container is running again, so these logs are the previous ones. */
  restarted: boolean;
}

// The API server fetches logs from the node, which may not answer. One that is only overloaded, as it often is when
// containers crash, needs several seconds.
const LOG_TIMEOUT = "15s";
const MAX_CACHED_LOGS = 1000;

const logCache = new WeakMap<object, Map<string, Promise<string[]>>>();

/** The last lines that a run wrote. They cannot change, so a diagnosis that is repeated does not ask again. */
async function logTail(
  cluster: Pick<Cluster, "logs">,
  run: ContainerRun,
  { logLines = 10, signal, clock }: DiagnoseOptions,
): Promise<string[]> {
  if (logLines === 0) return [];
  const runs = logCache.get(cluster) ?? new Map<string, Promise<string[]>>();
  logCache.set(cluster, runs);
  const key = `${run.id} ${logLines}`;
  const known = runs.get(key);
  if (known) return known;

  const deadline = createDeadline(LOG_TIMEOUT, { signal, clock });
  const read = async (previous: boolean) => {
    const options = { container: run.container, previous, tailLines: logLines, signal: deadline.signal };
    return linesOf(await abortable(cluster.logs(run.pod, options), deadline.signal));
  };
  // The container may have restarted or ended since we saw it, which changes what "previous" means.
  const other = () => read(!run.restarted);
  const lines = read(run.restarted).then(
    (first) => (first.length > 0 ? first : other().catch(() => [])),
    (error: unknown) => {
      if (deadline.signal.aborted || isLongshoreError(error, "KUBE_FORBIDDEN")) throw error;
      return other();
    },
  );
  const remember = () => {
    runs.set(key, lines);
    const [oldest = key] = runs.keys();
    if (runs.size > MAX_CACHED_LOGS) runs.delete(oldest);
  };
  try {
    await lines;
    remember();
    return await lines;
  } catch (error) {
    if (isLongshoreError(error, "KUBE_FORBIDDEN")) remember();
    throw error;
  } finally {
    deadline.close();
  }
}

function linesOf(text: string): string[] {
  // The kubelet sends this, as if it were the log, once the container has been removed.
  if (text.startsWith("unable to retrieve container logs for ")) return [];
  return text
    .split("\n")
    .map((line) => oneLine(line))
    .filter((line) => line !== "");
}

const MAX_LINE_LENGTH = 500;

/** Another program's message as one line that is safe to print. */
export function oneLine(text = ""): string {
  const line = stripVTControlCharacters(text.slice(0, 4 * MAX_LINE_LENGTH))
    .replace(/\p{Cc}+/gu, " ")
    .trimEnd();
  return line.length > MAX_LINE_LENGTH ? `${line.slice(0, MAX_LINE_LENGTH - 1)}…` : line;
}

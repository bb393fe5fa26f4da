// An option that was misspelt and ignored would do harm here: a `context` connects to another cluster, a
// `dryRun` deletes, and `labels` select everything.
import { type Duration, is, isSecret, parseDuration } from "@longshore/core";
import { backoffShape } from "@longshore/waiter/internal";
import type { ApiResource, Cluster, ObjectSelector } from "./cluster.js";
import { isKubeConfig } from "./config/pin.js";
import type { ConnectOptions } from "./connect-options.js";

/** A text, which may be empty. */
export const anyText = is.rule((value) => typeof value === "string", "a string");

/** A count that may be 0. */
export const fromZero = is.rule(
  (value) => Number.isSafeInteger(value) && Number(value) >= 0,
  "a non-negative integer",
);

const atLeast = (least: number, expected: string) =>
  is.refined<Duration>(is.duration, (value) => parseDuration(value) < least && `expected ${expected}`);
const period = atLeast(1, "more than 0");

// A kubeconfig's text that was taken for a path would be quoted in the error, credentials and all.
const isPath = (value: unknown) => typeof value === "string" && !/^$|\n|^\s*\{/.test(value);

const settings = is.object({
  kubeconfig: is.rule(
    (value) => isPath(value) || isKubeConfig(value) || isSecret(value),
    "a path, a KubeConfig, or a kubeconfig's text wrapped in secret()",
  ),
  context: is.nonEmptyString,
  namespace: is.nonEmptyString,
  env: is.anyObject,
  serviceAccountDirectory: is.nonEmptyString,
  concurrency: is.positiveInteger,
  timeout: period,
  // The server counts a watch's length in whole seconds, and must end it before the silence runs out.
  watchTimeout: atLeast(2000, "2 s or more"),
  pollInterval: period,
  retry: is.object({
    attempts: (value, path) => (value === Infinity ? [] : is.positiveInteger(value, path)),
    timeout: is.duration,
    backoff: backoffShape,
  } satisfies is.Validators<NonNullable<ConnectOptions["retry"]>>),
  onEvent: is.func,
  clock: is.clock,
} satisfies is.Validators<ConnectOptions>);

/** The options of `connectCluster`. */
export const connectShape: is.Validator = (value, path) =>
  typeof value === "string" || isSecret(value)
    ? [{ path, message: "expected a KubeConfig, or options such as { kubeconfig: path }" }]
    : settings(value, path);

/** A selector's keys. Their values are checked as they are spelt for the server. */
export const selectorShape = is.object({
  apiVersion: is.anything,
  kind: is.anything,
  namespace: anyText,
  labels: is.anything,
  fields: is.anything,
  // What discovery returns is a selector too.
  group: is.anything,
  plural: is.anything,
  namespaced: is.anything,
  hasStatus: is.anything,
} satisfies is.Validators<ObjectSelector & ApiResource>);

type OptionsOf<Method extends keyof Cluster, Position extends number = 1> = Cluster[Method] extends (
  ...parameters: infer Given extends unknown[]
) => unknown
  ? is.Validators<NonNullable<Given[Position]>>
  : never;

const request = { signal: is.signal, onEvent: is.func } satisfies OptionsOf<"get">;
const list = {
  ...request,
  metadataOnly: is.boolean,
  pageSize: is.positiveInteger,
} satisfies OptionsOf<"list">;
const write = {
  ...request,
  fieldManager: is.nonEmptyString,
  dryRun: is.boolean,
} satisfies OptionsOf<"create">;
const subresource = is.oneOf("status");

/** The options of the calls on a cluster. */
export const callShapes = {
  request: is.object(request),
  resources: is.object({ ...request, refresh: is.boolean } satisfies OptionsOf<"resources", 0>),
  list: is.object(list),
  watch: is.object({ ...list, resourceVersion: is.nonEmptyString } satisfies OptionsOf<"watch">),
  logs: is.object({
    ...request,
    container: is.nonEmptyString,
    previous: is.boolean,
    tailLines: fromZero,
    limitBytes: is.positiveInteger,
    since: is.duration,
  } satisfies OptionsOf<"logs">),
  create: is.object(write),
  replace: is.object({ ...write, subresource } satisfies OptionsOf<"replace">),
  apply: is.object({ ...write, subresource, force: is.boolean } satisfies OptionsOf<"apply">),
  patch: is.object({
    ...write,
    type: is.oneOf("merge", "json", "strategic"),
    subresource: is.oneOf("status", "scale"),
  } satisfies OptionsOf<"patch", 2>),
  delete: is.object({
    ...write,
    preconditions: is.object({ uid: is.nonEmptyString, resourceVersion: is.nonEmptyString }),
    propagation: is.oneOf("Background", "Foreground", "Orphan"),
    gracePeriod: is.duration,
  } satisfies OptionsOf<"delete">),
};

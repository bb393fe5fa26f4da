import { type Duration, is, isSecret, parseDuration, secret } from "@longshore/core";
import { backoffValidator } from "@longshore/waiter/internal";
import type { ApiResource, Cluster, ConnectOptions, ObjectSelector, RequestOptions } from "./cluster.js";
import { loadRestConfig } from "./config/rest-config.js";
import { type Api, openApi } from "./http/api.js";
import { parseJson } from "./http/errors.js";
import type { ApiRequest } from "./http/request.js";
import { watchObjects } from "./informer/reflector.js";
import { createDiscovery } from "./objects/discovery.js";
import { getObject, listObjects, readLogs } from "./objects/read.js";
import { applyObject, createObject, deleteObject, patchObject, replaceObject } from "./objects/write.js";

export { diagnose } from "./diagnosis/diagnose.js";
export { runWait } from "./wait/wait.js";

/** Validates the options, loads the kubeconfig and assembles the {@link Cluster}. */
export async function createClient(settings: ConnectOptions): Promise<Cluster> {
  is.assert("connectCluster", settings, connectValidator);
  const found = await loadRestConfig(settings);
  const namespace = settings.namespace ?? found.namespace;
  const api = openApi({ ...found, namespace }, settings);
  const discovery = createDiscovery(api);
  const client = { api, discovery, namespace };

  const snapshot: Cluster["snapshot"] = async (selector, options) =>
    (await listObjects(client, checkedSelector(selector), checked("list", options))) as never;
  const applyWithOutcome: Cluster["applyWithOutcome"] = async (object, options) =>
    applyObject(client, object, checked("apply", options));

  // The `never`s stand for the caller's own type of object, which nothing here can check.
  return {
    server: api.server,
    namespace,
    version: async (options) => (await readVersion(api, checked("request", options))) as never,
    discover: async (kind, options) => discovery.find(kind, checked("request", options)),
    resources: async (options) => discovery.all(checked("resources", options)),
    get: async (ref, options) => (await getObject(client, ref, checked("request", options))) as never,
    list: async (selector, options) => (await snapshot(selector, options)).items as never,
    snapshot,
    watch: (selector, options) =>
      watchObjects(client, checkedSelector(selector), checked("watch", options), settings) as never,
    logs: async (pod, options) => readLogs(client, pod, checked("logs", options)),
    create: async (object, options) => createObject(client, object, checked("create", options)),
    replace: async (object, options) => replaceObject(client, object, checked("replace", options)),
    apply: async (object, options) => (await applyWithOutcome(object, options)).object,
    applyWithOutcome,
    patch: async (ref, patch, options) => patchObject(client, ref, patch, checked("patch", options)),
    delete: async (ref, options) => deleteObject(client, ref, checked("delete", options)),
    kubeconfig: async (options) => secret(await api.kubeconfig(checked("request", options).signal)),
    close: () => Promise.resolve(api.close()),
  };
}

function checked<Options>(
  call: keyof typeof optionValidators,
  options: Options | undefined,
): Partial<Options> {
  if (options !== undefined) is.assert(`the ${call} options`, options, optionValidators[call]);
  return options ?? {};
}

function checkedSelector(selector: ObjectSelector): ObjectSelector {
  is.assert("a selector", selector, selectorValidator);
  return selector;
}

async function readVersion(api: Api, options: RequestOptions): Promise<object> {
  const subject = "the cluster's version";
  const call: ApiRequest = { method: "GET", path: "/version", action: "read", subject, ...options };
  return parseJson(call, (await api.send(call)).text);
}

// Unknown options are refused. If ignored, a misspelt `context` would connect to another cluster, a misspelt
// `dryRun` would delete, and misspelt `labels` would select everything.
const atLeast = (least: number, expected: string) =>
  is.refined<Duration>(is.duration, (value) => parseDuration(value) < least && `expected ${expected}`);
const period = atLeast(1, "more than 0");

// A kubeconfig's content that was mistaken for a path would be quoted in the error, credentials and all.
const isPath = (value: unknown) => typeof value === "string" && !/^$|\n|^\s*\{/.test(value);

const connectOptions = is.object({
  kubeconfig: is.rule(
    (value) => isPath(value) || is.hasMethods(value, "exportConfig") || isSecret(value),
    "a path, a KubeConfig, or a kubeconfig's text wrapped in secret()",
  ),
  context: is.nonEmptyString,
  namespace: is.nonEmptyString,
  env: is.anyObject,
  serviceAccountDirectory: is.nonEmptyString,
  concurrency: is.positiveInteger,
  timeout: period,
  // The server counts a watch's length in whole seconds, and must end it before our idle timeout.
  watchTimeout: atLeast(2000, "2 s or more"),
  pollInterval: period,
  retry: is.object({
    attempts: (value, path) => (value === Infinity ? [] : is.positiveInteger(value, path)),
    timeout: is.duration,
    backoff: backoffValidator,
  } satisfies is.Validators<NonNullable<ConnectOptions["retry"]>>),
  onEvent: is.func,
  clock: is.clock,
} satisfies is.Validators<ConnectOptions>);

/** The options of `connectCluster`. */
const connectValidator: is.Validator = (value, path) =>
  typeof value === "string" || isSecret(value)
    ? [{ path, message: "expected a KubeConfig, or options such as { kubeconfig: path }" }]
    : connectOptions(value, path);

/** A selector's keys. Their values are checked when the query is built. */
const selectorValidator = is.object({
  apiVersion: is.anything,
  kind: is.anything,
  namespace: is.string,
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

const request = { signal: is.signal, onEvent: is.func, exactIntegers: is.boolean } satisfies OptionsOf<"get">;
const list = {
  ...request,
  metadataOnly: is.boolean,
  pageSize: is.positiveInteger,
} satisfies OptionsOf<"list">;
const write = {
  ...request,
  fieldManager: is.nonEmptyString,
  dryRun: is.boolean,
  fieldValidation: is.oneOf("Strict", "Warn"),
} satisfies OptionsOf<"create">;
const subresource = is.oneOf("status");

/** The options of the calls on a cluster. */
const optionValidators = {
  request: is.object(request),
  resources: is.object({ ...request, refresh: is.boolean } satisfies OptionsOf<"resources", 0>),
  list: is.object(list),
  watch: is.object({ ...list, resourceVersion: is.nonEmptyString } satisfies OptionsOf<"watch">),
  logs: is.object({
    ...request,
    container: is.nonEmptyString,
    previous: is.boolean,
    tailLines: is.nonNegativeInteger,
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

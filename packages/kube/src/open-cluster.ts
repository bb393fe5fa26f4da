import { is, secret } from "@longshore/core";
import type { Cluster, ObjectSelector, RequestOptions } from "./cluster.js";
import { loadProfile } from "./config/profile.js";
import type { ConnectOptions } from "./connect-options.js";
import { createDiscovery } from "./discovery.js";
import { type Api, openApi } from "./http/api.js";
import type { Call } from "./http/call.js";
import { parseJson } from "./http/failures.js";
import { getObject, listObjects, readLogs } from "./objects/read.js";
import { watchObjects } from "./objects/watch.js";
import { applyObject, createObject, deleteObject, patchObject, replaceObject } from "./objects/write.js";
import { callShapes, connectShape, selectorShape } from "./option-shapes.js";

/** The body of `connectCluster`, apart from it so that importing the package loads no TLS. */
export async function openCluster(settings: ConnectOptions): Promise<Cluster> {
  is.assert("connectCluster", settings, connectShape);
  const found = await loadProfile(settings);
  const namespace = settings.namespace ?? found.namespace;
  const api = await openApi({ ...found, namespace }, settings);
  const discovery = createDiscovery(api);
  const session = { api, discovery, namespace };

  const snapshot: Cluster["snapshot"] = async (selector, options) =>
    (await listObjects(session, selecting(selector), checked("list", options))) as never;
  const applyWithOutcome: Cluster["applyWithOutcome"] = async (object, options) =>
    applyObject(session, object, checked("apply", options));

  // The `never`s stand for the caller's own type of object, which nothing here can check.
  return {
    server: api.server,
    namespace,
    version: async (options) => (await readVersion(api, checked("request", options))) as never,
    discover: async (kind, options) => discovery.find(kind, checked("request", options)),
    resources: async (options) => discovery.all(checked("resources", options)),
    get: async (ref, options) => (await getObject(session, ref, checked("request", options))) as never,
    list: async (selector, options) => (await snapshot(selector, options)).items as never,
    snapshot,
    watch: (selector, options) =>
      watchObjects(session, selecting(selector), checked("watch", options), settings) as never,
    logs: async (pod, options) => readLogs(session, pod, checked("logs", options)),
    create: async (object, options) => createObject(session, object, checked("create", options)),
    replace: async (object, options) => replaceObject(session, object, checked("replace", options)),
    apply: async (object, options) => (await applyWithOutcome(object, options)).object,
    applyWithOutcome,
    patch: async (ref, patch, options) => patchObject(session, ref, patch, checked("patch", options)),
    delete: async (ref, options) => deleteObject(session, ref, checked("delete", options)),
    kubeconfig: async (options) => secret(await api.kubeconfig(checked("request", options).signal)),
    close: () => Promise.resolve(api.close()),
  };
}

function checked<Options>(call: keyof typeof callShapes, options: Options | undefined): Partial<Options> {
  if (options !== undefined) is.assert(`the ${call} options`, options, callShapes[call]);
  return options ?? {};
}

function selecting(selector: ObjectSelector): ObjectSelector {
  is.assert("a selector", selector, selectorShape);
  return selector;
}

async function readVersion(api: Api, options: RequestOptions): Promise<object> {
  const subject = "the cluster's version";
  const call: Call = { method: "GET", path: "/version", action: "read", subject, ...options };
  return parseJson(call, (await api.send(call)).text);
}

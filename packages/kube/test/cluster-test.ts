import { randomBytes } from "node:crypto";
import type { LongshoreError } from "@longshore/core";
import { type PolicyRule, sharedCluster } from "@longshore/testing";
import { waitUntil } from "@longshore/waiter";
import { afterAll, test as base, beforeAll } from "vitest";
import { type Cluster, type ConnectOptions, connectCluster, type KindRef, waitFor } from "../src/index.js";
import { type Front, startFront } from "./front.js";

export const shared = sharedCluster();

export const CONFIG_MAP = { apiVersion: "v1", kind: "ConfigMap" };
export const DEPLOYMENT = { apiVersion: "apps/v1", kind: "Deployment" };

/** Pauses that no test has to wait for. */
export const QUICK = { backoff: { initial: 5, max: 50 } };

interface Fixtures {
  /** A namespace of the test's own. */
  namespace: string;
  /** Connects for the length of the test. By default as the administrator, and with no environment. */
  connect: (options?: ConnectOptions) => Promise<Cluster>;
  /** The administrator, in the namespace. */
  cluster: Cluster;
  front: Front;
  /** The same through the front. Its watches outlast a test. */
  fronted: Cluster;
  /** Connects as a user who has only these rights, in the namespace. */
  restricted: (rules: PolicyRule[], options?: ConnectOptions) => Promise<Cluster>;
}

/* eslint-disable no-empty-pattern -- Vitest reads what a fixture needs from its pattern */
export const test = base.extend<Fixtures>({
  namespace: async ({}, use) => use(await shared.createNamespace("kube")),
  async connect({}, use) {
    const opened: Cluster[] = [];
    await use(async (options) => {
      const cluster = await connectCluster({ kubeconfig: shared.kubeconfig, env: {}, ...options });
      opened.push(cluster);
      return cluster;
    });
    await Promise.all(opened.map((cluster) => cluster.close()));
  },
  cluster: async ({ connect, namespace }, use) => use(await connect({ namespace })),
  async front({}, use) {
    const front = await startFront(shared);
    await use(front);
    front.close();
  },
  fronted: async ({ connect, front, namespace }, use) =>
    use(await connect({ kubeconfig: front.kubeconfig, namespace, retry: QUICK, watchTimeout: "10m" })),
  restricted: ({ connect, namespace }, use) =>
    use(async (rules, options) => {
      const kubeconfig = await shared.kubeconfigFor({ serviceAccount: unique("user"), namespace, rules });
      return connect({ kubeconfig, ...options });
    }),
});

export const unique = (prefix: string) => `${prefix}-${randomBytes(4).toString("hex")}`;

/** Waits until `check` gives something. */
export const eventually = async <T>(check: () => T | Promise<T>) =>
  (await waitUntil(check, { interval: 10, timeout: "45s", subject: String(check) })).value;

/** The error of a call that must fail. */
export const failureOf = <Details>(call: Promise<unknown>) =>
  call.then(
    () => Promise.reject(new Error("The call succeeded.")),
    (error: unknown) => error as LongshoreError<Details>,
  );

/** A listener that keeps what it hears. */
export function recorder<Event extends { type: string }>() {
  const events: Event[] = [];
  const of = <Type extends Event["type"]>(type: Type) =>
    events.filter((event): event is Event & { type: Type } => event.type === type);
  return {
    events,
    of,
    onEvent: (event: Event) => void events.push(event),
    heard: (type: Event["type"], count = 1) => eventually(() => of(type).length >= count),
  };
}

export const configMap = (name: string, data: object = {}, metadata: object = {}) => ({
  ...CONFIG_MAP,
  metadata: { name, ...metadata },
  data,
});

/** A kind in a group of its own. */
export const newKind = (kind = "Widget"): KindRef => ({ apiVersion: `${unique("g")}.example.com/v1`, kind });

/** The definition of a kind that takes any fields. */
export function definitionOf({ apiVersion, kind }: KindRef, { hasStatus = true } = {}) {
  const [group] = apiVersion.split("/");
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const subresources = hasStatus ? { status: {} } : {};
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind, plural },
      versions: [{ name: "v1", served: true, storage: true, schema, subresources }],
    },
  };
}

/** Defines a kind, and resolves once it is served. Returns the function that removes it. */
export async function install(cluster: Cluster, kind: KindRef, options?: { hasStatus: boolean }) {
  const definition = await cluster.apply(definitionOf(kind, options));
  await waitFor(cluster, definition);
  await eventually(() => cluster.discover(kind));
  // The server answers such a list, and any watch, with 429 until it has filled its cache of the kind.
  await cluster.list({ ...kind, fields: { "metadata.name": "any" } });
  return async () => void (await cluster.delete({ ...definition, name: definition.metadata.name }));
}

/** A kind for the tests of one file. No controller knows it, so its status is whatever a test writes. */
export function useWidgets() {
  const kind = newKind();
  let admin: Cluster;
  let uninstall: () => Promise<void>;
  beforeAll(async () => {
    admin = await connectCluster({ kubeconfig: shared.kubeconfig, env: {} });
    uninstall = await install(admin, kind);
  });
  afterAll(async () => {
    await uninstall();
    await admin.close();
  });

  const ref = (name: string) => ({ ...kind, name });
  const setStatus = (cluster: Cluster, name: string, status: object) =>
    cluster.patch(ref(name), { status }, { subresource: "status" });
  return {
    kind,
    ref,
    setStatus,
    apply: (cluster: Cluster, name: string, metadata: object = {}, spec: object = {}) =>
      cluster.apply({ ...kind, metadata: { name, ...metadata }, spec }),
    setReady: (cluster: Cluster, name: string, status = "True") =>
      setStatus(cluster, name, { conditions: [{ type: "Ready", status, reason: "Tested" }] }),
  };
}

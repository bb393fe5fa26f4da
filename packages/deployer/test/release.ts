import { randomBytes } from "node:crypto";
import { isLongshoreError, type LongshoreError } from "@longshore/core";
import { type Cluster, connectCluster, type LiveObject, type Manifest } from "@longshore/kube";
import { type Identity, type SharedCluster, sharedCluster } from "@longshore/testing";
import { waitUntil } from "@longshore/waiter";
import { afterAll, test as base } from "vitest";
import {
  createDeployer,
  type Deployer,
  type DeployerEvent,
  type DeployerOptions,
  type ObjectChange,
} from "../src/index.js";
import { type SkippingClock, skippingClock } from "./skipping-clock.js";

/** A release called `app` in a namespace of its own, and the means to look at it. */
export interface Site {
  server: SharedCluster;
  /** The test's own connection, whose writes are not noted. */
  cluster: Cluster;
  ref: { name: string; namespace: string };
  namespace: string;
  deployer: Deployer;
  /** Another deployer, which shares only the cluster with the first. */
  deployerWith: (options?: Partial<DeployerOptions>) => Deployer;
  /** For {@link deployerWith}. With it, the lease outlasts every jump. */
  clock: SkippingClock;
  connectAs: (identity: Identity) => Promise<Cluster>;
  events: DeployerEvent[];
  /** What the deployers have written, as `apply ConfigMap a`, in the order of the answers. Dry runs do not count. */
  writes: string[];
  /** The same without Leases and records. */
  objectWrites: () => string[];
  get: (kind: keyof typeof VERSIONS, name: string) => Promise<LiveObject | undefined>;
  /** The sorted names of a kind's objects, but for those that every namespace has. */
  names: (kind: keyof typeof VERSIONS) => Promise<string[]>;
  /** Edits an object as a person would. */
  edit: (kind: keyof typeof VERSIONS, name: string, patch: object) => Promise<LiveObject>;
  /** Resolves once a run has reported an event that matches, as its type, a space and its message. */
  reported: (pattern: RegExp) => Promise<unknown>;
  /** Resolves once a run has reached the checkpoint. */
  reached: (checkpoint: string) => Promise<unknown>;
}

const VERSIONS = {
  ConfigMap: "v1",
  Secret: "v1",
  Service: "v1",
  Pod: "v1",
  PersistentVolumeClaim: "v1",
  Namespace: "v1",
  Deployment: "apps/v1",
  Job: "batch/v1",
  Lease: "coordination.k8s.io/v1",
  CustomResourceDefinition: "apiextensions.k8s.io/v1",
};

export const unique = (prefix: string) => `${prefix}-${randomBytes(4).toString("hex")}`;

/** The first serves all tests of a file, which then share its handshake and its discovery. */
const connections: Promise<Cluster>[] = [];
afterAll(() => Promise.all(connections.map(async (connection) => (await connection).close())));

/** For a test that needs more than the one that it is given. */
export async function openSite(): Promise<Site> {
  const server = sharedCluster();
  const cluster = await (connections[0] ??= connectCluster({ kubeconfig: server.kubeconfig }));
  const namespace = unique("deployer");
  await cluster.create({ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } });
  // Until a controller has made it, pods are refused, and a wait would report that as the cause.
  await eventually(() =>
    cluster.get({ apiVersion: "v1", kind: "ServiceAccount", namespace, name: "default" }),
  );
  const events: DeployerEvent[] = [];
  const writes: string[] = [];
  const noted = noting(cluster, writes);
  const deployerWith = (options: Partial<DeployerOptions> = {}) =>
    createDeployer({
      cluster: noted,
      leaseDuration: options.clock && "500h",
      onEvent: (event) => events.push(event),
      ...options,
    });
  const at = (kind: keyof typeof VERSIONS) => ({ apiVersion: VERSIONS[kind], kind, namespace });

  return {
    ...{ server, cluster, namespace, events, writes, deployerWith },
    ref: { name: "app", namespace },
    deployer: deployerWith(),
    clock: skippingClock(),
    async connectAs(identity) {
      const other = await connectCluster({ kubeconfig: await server.kubeconfigFor(identity) });
      connections.push(Promise.resolve(other));
      return other;
    },
    objectWrites: () => writes.filter((write) => !/ (longshore\.|sh\.helm\.)/.test(write)),
    get: (kind, name) => cluster.get({ ...at(kind), name }),
    names: async (kind) =>
      (await cluster.list(at(kind)))
        .map(({ metadata }) => metadata.name)
        .filter((name) => name !== "kube-root-ca.crt")
        .sort(),
    edit: (kind, name, patch) =>
      cluster.patch({ ...at(kind), name }, patch, { fieldManager: "kubectl-edit" }),
    reported: (pattern) =>
      eventually(() => events.some(({ type, message }) => pattern.test(`${type} ${message}`))),
    reached: (name) =>
      eventually(() => events.some((event) => "checkpoint" in event && event.checkpoint === name)),
  };
}

export const test = base.extend<{ site: Site }>({
  // eslint-disable-next-line no-empty-pattern -- vitest reads the pattern
  async site({}, use) {
    const site = await openSite();
    await use(site);
    // Emptying a namespace keeps the control plane busy, which is only worth it for real pods.
    if (site.server.node === "real")
      await site.cluster.delete({ apiVersion: "v1", kind: "Namespace", name: site.namespace });
  },
});

function noting(cluster: Cluster, writes: string[]): Cluster {
  const verbs = (["create", "replace", "apply", "patch", "delete"] as const).map((verb) => [
    verb,
    async (...args: [Partial<Manifest> & { name?: string }, ...{ dryRun?: boolean }[]]) => {
      const answer: unknown = await Reflect.apply(cluster[verb].bind(cluster), undefined, args);
      const [{ kind = "", name, metadata }] = args;
      if (!args.at(-1)?.dryRun) writes.push(`${verb} ${kind} ${name ?? metadata?.name ?? ""}`);
      return answer;
    },
  ]);
  return { ...cluster, ...(Object.fromEntries(verbs) as Partial<Cluster>) };
}

export const eventually = async <T>(check: () => T | Promise<T>) =>
  (await waitUntil(check, { interval: 25, timeout: "50s" })).value;

/** The error that a call rejects with. */
export async function failureOf(call: Promise<unknown>): Promise<LongshoreError> {
  const outcome = await call.catch((error: unknown) => error);
  if (isLongshoreError(outcome)) return outcome;
  throw new Error(`Expected a LongshoreError, got ${JSON.stringify(outcome)}`, { cause: outcome });
}

/** The error of a call whose deployer has the site's clock, when its 10 minutes run out after this event. */
export async function timeoutOf(site: Site, call: Promise<unknown>, event: RegExp): Promise<LongshoreError> {
  const failure = failureOf(call);
  await site.reported(event);
  site.clock.skip("10m");
  const error = await failure;
  if (error.code !== "TIMEOUT") throw error;
  return error;
}

/** Resolves once the server refuses to create an object, which it does a moment after the reason exists. */
export const untilRefused = ({ cluster }: Site, object: Manifest) =>
  eventually(() =>
    cluster.create(object, { dryRun: true }).then(
      () => false,
      () => true,
    ),
  );

/** Each object's action by its name. */
export const actions = ({ changes }: { changes: readonly ObjectChange[] }) =>
  Object.fromEntries(changes.map(({ name, action }) => [name, action]));

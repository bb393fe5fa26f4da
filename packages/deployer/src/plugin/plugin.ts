import { is, type Plugin, resourceCommands } from "@longshore/core";
import type { Cluster, ConnectOptions } from "@longshore/kube";
import type { DeployerOptions } from "../actions/options.js";
import { deployerValidators } from "../actions/options.js";
import type { CommandCall } from "./commands.js";
import type { PluginContext } from "./context.js";
import type { ObjectResource } from "./object.js";
import type { ReleaseResource } from "./release.js";
import type { WaitResource } from "./wait.js";

/** The options of a deployer, and the plugin's name. */
export interface KubernetesOptions<Name extends string = "kubernetes">
  extends Omit<DeployerOptions, "cluster" | "selector" | "registryCredentials"> {
  /** Its key in a program's scope. Default: `kubernetes`. */
  name?: Name;
  /** A connection, which stays yours to close, or how to open one on first use. Default: as `connectCluster()`. */
  cluster?: Cluster | ConnectOptions;
  /** The cluster that this one replaces, as `RELEASE_WRONG_CLUSTER` names it. Its resources are looked for here. */
  formerCluster?: string;
}

/** What {@link kubernetes} gives. */
export interface KubernetesPlugin<Name extends string = "kubernetes">
  extends Plugin<Name, { release: ReleaseResource; object: ObjectResource; wait: WaitResource }> {
  /** For another plugin's resource: this plugin's connection to the cluster. Do not close it. */
  connect(): Promise<Cluster>;
}

/** The plugin for `kubernetes.release`, `kubernetes.object` and `kubernetes.wait`. */
export function kubernetes<const Name extends string = "kubernetes">(
  options: KubernetesOptions<Name> = {},
): KubernetesPlugin<NoInfer<Name>> {
  const { selector, registryCredentials, ...shared } = deployerValidators;
  const validators: is.Validators<KubernetesOptions> = {
    ...shared,
    name: is.nonEmptyString,
    cluster: connection,
    formerCluster: is.nonEmptyString,
  };
  is.assert("kubernetes()", options, is.object(validators));

  const { name = "kubernetes" as Name, cluster, formerCluster, ...settings } = options;
  let opened: Promise<Cluster> | undefined;

  async function connect(): Promise<Cluster> {
    if (isCluster(cluster)) return cluster;
    opened ??= import("@longshore/kube").then(({ connectCluster }) => connectCluster(cluster));
    try {
      return await opened;
    } catch (error) {
      // A kubeconfig may yet be written, as by an earlier resource of the next run.
      opened = undefined;
      throw error;
    }
  }

  const plugin: PluginContext = {
    name,
    formerCluster,
    settings,
    connect,
    transforms: new Map(),
  };
  return {
    name,
    resources: {
      release: {
        ...lazily(async () => (await load()).releaseResource(plugin), METHODS),
        takesOver,
      },
      object: {
        ...lazily(async () => (await load()).objectResource(plugin), METHODS),
        takesOver,
      },
      wait: lazily(
        async () => (await load()).waitResource(plugin),
        ["check", "create", "diff", "update", "dryRun", "plan"],
      ),
    },
    contributes: COMMANDS.map((command) =>
      resourceCommands.contribute({
        ...command,
        plugin: name,
        kind: "release",
        run: async (release, args, context) =>
          (await load()).commands[command.name]({
            ...(release as Pick<CommandCall, "input" | "output">),
            plugin,
            args,
            context,
          }),
      }),
    ),
    connect,
    async close() {
      const closing = opened;
      opened = undefined;
      await (await closing?.catch(() => undefined))?.close();
    },
  };
}

/** A stack that never uses the plugin does not pay for loading the deployer. */
const load = () => import("./resources.js");

const COMMANDS = [
  {
    name: "render",
    description: "Print the objects that a release would apply, with secrets masked",
    declared: true,
  },
  { name: "test", description: "Run a release's Helm test hooks", mutates: true },
  { name: "status", description: "Show a release's phase, last error and objects" },
  { name: "history", description: "List a release's revisions" },
  {
    name: "rollback",
    description: "Deploy a release's previous revision, or [REVISION], until the next up",
    mutates: true,
  },
] as const;

const METHODS = [
  "check",
  "identity",
  "find",
  "create",
  "diff",
  "update",
  "delete",
  "discard",
  "read",
  "dryRun",
  "dryRunDelete",
  "plan",
] as const;

const takesOver = ({ takeOwnership = false }: { takeOwnership?: boolean }) => takeOwnership;

/** Stands in for a resource whose code is loaded when one of its methods is first called. */
function lazily<R>(load: () => Promise<R>, methods: readonly (keyof R)[]): R {
  let loaded: Promise<R> | undefined;
  const forward =
    (method: keyof R) =>
    async (...args: unknown[]) =>
      ((await (loaded ??= load()))[method] as (...given: unknown[]) => unknown)(...args);
  return Object.fromEntries(methods.map((method) => [method, forward(method)])) as R;
}

const isCluster = (value: unknown): value is Cluster => is.hasMethods(value, "apply");

const connection: is.Validator = (value, path) =>
  is.hasMethods(value, "then")
    ? [{ path, message: "is a promise: await connectCluster()" }]
    : is.anyObject(value, path);

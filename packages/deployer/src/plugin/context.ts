import {
  createRedactor,
  type Duration,
  isLongshoreError,
  type Redactor,
  type ResourceContext,
} from "@longshore/core";
import type { Cluster } from "@longshore/kube";
import { readinessRules } from "@longshore/readiness";
import { createConfig } from "../actions/options.js";
import type { DeployerConfig, DeployerOptions } from "../actions/options.js";
import { chartProviders } from "../charts/index.js";
import { deployerHooks } from "../extensions/hooks.js";
import type { ObjectContext } from "../objects/context.js";
import { withObjectContext } from "../objects/operation.js";
import type { Transform } from "../spec/spec.js";
import { dependentsLookup, leavingLookup } from "./dependents.js";
import { forecastOf } from "./forecast.js";
import { guardObject } from "./recreation.js";

/** What the resources of one plugin share. */
export interface PluginContext {
  readonly name: string;
  readonly formerCluster: string | undefined;
  readonly settings: Omit<DeployerOptions, "cluster">;
  /** State cannot hold a function, so each declared release leaves its transform here, under its name. */
  readonly transforms: Map<string, Transform>;
  connect(): Promise<Cluster>;
}

/** The plugin's options, followed by what the stack's plugins contribute. */
export async function deployerOptions(
  plugin: PluginContext,
  context: ResourceContext,
): Promise<DeployerOptions> {
  const { extensions } = context;
  const { settings } = plugin;
  const [cluster, { registryCredentials }] = await Promise.all([
    plugin.connect(),
    import("@longshore/registry"),
  ]);
  return {
    ...settings,
    cluster: forecastOf(context)?.overlay(cluster) ?? cluster,
    hooks: [...[settings.hooks ?? []].flat(), ...extensions(deployerHooks)],
    rules: [...(settings.rules ?? []), ...extensions(readinessRules)],
    chartProviders: [...(settings.chartProviders ?? []), ...extensions(chartProviders)],
    registryCredentials: extensions(registryCredentials),
  };
}

/** Names a resource across stacks, in ownership labels. */
export const addressOf = (plugin: PluginContext, kind: string, { stack, id }: ResourceContext): string =>
  `${stack}/${plugin.name}.${kind}:${id}`;

/** The `owner` in what `find` gives: the resource has not deployed it. */
export const UNCLAIMED = "";

/** Whether an error is a definite no. After a timeout, an abort or a lost connection, a write may have gone through. */
export const isRefusal = (error: unknown, { signal }: { signal: AbortSignal }): boolean =>
  !signal.aborted &&
  isLongshoreError(error) &&
  !error.retryable &&
  !["TIMEOUT", "ABORTED", "RELEASE_ABORTED"].includes(error.code);

/** One call of a resource that works on objects directly, without a deployer. */
export interface Operation extends ObjectContext {
  readonly targets: Readonly<Record<string, Cluster>>;
  /** Knows the secrets of the input. */
  readonly redactor: Redactor;
}

const configs = new WeakMap<PluginContext, DeployerConfig>();

/** The plugin's settings with their defaults. They are validated once for each connection, and not in every call. */
function configFor(plugin: PluginContext, cluster: Cluster): DeployerConfig {
  const known = configs.get(plugin);
  const config = known?.cluster === cluster ? known : createConfig({ ...plugin.settings, cluster });
  configs.set(plugin, config);
  return config;
}

/** Runs `body` under the input's timeout, and keeps the input's secrets out of its events and errors. */
export async function withOperation<T>(
  plugin: PluginContext,
  context: ResourceContext,
  input: { timeout?: Duration },
  body: (operation: Operation) => Promise<T>,
): Promise<T> {
  const env = configFor(plugin, await plugin.connect());
  const { clock, concurrency, targets } = env;
  const earlier = forecastOf(context);
  const cluster = earlier?.overlay(env.cluster) ?? env.cluster;
  const redactor = createRedactor(input);
  return withObjectContext(
    {
      cluster,
      clock,
      concurrency,
      redactor,
      stack: {
        whyNeeded: dependentsLookup(plugin, context),
        deletes: leavingLookup(plugin, context),
        checkRecreation: guardObject(context),
        earlier,
      },
      rules: [...env.rules, ...context.extensions(readinessRules)],
      subject: `"${context.id}"`,
      timeout: input.timeout ?? env.timeout,
      signal: context.signal,
      listeners: [context.emit, env.onEvent as Operation["emit"] | undefined],
    },
    (objectContext) => body({ ...objectContext, targets, redactor }),
  );
}

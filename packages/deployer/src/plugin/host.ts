import { createRedactor, type Duration, type Redactor, type ResourceContext } from "@longshore/core";
import { createEmitter, secretTexts } from "@longshore/core/internal";
import type { Cluster } from "@longshore/kube";
import { readinessRules } from "@longshore/readiness";
import { createDeadline } from "@longshore/waiter";
import { createEnvironment } from "../actions/environment.js";
import type { DeployerOptions } from "../actions/options.js";
import { chartProviders } from "../charts/index.js";
import { deployerHooks } from "../extensions/hooks.js";
import type { ObjectContext } from "../objects/context.js";
import { redactEvent, safeError } from "../objects/secrets.js";

/** What the resources of one plugin share. */
export interface Host {
  readonly name: string;
  readonly formerCluster: string | undefined;
  readonly settings: Omit<DeployerOptions, "cluster">;
  connect(): Promise<Cluster>;
}

/** The plugin's options, followed by what the stack's plugins contribute. */
export async function optionsFor(host: Host, { extensions }: ResourceContext): Promise<DeployerOptions> {
  const { settings } = host;
  const [cluster, { registryCredentials }] = await Promise.all([
    host.connect(),
    import("@longshore/registry"),
  ]);
  return {
    ...settings,
    cluster,
    hooks: [...[settings.hooks ?? []].flat(), ...extensions(deployerHooks)],
    rules: [...(settings.rules ?? []), ...extensions(readinessRules)],
    chartProviders: [...(settings.chartProviders ?? []), ...extensions(chartProviders)],
    registryCredentials: extensions(registryCredentials),
  };
}

/** Names a resource across stacks. */
export const addressOf = (host: Host, kind: string, { stack, id }: ResourceContext): string =>
  `${stack}/${host.name}.${kind}:${id}`;

/** One call of a resource that does without the deployer. */
export interface Job extends ObjectContext {
  readonly targets: Readonly<Record<string, Cluster>>;
  /** The texts of the input's secrets. */
  readonly secrets: readonly string[];
  readonly redactor: Redactor;
}

/** Runs `work` under one deadline, and keeps the input's secrets out of its events and errors. */
export async function runJob<T>(
  host: Host,
  context: ResourceContext,
  input: { timeout?: Duration },
  work: (job: Job) => Promise<T>,
): Promise<T> {
  const env = createEnvironment({ ...host.settings, cluster: await host.connect() });
  const { cluster, clock, concurrency, targets } = env;
  const rules = [...env.rules, ...context.extensions(readinessRules)];
  const secrets = secretTexts(input);
  const redactor = createRedactor(input);
  const subject = `"${context.id}"`;
  const deadline = createDeadline(input.timeout ?? env.timeout, { subject, signal: context.signal, clock });
  const tell = createEmitter(context.emit, env.onEvent as Job["emit"] | undefined);
  const emit: Job["emit"] = (event) => tell(redactEvent(event, redactor));
  try {
    return await work({
      cluster,
      clock,
      concurrency,
      targets,
      rules,
      secrets,
      redactor,
      emit,
      signal: deadline.signal,
    });
  } catch (error) {
    throw context.signal.aborted ? error : safeError(error, redactor, subject);
  } finally {
    deadline.close();
  }
}

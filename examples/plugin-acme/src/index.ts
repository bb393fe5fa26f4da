// One plugin for a company's platform: a resource, a readiness rule, a deployer hook and a registry login.
import { definePlugin, type MaybeSecret } from "longshore";
import { deployerHooks } from "longshore/deployer";
import { defineRule, type KubeObject, readinessRules } from "longshore/readiness";
import { registryCredentials } from "longshore/registry";
import { flagResource } from "./flag.js";

export interface AcmeOptions<Name extends string> {
  /** Its key in a program's scope. Default: `acme`. */
  name?: Name;
  /** Labels every object that the stack deploys. */
  team: string;
  /** Where feature flags are kept. */
  flags: string;
  registry: { host: string; username: string; password: MaybeSecret };
}

const databaseRule = defineRule<KubeObject & { status?: { serving?: boolean } }>({
  group: "acme.example",
  kind: "Database",
  assess: ({ status }) =>
    status?.serving
      ? { status: "ready", reason: "Serving", message: "it takes queries" }
      : { status: "pending", reason: "Starting", message: "it takes no queries yet" },
});

export function acme<const Name extends string = "acme">(options: AcmeOptions<Name>) {
  const { name = "acme", team, flags } = options;
  const { host, ...login } = options.registry;

  return definePlugin({
    // Without NoInfer, a call inside `plugins: [...]` would take `string` for the name.
    name: name as NoInfer<Name>,
    resources: { flag: flagResource(flags) },
    contributes: [
      readinessRules.contribute(databaseRule),
      deployerHooks.contribute({
        afterRender({ objects }) {
          for (const { metadata } of objects)
            metadata.labels = { ...metadata.labels, "acme.example/team": team };
        },
      }),
      registryCredentials.contribute({
        name,
        get: ({ registry }) => (registry === host ? login : undefined),
      }),
    ],
  });
}

import { join } from "node:path";
import { createStack, type ProgramFor, secret } from "longshore";
import { kubernetes } from "longshore/deployer";
import { connectCluster, secretState } from "longshore/kube";

const ENVIRONMENTS = {
  staging: { replicas: 1, logLevel: "debug" },
  production: { replicas: 2, logLevel: "info" },
};

/** `longshore up --env staging` calls this with "staging". */
export default async function (env: string | undefined) {
  if (env !== "staging" && env !== "production") throw new Error("pass --env staging or --env production");
  const password = process.env.DB_PASSWORD;
  if (!password) throw new Error("set DB_PASSWORD");

  const cluster = await connectCluster();
  const stack = createStack({
    name: `shop-${env}`,
    plugins: [kubernetes({ cluster })],
    // State is in the cluster, so that engineers and CI share it. LONGSHORE_KEY encrypts its secrets.
    state: secretState({ cluster, namespace: "shop-state", createNamespace: true }),
  });

  const program: ProgramFor<typeof stack> = async ({ kubernetes }) => {
    const web = await kubernetes.release(
      "web",
      {
        namespace: `shop-${env}`,
        chart: join(import.meta.dirname, "chart"),
        values: {
          ...ENVIRONMENTS[env],
          image: process.env.IMAGE,
          databaseUrl: secret`postgres://shop:${password}@db/shop`,
        },
      },
      // helm installed production's release. `adopt` takes it over, and `protect` forbids deleting it.
      { adopt: true, protect: env === "production" },
    );
    return { namespace: web.namespace };
  };
  return { stack, program };
}

import { randomUUID } from "node:crypto";
import { join } from "node:path";
import {
  type SharedCluster,
  type SharedRealCluster,
  startCluster,
  startRegistry,
  startSshServer,
} from "longshore/testing";

/** Where the demo's servers are. */
export type Servers = Awaited<ReturnType<typeof prepare>>;

/** Starts a cluster, a registry and an SSH server, calls `use` with them, and then stops them. */
export async function withServers(
  node: "simulated" | "real",
  use: (servers: Servers) => Promise<void>,
): Promise<void> {
  const cluster = await startCluster({ node });
  await withCluster(cluster, use).finally(() => cluster.stop());
}

/** Like `withServers`, but on a cluster that is already running. */
export async function withCluster(
  cluster: SharedCluster | SharedRealCluster,
  use: (servers: Servers) => Promise<void>,
): Promise<void> {
  const started: { stop(): Promise<void> }[] = [];
  try {
    await use(await prepare(cluster, started));
  } finally {
    await Promise.all(started.map((server) => server.stop()));
  }
}

async function prepare(cluster: SharedCluster | SharedRealCluster, started: { stop(): Promise<void> }[]) {
  const host = await startSshServer();
  started.push(host);
  // A real node has a network of its own, and a registry that both it and we can reach.
  const registry = "registry" in cluster ? cluster.registry : await startRegistry();
  if ("stop" in registry) started.push(registry as Awaited<ReturnType<typeof startRegistry>>);

  const image = await registry.pushImage("shop/web:1.0", {
    files: { "www/index.html": "Hello from Longshore\n" },
    ...(cluster.node === "real" && {
      busybox: true,
      command: ["/bin/sh", "-c", "trap 'exit 0' TERM; httpd -f -h /www & wait"],
    }),
  });

  // The key with which the stack encrypts the secrets in its state.
  process.env.LONGSHORE_KEY ??= randomUUID();

  return {
    imageName: image.name,
    chart: join(import.meta.dirname, "chart"),
    kubeconfig: cluster.kubeconfig,
    namespace: await cluster.createNamespace("shop"),
    connection: host.connection,
    home: host.directory,
    folder: join(host.directory, "..", "shop"),
  };
}

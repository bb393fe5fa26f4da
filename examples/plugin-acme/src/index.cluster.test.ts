import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { kubernetes } from "longshore/deployer";
import { createStack, memoryState } from "longshore";
import { registry } from "longshore/registry";
import { sharedCluster, startRegistry } from "longshore/testing";
import { retry } from "longshore/waiter";
import { expect, onTestFinished, test } from "vitest";
import { noDistribution } from "../../../test/distribution.js";
import { acme } from "./index.js";

const definition = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: "databases.acme.example" },
  spec: {
    group: "acme.example",
    scope: "Namespaced",
    names: { kind: "Database", plural: "databases" },
    versions: [
      {
        name: "v1",
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } },
      },
    ],
  },
};

test.skipIf(noDistribution)(
  "one plugin brings a resource, a readiness rule, a deployer hook and registry credentials",
  async () => {
    const { kubeconfig, kubectl, createNamespace } = sharedCluster();
    const flags = mkdtempSync(join(tmpdir(), "flags-"));
    onTestFinished(() => rmSync(flags, { recursive: true }));
    const server = await startRegistry({ auth: "basic" });
    onTestFinished(() => server.stop());
    const [namespace, pushed] = await Promise.all([createNamespace("acme"), server.pushImage("acme/db:1")]);
    await kubectl(["apply", "-f", "-"], { input: definition });
    // The API server serves a kind only some time after it has taken its CRD.
    await retry(() => kubectl(["get", definition.metadata.name]), { timeout: "60s", retryIf: () => true });
    const database = (...args: string[]) =>
      kubectl([...args, "-n", namespace, "databases.acme.example/main"]);

    let started: Promise<unknown> | undefined;
    const stack = createStack({
      name: "shop",
      plugins: [
        registry({ dockerConfig: false }),
        kubernetes({ cluster: { kubeconfig, namespace } }),
        acme({ team: "checkout", flags, registry: { host: server.host, ...server.credentials! } }),
      ],
      state: memoryState(),
      // The database starts only once the plugin's rule has said what is being waited for.
      onEvent({ message }) {
        if (message.includes("no queries yet"))
          started ??= database("patch", "--type=merge", "-p", '{"status":{"serving":true}}');
      },
    });
    const { outputs: flag } = await stack.up(async ({ registry, kubernetes, acme }) => {
      const image = await registry.image("db", { name: pushed.name });
      const main = {
        apiVersion: "acme.example/v1",
        kind: "Database",
        metadata: { name: "main" },
        spec: { image: image.pinned },
      };
      await kubernetes.release("db", { manifests: [main] });
      return acme.flag("new-db", { name: "new-db", percent: 10 });
    });

    expect(await started).toContain("patched");
    expect(JSON.parse(await database("get", "-o=json"))).toMatchObject({
      metadata: { labels: { "acme.example/team": "checkout" } },
      spec: { image: expect.stringContaining(pushed.digest) },
    });
    expect(readFileSync(flag.path, "utf8")).toBe("10\n");
    await stack.destroy();
  },
);

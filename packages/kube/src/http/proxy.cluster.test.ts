import { inspect } from "node:util";
import { describe, expect } from "vitest";
import { configMap, failureOf, QUICK, shared, test } from "../../test/cluster-test.js";
import { base64, kubeconfigOf } from "../../test/kubeconfigs.js";
import { startHttpTunnel, startSocksTunnel } from "../../test/tunnels.js";
import { waitFor } from "../index.js";

const port = Number(new URL(shared.server).port);

const kubeconfigWith = (cluster: object) =>
  kubeconfigOf(
    { server: shared.server, "certificate-authority-data": base64(shared.ca), ...cluster },
    { token: shared.token },
  );

describe.concurrent("a proxy", () => {
  test("in the kubeconfig carries requests and watches, with its login", async ({
    connect,
    namespace,
    onTestFinished,
  }) => {
    const tunnel = await startHttpTunnel(port, "me:p@ss");
    onTestFinished(tunnel.close);
    const kubeconfig = kubeconfigWith({ "proxy-url": `http://me:p%40ss@${tunnel.address}` });
    const cluster = await connect({ kubeconfig, namespace });
    const seen: string[] = [];
    for await (const { type } of cluster.watch({ apiVersion: "v1", kind: "Secret", namespace })) {
      if (seen.push(type) === 2) break;
      await cluster.apply({ apiVersion: "v1", kind: "Secret", metadata: { name: "a" } });
    }
    expect(seen).toEqual(["synced", "added"]);
    expect(new Set(tunnel.asked)).toEqual(new Set([`127.0.0.1:${port}`]));
  });

  test("in the environment is used, and tls-server-name holds through it", async ({
    connect,
    onTestFinished,
  }) => {
    const tunnel = await startHttpTunnel(port);
    onTestFinished(tunnel.close);
    const through = (name: string) =>
      connect({
        kubeconfig: kubeconfigWith({ server: "https://cluster.invalid", "tls-server-name": name }),
        env: { HTTPS_PROXY: tunnel.address },
      });
    expect(await (await through("kubernetes")).version()).toMatchObject({ major: "1" });
    expect(tunnel.asked).toEqual(["cluster.invalid:443"]);
    await expect((await through("other.example")).version()).rejects.toMatchObject({ code: "KUBE_TLS" });
  });

  test("may speak SOCKS5, and the server is still checked", async ({
    connect,
    namespace,
    onTestFinished,
  }) => {
    const tunnel = await startSocksTunnel(port);
    onTestFinished(tunnel.close);
    const entry = { server: `https://localhost:${port}`, "proxy-url": `socks5://${tunnel.address}` };
    const cluster = await connect({ kubeconfig: kubeconfigWith(entry), namespace });
    await waitFor(cluster, await cluster.apply(configMap("a")));
    expect(tunnel.asked[0]).toBe(`localhost:${port}`);
    const misnamed = await connect({
      kubeconfig: kubeconfigWith({ ...entry, "tls-server-name": "other.example" }),
    });
    await expect(misnamed.version()).rejects.toMatchObject({ code: "KUBE_TLS" });
  });

  test("that refuses is named, and its password is not", async ({ connect, onTestFinished }) => {
    const tunnel = await startHttpTunnel(port, "me:right");
    onTestFinished(tunnel.close);
    const kubeconfig = kubeconfigWith({ "proxy-url": `http://me:hunter2@${tunnel.address}` });
    const error = await failureOf((await connect({ kubeconfig, retry: QUICK })).version());
    expect(error.message).toMatch(new RegExp(`through ${tunnel.address}.*407`));
    expect(inspect(error, { depth: 9 })).not.toContain("hunter2");
  });
});

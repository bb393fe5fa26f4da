import { existsSync } from "node:fs";
import { readdir, readFile } from "node:fs/promises";
import { expect } from "vitest";
import { withCluster } from "../demo/servers.ts";
import { tour } from "../demo/tour.ts";
import { tool } from "./tool.ts";

/** Runs the demo, and checks each step with kubectl, helm and crane. */
export const checkDemo = (cluster, whileServing = async (_ip) => {}) =>
  withCluster(cluster, async (servers) => {
    const { namespace, kubeconfig, imageName, home, folder } = servers;
    const steps = tour(servers, () => {});
    const step = async () => (await steps.next()).value.map(({ action, address }) => `${action} ${address}`);
    const get = async (what) =>
      JSON.parse(await cluster.kubectl(["get", what, "-n", namespace, "-o", "json"]));
    const releases = async () =>
      JSON.parse(await tool("helm", ["list", "-n", namespace, "-o", "json"], { KUBECONFIG: kubeconfig }));
    const resources = [
      "registry.image:web",
      "kubernetes.release:web",
      "ssh.file:upstream",
      "ssh.exec:reload",
      "dns.record:www",
    ];

    expect(await step()).toEqual(resources.map((address) => `create ${address}`));
    const digest = await tool("crane", ["digest", imageName]);
    const copy = imageName.replace("shop/web", `${namespace}/copy`);
    // crane reads every blob of the layout, and the registry checks each against its digest.
    await tool("crane", ["push", `${folder}/images`, copy]);
    expect(await tool("crane", ["digest", copy])).toBe(digest);
    const deployed = await get("deployment/web");
    expect(deployed.spec.template.spec.containers[0].image).toBe(`${imageName}@${digest}`);
    expect(deployed.status).toMatchObject({ readyReplicas: 1, updatedReplicas: 1 });
    expect(await releases()).toMatchObject([
      { name: "web", chart: "web-0.1.0", revision: "1", status: "deployed" },
    ]);
    const { clusterIP } = (await get("service/web")).spec;
    const conf = `upstream web { server ${clusterIP}:80; }\n`;
    expect(await readFile(`${home}/web.conf`, "utf8")).toBe(conf);
    expect(await readFile(`${folder}/zone/www.shop.example`, "utf8")).toBe("127.0.0.1 www.shop.example\n");
    await whileServing(clusterIP);

    expect(await step()).toEqual([]);
    expect(await step()).toContain("update kubernetes.release:web");
    expect((await get("deployment/web")).metadata.generation).toBe(deployed.metadata.generation);
    expect(await releases()).toMatchObject([{ revision: "1" }]);

    expect(await step()).toEqual(["update kubernetes.release:web"]);
    expect((await get("deployment/web")).status.readyReplicas).toBe(2);
    expect(await releases()).toMatchObject([{ revision: "2", status: "deployed" }]);
    expect(await readFile(`${home}/reloads.log`, "utf8")).toBe(conf);

    expect(await step()).toEqual(resources.toReversed().map((address) => `delete ${address}`));
    expect([(await get("deployments,services,secrets,leases")).items, await releases()]).toEqual([[], []]);
    expect([existsSync(`${home}/web.conf`), await readdir(`${folder}/zone`)]).toEqual([false, []]);
    expect(existsSync(`${folder}/images/blobs/${digest.replace(":", "/")}`)).toBe(false);
  });

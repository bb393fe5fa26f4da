import { afterAll, describe, expect } from "vitest";
import { kubeletContract } from "../../test/kubelet-contract.js";
import { startOwner } from "../../test/owner.js";
import { isReady, podsIn } from "../../test/pods.js";
import { failure, test } from "../../test/scratch.js";
import { serve } from "../../test/serve.js";
import { findProgram, sharedCluster } from "../index.js";

const cluster = sharedCluster({ node: "real" });
const pods = await podsIn(cluster);
afterAll(() => pods.remove());

const kubectl = (...args: string[]) => cluster.kubectl(["--namespace", pods.namespace, ...args]);
const wget = async (url: string) => cluster.exec([await findProgram("busybox"), "wget", "-qO-", url]);

describe.concurrent("the real node", () => {
  test("runs beside another, and leaves nothing when its owner is killed", async ({ folder, own }) => {
    const body = `
      const cluster = await testing.startCluster({ node: "real" });
      await cluster.kubectl(["run", "idle", "--image", cluster.image]);
      await cluster.kubectl(["wait", "--for=condition=Ready", "--timeout=2m", "pod/idle"]);
      return { servers: [cluster] };`;
    const owner = await own(startOwner(folder, body));
    const { processes, cgroups, mounts } = owner.traces();
    expect(processes).toEqual(expect.arrayContaining(["kubelet 0", "containerd-shim 0", "sleep 0"]));
    expect(cgroups).not.toEqual([]);
    expect(mounts).toEqual([]);
    await owner.end("kill -9");
  });

  test("runs a pushed image, which answers at its Service and to kubectl", async ({ expect }) => {
    const { pinned } = await cluster.registry.pushImage(`${pods.namespace}/web:1`, {
      busybox: true,
      files: { "www/index.html": "Hello" },
      command: ["sh", "-c", 'trap exit TERM; echo "up, and serving"; httpd -f -h /www & wait'],
    });
    // On a busy machine, the first attempt to mount a token can time out, with a warning.
    const spec = { automountServiceAccountToken: false, containers: [{ name: "web", image: pinned }] };
    await pods.create("web", spec, { labels: { app: "web" } });
    const address = await kubectl("expose", "pod/web", "--port=80", "--output=jsonpath={.spec.clusterIP}");
    await pods.until("web", isReady);

    await expect.poll(() => wget(`http://${address}/`), { timeout: 50_000 }).toBe("Hello");
    await expect.poll(() => kubectl("logs", "web"), { timeout: 50_000 }).toBe("up, and serving\n");
    expect(await kubectl("exec", "web", "--", "hostname")).toBe("web\n");
    expect(await cluster.ctr(["images", "list", "--quiet"])).toContain(pinned);
    expect(await pods.warnings("web")).toEqual([]);
  });

  test("reaches a port of the host only while it is exposed, and has no way out", async ({ own }) => {
    const { port, url } = await own(serve((_, response) => response.end("host")));
    expect((await failure(wget(url))).message).toContain("refused");
    const relay = await own(cluster.expose(port));
    expect(await wget(url)).toBe("host");
    await relay.stop();
    expect((await failure(wget(url))).message).toContain("refused");
    expect(await cluster.exec([await findProgram("ip"), "route", "show", "default"])).toBe("");
  });

  describe("reports for", () => kubeletContract(cluster));
});

import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { secret } from "@longshore/core";
import type { Manifest } from "@longshore/kube";
import { createCertificate, sharedCluster } from "@longshore/testing";
import { describe } from "vitest";
import { configMap, deployment, secretOf, service, webhookIn } from "../../test/objects.js";
import { actions, eventually, failureOf, test, untilRefused } from "../../test/release.js";

/** A webhook behind the Service `hook`, for one namespace. Whenever it does not answer, the request is refused. */
function webhook(namespace: string, resources: string[], ca?: string): Manifest {
  const rules = [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources }];
  return webhookIn(namespace, { failurePolicy: "Fail", timeoutSeconds: 2, rules }, ca);
}

describe.concurrent("on a real node", () => {
  test("a rollout serves when the run ends, and a crashing upgrade is explained and rolled back", async ({
    site,
    expect,
  }) => {
    const { deployer, ref, cluster, namespace } = site;
    const node = sharedCluster({ node: "real" });
    const run = (script: string, gracePeriod?: number) => {
      const container = {
        command: ["sh", "-c", script],
        envFrom: [{ secretRef: { name: "login" } }],
        // A busy kubelet goes on probing a container for seconds before it reports the crash.
        readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1, failureThreshold: 1000 },
      };
      const manifests = [
        deployment("web", { image: node.image, container }),
        secretOf("login", { PASSWORD: secret("hunter2") }),
      ];
      return deployer.reconcile({
        ...ref,
        manifests,
        rollbackOnFailure: true,
        readiness: { gracePeriod },
      });
    };
    async function page(): Promise<string> {
      const pods = await cluster.list({ apiVersion: "v1", kind: "Pod", namespace });
      const { podIP } = pods.find(({ metadata }) => !metadata.deletionTimestamp)?.status as { podIP: string };
      return node.exec([
        process.execPath,
        "-e",
        `fetch("http://${podIP}:8080").then((r) => r.text()).then(console.log)`,
      ]);
    }

    await run("mkdir -p /tmp/www; echo one > /tmp/www/index.html; exec httpd -f -p 8080 -h /tmp/www");
    expect(await page()).toContain("one");
    const { message } = await failureOf(run("echo cannot log in with $PASSWORD; exit 3", 0));
    expect(message).toMatch(/cannot log in with (?!hunter2).*It was rolled back to revision 1/s);
    expect(await page()).toContain("one");
  });

  test("an upgrade to a container with no probe that crashes after a second fails, and prunes nothing", async ({
    site,
    expect,
  }) => {
    const { image } = sharedCluster({ node: "real" });
    const web = (script: string) =>
      deployment("web", { image, container: { command: ["sh", "-c", script] } });
    const { deployer, ref } = site;
    await deployer.reconcile({
      ...ref,
      manifests: [web("exec sleep 9999"), configMap("old")],
      readiness: { stableFor: 0 },
    });
    const upgrade = deployer.reconcile({
      ...ref,
      manifests: [web("sleep 1; exit 3")],
      // A busy kubelet can take longer than the default to report the crash, which ends the wait.
      readiness: { gracePeriod: 0, stableFor: "100s" },
    });
    expect((await failureOf(upgrade)).message).toContain("exited with code 3");
    expect(await site.names("ConfigMap")).toEqual(["old"]);
  });

  test("a webhook on pods does not keep its own pods from starting, and waits for a fix if they cannot", async ({
    site,
    expect,
  }) => {
    const { deployer, ref, namespace, server } = site;
    const run = (image: string, gracePeriod?: number) =>
      deployer.reconcile({
        ...ref,
        readiness: { gracePeriod },
        manifests: [webhook(namespace, ["pods"]), service("hook"), deployment("hook", { image })],
      });
    expect(await failureOf(run(server.image.replace(/:[^:]*$/, ":missing"), 0))).toMatchObject({
      code: "KUBE_STUCK",
    });
    expect(actions(await run(server.image))).toMatchObject({ [namespace]: "created" });
    await deployer.delete(ref);
    expect(site.objectWrites().find((write) => write.startsWith("delete"))).toBe(
      `delete ValidatingWebhookConfiguration ${namespace}`,
    );
  });

  test("what its own webhook refuses while it is down is applied once it is back", async ({
    site,
    expect,
    onTestFinished,
  }) => {
    const { deployer, ref, namespace, events } = site;
    const node = sharedCluster({ node: "real" });
    const identity = await createCertificate({ hosts: [`hook.${namespace}.svc`] });
    const admitted: string[] = [];
    const server = createServer(identity, (request, response) => {
      void (json(request) as Promise<{ request: { uid: string; name: string } }>).then(
        ({ request: { uid, name }, ...review }) => {
          admitted.push(name);
          response
            .setHeader("content-type", "application/json")
            .end(JSON.stringify({ ...review, response: { uid, allowed: true } }));
        },
      );
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    const { port } = server.address() as AddressInfo;
    const relay = await node.expose(port);
    onTestFinished(() => relay.stop().finally(() => server.close().closeAllConnections()));

    // The pod has no TLS of its own, and passes each connection on to the server above.
    const front = 20_000 + (port % 10_000);
    const container = { command: ["nc", "-ll", "-p", String(front), "-e", "nc", "127.0.0.1", String(port)] };
    const run = (replicas: number, more: Manifest[]) =>
      deployer.reconcile({
        ...ref,
        manifests: [
          webhook(namespace, ["configmaps"], identity.cert),
          service("hook", front),
          deployment("hook", { image: node.image, container, replicas, pod: { hostNetwork: true } }),
          ...more,
        ],
      });
    await eventually(() => site.get("ConfigMap", "kube-root-ca.crt"));
    await run(0, []);
    await untilRefused(site, configMap("probe", {}, { namespace }));
    expect(actions(await run(1, [configMap("a")]))).toMatchObject({ a: "created" });
    expect(events).toContainEqual(
      expect.objectContaining({ type: "release.deferred", subject: `ConfigMap ${namespace}/a` }),
    );
    expect(admitted).toContain("a");
    await deployer.delete(ref);
  });
});

import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { join } from "node:path";
import { createCertificate } from "../certificate.js";
import type { Sandbox } from "../sandbox/sandbox.js";
import type { PodState } from "./pod.js";
import { readSimulation } from "./simulation.js";

/** The port that the node says its kubelet has. Nothing listens on it. */
export const KUBELET_PORT = 10250;

/**
 * Takes every connection that the API server makes to a node, pod or Service. It answers requests for logs
 * as a kubelet would and refuses the rest, since the addresses of pods and Services are made up and may be
 * real on the machine's own network. Returns the flag that sends those connections here.
 */
export async function interceptEgress(
  sandbox: Sandbox,
  findPod: (namespace: string, name: string) => PodState | undefined,
): Promise<string> {
  const kubelet = createTlsServer(await createCertificate(), (request, response) => {
    const { pathname, searchParams } = new URL(request.url ?? "", "https://kubelet");
    const [, route, namespace = "", name = "", container = ""] = pathname.split("/");
    const state = route === "containerLogs" ? findPod(namespace, name) : undefined;
    const [status, body] = state
      ? logOf(state, container, searchParams)
      : [404, "The simulated node serves only its pods' logs."];
    response.writeHead(status, { "content-type": "text/plain", connection: "close" }).end(body);
  });

  const proxy = createServer().on("connect", (request, socket) => {
    socket.on("error", () => socket.destroy());
    if (request.url !== `127.0.0.1:${KUBELET_PORT}`) {
      socket.end("HTTP/1.1 502 Nothing runs on the simulated node\r\ncontent-length: 0\r\n\r\n");
      return;
    }
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    kubelet.emit("connection", socket);
  });
  const udsName = join(sandbox.directory, "egress");
  await once(proxy.listen(udsName), "listening");
  sandbox.defer(() => proxy.close());

  const connection = { proxyProtocol: "HTTPConnect", transport: { uds: { udsName } } };
  const config = {
    apiVersion: "apiserver.k8s.io/v1beta1",
    kind: "EgressSelectorConfiguration",
    egressSelections: [{ name: "cluster", connection }],
  };
  return `--egress-selector-config-file=${await sandbox.write("egress.json", JSON.stringify(config))}`;
}

function logOf({ pod, containers }: PodState, container: string, query: URLSearchParams): [number, string] {
  const { state, lastState } = containers.get(container) ?? {};
  const subject = `container "${container}" in pod "${pod.metadata.name}"`;
  if (!lastState?.terminated) {
    if (query.get("previous") === "true") return [400, `previous terminated ${subject} not found`];
    if (!state || state.waiting)
      return [400, `${subject} is waiting to start: ${state?.waiting?.reason ?? "ContainerCreating"}`];
  }
  const lines = readSimulation(pod, container).log?.replace(/\n$/, "").split("\n") ?? [];
  const tail = lines.slice(Math.max(0, lines.length - Number(query.get("tailLines") ?? Infinity)));
  return [200, tail.map((line) => `${line}\n`).join("")];
}

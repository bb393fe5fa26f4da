import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { createLimiter } from "@longshore/core/internal";
import { createCertificate, createKey } from "../certificate.js";
import type { StartOptions } from "../options.js";
import { findProgram } from "../programs/find-program.js";
import { versionOf } from "../programs/installed.js";
import type { Daemon } from "../sandbox/process.js";
import { onFreePort } from "../sandbox/ports.js";
import type { Sandbox } from "../sandbox/sandbox.js";
import { type ApiAccess, createApi } from "../api-client.js";
import { formatKubeconfig } from "./credentials.js";
import { type NodeDriver, SERVICE_RANGE } from "../node-driver.js";

/** A control plane whose API server is ready. */
export interface ControlPlane extends ApiAccess {
  kubeconfig: string;
  /** Resolves when the controllers have done their first work. */
  controllersReady(): Promise<unknown>;
  restartApiServer(whileDown?: () => unknown): Promise<void>;
}

// Socket files in the private directory, so that no other user gets past the API server. etcd wants "host:port".
const ETCD_SOCKET = "etcd:2379";
const ETCD_FLAGS = [
  "--data-dir=etcd",
  "--unsafe-no-fsync",
  "--logger=zap",
  `--listen-client-urls=unix://${ETCD_SOCKET}`,
  `--advertise-client-urls=unix://${ETCD_SOCKET}`,
  "--listen-peer-urls=unix://etcd:2380",
  // A lone member still waits for an election before it serves.
  "--election-timeout=500",
];

const API_SERVER_FLAGS = [
  `--etcd-servers=unix://${ETCD_SOCKET}`,
  "--tls-cert-file=server.crt",
  "--tls-private-key-file=server.key",
  "--client-ca-file=ca.crt",
  "--token-auth-file=tokens.csv",
  "--authorization-mode=RBAC",
  "--allow-privileged",
  "--service-account-key-file=service-accounts.key",
  "--service-account-signing-key-file=service-accounts.key",
  "--service-account-issuer=https://kubernetes.default.svc",
  `--service-cluster-ip-range=${SERVICE_RANGE}`,
  "--kubelet-preferred-address-types=InternalIP",
  // With this and the node lifecycle controller off, a busy machine cannot make the node lose its pods.
  "--disable-admission-plugins=TaintNodesByCondition",
];

const CLIENT_FLAGS = [
  "--kubeconfig=kubeconfig",
  "--secure-port=0",
  "--leader-elect=false",
  "--kube-api-qps=1000",
  "--kube-api-burst=2000",
];

const CONTROLLER_FLAGS = [
  "--controllers=*,-nodelifecycle",
  "--service-account-private-key-file=service-accounts.key",
  "--root-ca-file=ca.crt",
  // It would make /usr/libexec/kubernetes.
  "--flex-volume-plugin-dir=volume-plugins",
];

/** Starts etcd, the API server, the controller manager and the scheduler. */
export async function startControlPlane(
  sandbox: Sandbox,
  node: NodeDriver,
  options: StartOptions & { apiServerFlags?: readonly string[] },
): Promise<ControlPlane> {
  const { signal, onEvent } = options;
  const find = (name: string) => findProgram(name, { signal, onEvent });
  const etcdProgram = await find("etcd");
  const apiServerProgram = await find("kube-apiserver");
  const controllerProgram = await find("kube-controller-manager");
  const schedulerProgram = await find("kube-scheduler");

  const etcd = sandbox.start("etcd", [etcdProgram, ...ETCD_FLAGS], { ETCD_UNSUPPORTED_ARCH: process.arch });
  const [{ ca, token }, gates] = await Promise.all([
    writeCredentials(sandbox, node),
    featureGates(etcdProgram, apiServerProgram),
  ]);
  await etcd.ready(() => existsSync(join(sandbox.directory, ETCD_SOCKET)), signal);

  const accessAt = (port: number) => ({ server: `https://127.0.0.1:${port}`, ca, token });
  async function startApiServer(port: number, cancel?: AbortSignal): Promise<Daemon> {
    const flags = [...API_SERVER_FLAGS, ...gates, ...node.apiServerFlags, ...(options.apiServerFlags ?? [])];
    const daemon = node.start("kube-apiserver", [apiServerProgram, `--secure-port=${port}`, ...flags]);
    const isReady = async (expiry: AbortSignal) =>
      (await createApi(accessAt(port), { signal: expiry }).open("/readyz")).resume();
    // Until it has loaded its roles and tokens, it may refuse even its administrator.
    await daemon.ready((expiry) => isReady(expiry).catch(asTransient), cancel);
    return daemon;
  }
  const running = await onFreePort(sandbox, async (port) => {
    await node.publish(port);
    return { port, daemon: await startApiServer(port, signal) };
  });

  const access = accessAt(running.port);
  const kubeconfig = await sandbox.write("kubeconfig", formatKubeconfig(access, { token }));
  const controllers = node.start("kube-controller-manager", [
    controllerProgram,
    ...CLIENT_FLAGS,
    ...CONTROLLER_FLAGS,
  ]);
  const scheduler = node.start("kube-scheduler", [schedulerProgram, ...CLIENT_FLAGS]);
  const serially = createLimiter(1);

  return {
    ...access,
    kubeconfig,
    async controllersReady() {
      const api = createApi(access);
      await controllers.ready(() => api.get("/api/v1/namespaces/default/serviceaccounts/default"), signal);
      return scheduler.ready(() => true, signal);
    },
    restartApiServer: (whileDown) =>
      serially(async () => {
        await running.daemon.kill();
        try {
          await whileDown?.();
        } finally {
          running.daemon = await startApiServer(running.port);
        }
      }),
  };
}

function asTransient(error: Error): never {
  throw new Error(error.message);
}

async function writeCredentials(sandbox: Sandbox, { address }: NodeDriver) {
  const issuer = await createCertificate({ name: "Longshore test cluster CA", hosts: [] });
  const service = [
    SERVICE_RANGE.replace(/0\/\d+$/, "1"),
    "kubernetes.default.svc",
    "kubernetes.default",
    "kubernetes",
  ];
  const hosts = ["127.0.0.1", "localhost", ...service, ...(address ? [address] : [])];
  const server = await createCertificate({ name: "kube-apiserver", hosts, issuer });
  const token = randomBytes(24).toString("hex");
  const files = {
    "ca.crt": issuer.cert,
    "ca.key": issuer.key,
    "server.crt": server.cert,
    "server.key": server.key,
    "service-accounts.key": await createKey(),
    "tokens.csv": `${token},admin,admin,system:masters\n`,
  };
  await Promise.all(Object.entries(files).map(([file, text]) => sandbox.write(file, text)));
  return { ca: issuer.cert, token };
}

/** Kubernetes 1.34 added a feature that etcd 3.4 cannot serve, and older ones reject its feature gate. */
async function featureGates(etcd: string, apiServer: string): Promise<string[]> {
  const [store, kubernetes] = await Promise.all([
    versionOf("etcd", etcd),
    versionOf("kube-apiserver", apiServer),
  ]);
  const clashes = store.startsWith("3.4.") && Number(kubernetes.split(".")[1]) >= 34;
  return clashes ? ["--feature-gates=SizeBasedListCostEstimate=false"] : [];
}

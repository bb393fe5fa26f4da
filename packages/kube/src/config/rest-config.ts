import { readFile } from "node:fs/promises";
import { isIPv6 } from "node:net";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { isSecret, messageOf } from "@longshore/core";
import { proxyFor } from "@longshore/net";
import type { Clock } from "@longshore/waiter";
import type { ConnectOptions, KubeConfigLike } from "../cluster.js";
import {
  type ClusterEntry,
  configError,
  type Kubeconfig,
  parseKubeconfig,
  readKubeconfigs,
  type UserEntry,
} from "./kubeconfig.js";

/** Which server to reach, how, and as whom: client-go's `rest.Config`. */
export interface RestConfig {
  server: URL;
  /** The certificates that the server's is checked against, in place of the system's. */
  ca: Buffer | undefined;
  cluster: ClusterEntry;
  user: UserEntry;
  namespace: string;
  proxy: URL | undefined;
  env: Environment;
  /** The caller's own `KubeConfig`, which may have authenticators that no file describes. */
  client?: KubeConfigLike;
}

/** What authenticates a request. */
export interface Credentials {
  authorization?: string;
  /** What else an authenticator wants on each request. */
  headers?: Record<string, string>;
  cert?: string;
  key?: string;
  /** Milliseconds that they may be used for. */
  lifetime: number;
}

/** What fetching credentials may use. The signal fires when the cluster is closed. */
export interface CredentialContext {
  clock: Clock;
  signal: AbortSignal;
  warn: (subject: string, message: string) => void;
}

type Environment = Record<string, string | undefined>;

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

/** Loads the config from what was given, else from `KUBECONFIG` or `~/.kube/config`, else from the pod. */
export async function loadRestConfig(options: ConnectOptions): Promise<RestConfig> {
  const { kubeconfig, context, env = process.env } = options;
  if (isSecret(kubeconfig)) {
    const source = "given as a secret";
    return select(await parseKubeconfig(kubeconfig.reveal(), source), source, context, env);
  }
  if (typeof kubeconfig === "object") {
    const source = "given as a KubeConfig";
    const config = await parseKubeconfig(kubeconfig.exportConfig(), source);
    const selected = await select(config, source, context, env);
    // The object authenticates as the user of its own current context, and of no other.
    return (context ?? config.currentContext) === config.currentContext
      ? { ...selected, client: kubeconfig }
      : selected;
  }

  const named = kubeconfig ?? (env.KUBECONFIG === "" ? undefined : env.KUBECONFIG);
  const files = named?.split(delimiter).filter(Boolean) ?? [join(env.HOME ?? homedir(), ".kube", "config")];
  const source = files.join(", ");
  const config = await readKubeconfigs(files);
  // A mistyped path or context must not land a deployment in the cluster that the caller happens to run in.
  if (!config?.contexts.size && named === undefined && context === undefined && env.KUBERNETES_SERVICE_HOST) {
    return inCluster(env, options.serviceAccountDirectory ?? SERVICE_ACCOUNT);
  }
  if (config) return select(config, source, context, env);
  throw configError(source, `There is no kubeconfig at "${source}". Set KUBECONFIG, or pass \`kubeconfig\`.`);
}

async function select(
  config: Kubeconfig,
  source: string,
  wanted: string | undefined,
  env: Environment,
): Promise<RestConfig> {
  function entry<T>(entries: Map<string, T>, what: string, name: string | undefined): T {
    const found = entries.get(name ?? "");
    if (found) return found;
    const lacks = name ? `has no ${what} "${name}"` : `selects no ${what}`;
    const known = entries.size > 0 ? `Choose one of: ${[...entries.keys()].join(", ")}.` : "Add one.";
    throw configError(source, `The kubeconfig ${source} ${lacks}. ${known}`);
  }
  const context = entry(config.contexts, "context", wanted ?? config.currentContext);
  const cluster = entry(config.clusters, "cluster", context.cluster);
  // Over plain HTTP, as with `kubectl proxy`, no user is needed, so a missing one is no error.
  const anonymous =
    !config.users.has(context.user ?? "") && (!context.user || cluster.server?.startsWith("http:"));
  const user = anonymous ? {} : entry(config.users, "user", context.user);
  return toRestConfig(source, cluster, user, env, context.namespace);
}

async function inCluster(env: Environment, directory: string): Promise<RestConfig> {
  const { KUBERNETES_SERVICE_HOST: host = "", KUBERNETES_SERVICE_PORT: port = "443" } = env;
  const cluster = {
    server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
    "certificate-authority": join(directory, "ca.crt"),
  };
  const mounted = await readFile(join(directory, "namespace"), "utf8").catch(() => "");
  const namespace = [env.POD_NAMESPACE, mounted.trim()].find(Boolean);
  return toRestConfig("of the pod", cluster, { tokenFile: join(directory, "token") }, env, namespace);
}

async function toRestConfig(
  source: string,
  cluster: ClusterEntry,
  user: UserEntry,
  env: Environment,
  namespace = "",
): Promise<RestConfig> {
  const address = cluster.server ?? "";
  // kubectl reads a bare `host:port` as plain HTTP. With a CA or credentials, only HTTPS can have been meant.
  const secure = [...Object.keys(cluster), ...Object.keys(user)].some(
    (key) => !["server", "origin"].includes(key),
  );
  const url = address.includes("://") ? address : `${secure ? "https" : "http"}://${address}`;
  if (!/^https?:/i.test(url) || !URL.canParse(url)) {
    throw configError(
      source,
      `The cluster in the kubeconfig ${source} needs an https:// URL as its \`server\`.`,
    );
  }
  const ca = await dataOrFile(cluster["certificate-authority-data"], cluster["certificate-authority"]);
  const server = new URL(url);
  const proxy = selectProxy(server, env, cluster["proxy-url"]);
  return { server, ca, cluster, user, namespace: namespace || "default", proxy, env };
}

/** The kubeconfig's `proxy-url`, to which `NO_PROXY` does not apply, else the environment's proxy. */
export function selectProxy(server: URL, env: Environment, proxyUrl?: string): URL | undefined {
  try {
    return proxyFor(server, proxyUrl ? { proxy: proxyUrl, noProxy: "" } : { env });
  } catch (error) {
    throw configError("proxy", `Cannot connect to ${server.origin}. ${messageOf(error)}`);
  }
}

/** What a kubeconfig gives either in base64 or as a path. */
export async function dataOrFile(
  data: string | undefined,
  file: string | undefined,
): Promise<Buffer | undefined> {
  if (data) return Buffer.from(data, "base64");
  if (!file) return undefined;
  try {
    return await readFile(file);
  } catch (error) {
    throw configError(
      file,
      `Cannot read ${file}, which the connection to the cluster needs: ${messageOf(error)}`,
      error,
    );
  }
}

const base64 = (data: Buffer | string | undefined) => data && Buffer.from(data).toString("base64");

/** A kubeconfig that needs no other file or program, with the current credentials. */
export function exportKubeconfig(config: RestConfig, credentials: Credentials): string {
  const insecure = config.cluster["insecure-skip-tls-verify"];
  const cluster: ClusterEntry = {
    server: config.server.href.replace(/\/$/, ""),
    // kubectl refuses to have both.
    "certificate-authority-data": insecure ? undefined : base64(config.ca),
    "insecure-skip-tls-verify": insecure,
    "tls-server-name": config.cluster["tls-server-name"],
    "proxy-url": config.proxy?.href,
  };
  const user: UserEntry = {
    ...loginOf(credentials.authorization),
    "client-certificate-data": base64(credentials.cert),
    "client-key-data": base64(credentials.key),
    as: config.user.as,
    "as-uid": config.user["as-uid"],
    "as-groups": config.user["as-groups"],
    "as-user-extra": config.user["as-user-extra"],
  };
  const name = "longshore";
  return JSON.stringify({
    apiVersion: "v1",
    kind: "Config",
    "current-context": name,
    contexts: [{ name, context: { cluster: name, user: name, namespace: config.namespace } }],
    clusters: [{ name, cluster }],
    users: [{ name, user }],
  });
}

function loginOf(authorization = ""): UserEntry {
  const [scheme, value = ""] = authorization.split(" ");
  if (scheme !== "Basic") return value ? { token: value } : {};
  const [username, ...password] = Buffer.from(value, "base64").toString().split(":");
  return { username, password: password.join(":") };
}

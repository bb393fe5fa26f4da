import { readFile } from "node:fs/promises";
import { isIPv6 } from "node:net";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { isSecret, messageOf } from "@longshore/core";
import type { ConnectOptions, KubeConfigLike } from "../connect-options.js";
import {
  type ClusterEntry,
  configError,
  type Kubeconfig,
  parseKubeconfig,
  readKubeconfigs,
  type UserEntry,
} from "./kubeconfig.js";

/** Which server to reach, and as whom. */
export interface Profile {
  server: URL;
  /** The certificates that the server's is checked against, in place of the system's. */
  ca: Buffer | undefined;
  cluster: ClusterEntry;
  user: UserEntry;
  namespace: string;
  /** The caller's own `KubeConfig`, which may have authenticators that no file describes. */
  client?: KubeConfigLike;
}

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

/** Finds the profile: in what was given, else in `KUBECONFIG` or `~/.kube/config`, else in the pod. */
export async function loadProfile(options: ConnectOptions): Promise<Profile> {
  const { kubeconfig, context, env = process.env } = options;
  if (isSecret(kubeconfig)) {
    const source = "given as a secret";
    return select(await parseKubeconfig(kubeconfig.reveal(), source), source, context);
  }
  if (typeof kubeconfig === "object") {
    const source = "given as a KubeConfig";
    const config = await parseKubeconfig(kubeconfig.exportConfig(), source);
    const profile = await select(config, source, context);
    // The object authenticates as the user of its own current context, and of no other.
    return (context ?? config.currentContext) === config.currentContext
      ? { ...profile, client: kubeconfig }
      : profile;
  }

  const named = kubeconfig ?? (env.KUBECONFIG === "" ? undefined : env.KUBECONFIG);
  const files = named?.split(delimiter).filter(Boolean) ?? [join(env.HOME ?? homedir(), ".kube", "config")];
  const source = files.join(", ");
  const config = await readKubeconfigs(files);
  if (config) return select(config, source, context);
  // A mistyped path or context must not land a deployment in the cluster that the caller happens to run in.
  if (named === undefined && context === undefined && env.KUBERNETES_SERVICE_HOST) {
    return inCluster(env, options.serviceAccountDirectory ?? SERVICE_ACCOUNT);
  }
  throw configError(source, `There is no kubeconfig at "${source}". Set KUBECONFIG, or pass \`kubeconfig\`.`);
}

async function select(config: Kubeconfig, source: string, wanted: string | undefined): Promise<Profile> {
  function entry<T>(entries: Map<string, T>, what: string, name: string | undefined): T {
    const found = entries.get(name ?? "");
    if (found) return found;
    const lacks = name ? `has no ${what} "${name}"` : `selects no ${what}`;
    const known = entries.size > 0 ? `Choose one of: ${[...entries.keys()].join(", ")}.` : "Add one.";
    throw configError(source, `The kubeconfig ${source} ${lacks}. ${known}`);
  }
  const context = entry(config.contexts, "context", wanted ?? config.currentContext);
  const cluster = entry(config.clusters, "cluster", context.cluster);
  const user = context.user ? entry(config.users, "user", context.user) : {};
  return toProfile(source, cluster, user, context.namespace);
}

async function inCluster(env: Record<string, string | undefined>, directory: string): Promise<Profile> {
  const { KUBERNETES_SERVICE_HOST: host = "", KUBERNETES_SERVICE_PORT: port = "443" } = env;
  const cluster = {
    server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
    "certificate-authority": join(directory, "ca.crt"),
  };
  const mounted = await readFile(join(directory, "namespace"), "utf8").catch(() => "");
  const namespace = [env.POD_NAMESPACE, mounted.trim()].find(Boolean);
  return toProfile("of the pod", cluster, { tokenFile: join(directory, "token") }, namespace);
}

async function toProfile(
  source: string,
  cluster: ClusterEntry,
  user: UserEntry,
  namespace = "",
): Promise<Profile> {
  const address = cluster.server ?? "";
  const url = address.includes("://") ? address : `https://${address}`;
  if (!/^https?:/.test(url) || !URL.canParse(url)) {
    throw configError(
      source,
      `The cluster in the kubeconfig ${source} needs an https:// URL as its \`server\`.`,
    );
  }
  const ca = await dataOrFile(cluster["certificate-authority-data"], cluster["certificate-authority"]);
  return { server: new URL(url), ca, cluster, user, namespace: namespace || "default" };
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

import { readFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { LongshoreError, messageOf } from "@longshore/core";
import { codeOf, isRecord } from "@longshore/core/internal";

/** A kubeconfig's `clusters[].cluster`. */
export interface ClusterEntry {
  server?: string;
  "certificate-authority"?: string;
  "certificate-authority-data"?: string;
  "insecure-skip-tls-verify"?: boolean;
  "tls-server-name"?: string;
  "proxy-url"?: string;
  "disable-compression"?: boolean;
  extensions?: { name?: string; extension?: unknown }[];
}

/** A kubeconfig's `users[].user.exec`. */
export interface ExecEntry {
  apiVersion?: string;
  command?: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  installHint?: string;
  provideClusterInfo?: boolean;
  interactiveMode?: string;
}

/** A kubeconfig's `users[].user`. */
export interface UserEntry {
  token?: string;
  tokenFile?: string;
  /** As `@kubernetes/client-node` spells it. */
  "token-file"?: string;
  username?: string;
  password?: string;
  "client-certificate"?: string;
  "client-certificate-data"?: string;
  "client-key"?: string;
  "client-key-data"?: string;
  exec?: ExecEntry;
  "auth-provider"?: { name?: string; config?: { tokenFile?: string } };
  as?: string;
  "as-uid"?: string;
  "as-groups"?: string[];
  "as-user-extra"?: Record<string, string[]>;
}

/** A kubeconfig, with its paths made absolute. */
export interface Kubeconfig {
  currentContext: string | undefined;
  clusters: Map<string, ClusterEntry>;
  users: Map<string, UserEntry>;
  contexts: Map<string, { cluster?: string; user?: string; namespace?: string }>;
}

/** The error for a kubeconfig that cannot be used. */
export const configError = (subject: string, message: string, cause?: unknown): LongshoreError =>
  new LongshoreError("KUBE_CONFIG", message, { subject, cause });

/**
 * Reads and merges files as kubectl does: a missing one is passed over, and the first to define a name wins.
 * Undefined if none exists.
 */
export async function readKubeconfigs(files: readonly string[]): Promise<Kubeconfig | undefined> {
  const configs = (await Promise.all(files.map(readKubeconfig))).filter((config) => config !== undefined);
  if (configs.length === 0) return undefined;
  const lastFirst = configs.toReversed();
  return {
    currentContext: configs.find((config) => config.currentContext)?.currentContext,
    clusters: new Map(lastFirst.flatMap((config) => [...config.clusters])),
    users: new Map(lastFirst.flatMap((config) => [...config.users])),
    contexts: new Map(lastFirst.flatMap((config) => [...config.contexts])),
  };
}

async function readKubeconfig(file: string): Promise<Kubeconfig | undefined> {
  let text;
  try {
    text = await readFile(file, "utf8");
  } catch (error) {
    if (codeOf(error) === "ENOENT") return undefined;
    throw configError(file, `Cannot read the kubeconfig ${file}: ${messageOf(error)}`, error);
  }
  return parseKubeconfig(text, file, dirname(file));
}

/** Parses YAML or JSON. Relative paths in it start at `directory`. */
export async function parseKubeconfig(text: string, source: string, directory = "."): Promise<Kubeconfig> {
  const document = (await parseDocument(text, source)) ?? {};
  if (!isRecord(document)) {
    throw configError(source, `${source} is not a kubeconfig: expected clusters, users and contexts.`);
  }
  const current = document["current-context"];
  const config: Kubeconfig = {
    currentContext: typeof current === "string" ? current : undefined,
    clusters: byName(document.clusters, "cluster"),
    users: byName(document.users, "user"),
    contexts: byName(document.contexts, "context"),
  };

  const anchor = <Key extends string>(entry: Partial<Record<Key, string>>, ...keys: Key[]) => {
    for (const key of keys) {
      const path = entry[key];
      if (typeof path === "string" && path !== "") entry[key] = resolve(directory, path);
    }
  };
  for (const cluster of config.clusters.values()) anchor(cluster, "certificate-authority");
  for (const user of config.users.values()) {
    if (!user.token) user.tokenFile ??= user["token-file"];
    anchor(user, "client-certificate", "client-key", "tokenFile");
    // A bare command is looked for on PATH.
    if (user.exec && /[/\\]/.test(user.exec.command ?? "")) anchor(user.exec, "command");
  }
  return config;
}

async function parseDocument(text: string, source: string): Promise<unknown> {
  try {
    return JSON.parse(text);
  } catch {
    const { load, YAMLException } = await import("js-yaml");
    try {
      return load(text, { json: true });
    } catch (error) {
      // The parser's own message quotes the lines around the fault, which may hold a credential.
      const line =
        error instanceof YAMLException ? (error.mark as { line: number } | undefined)?.line : undefined;
      const where = line === undefined ? "" : ` near line ${line + 1}`;
      throw configError(source, `The kubeconfig ${source} is not valid YAML${where}. Correct it.`);
    }
  }
}

function byName(list: unknown, key: string): Map<string, Record<string, unknown>> {
  const entries = Array.isArray(list) ? list.filter(isRecord) : [];
  const named = new Map<string, Record<string, unknown>>();
  for (const { name, [key]: entry } of entries)
    if (!named.has(String(name))) named.set(String(name), isRecord(entry) ? entry : {});
  return named;
}

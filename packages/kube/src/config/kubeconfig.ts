import { readFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { isLongshoreError, LongshoreError, messageOf } from "@longshore/core";
import { codeOf, isRecord } from "@longshore/core/internal";
import { decodeText, type Origin } from "@longshore/yaml/text";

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
  env?: { name: string; value?: string | null }[] | null;
  installHint?: string;
  provideClusterInfo?: boolean;
  interactiveMode?: string;
}

/** A kubeconfig's `users[].user`. */
export interface UserEntry {
  token?: string;
  tokenFile?: string;
  /** As `@kubernetes/client-node` writes it. */
  "token-file"?: string;
  username?: string;
  password?: string;
  "client-certificate"?: string;
  "client-certificate-data"?: string;
  "client-key"?: string;
  "client-key-data"?: string;
  exec?: ExecEntry;
  "auth-provider"?: { name?: string; config?: Record<string, string | undefined> };
  as?: string;
  "as-uid"?: string;
  "as-groups"?: string[];
  "as-user-extra"?: Record<string, string[]>;
  /** Where the user is defined, if in a file. It is not a field of the format. */
  origin?: { file: string; name: string };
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
 * Reads and merges files as kubectl does: a missing one is skipped, and the first to define a name wins.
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
  let content;
  try {
    content = await readFile(file);
  } catch (error) {
    if (codeOf(error) === "ENOENT") return undefined;
    throw configError(file, `Cannot read the kubeconfig ${file}: ${messageOf(error)}`, error);
  }
  return parseKubeconfig(content, file, resolve(file));
}

/** Parses YAML or JSON. Relative paths start at the directory of `file`. */
export async function parseKubeconfig(
  content: string | Uint8Array,
  source: string,
  file?: string,
): Promise<Kubeconfig> {
  const directory = file ? dirname(file) : ".";
  const document = await parseDocument(content).catch((error: unknown) => {
    const line = isLongshoreError(error) && (error.details as Origin | undefined)?.line;
    const message = `The kubeconfig ${source} is not valid YAML${line ? ` near line ${line}` : ""}. Correct it.`;
    throw configError(source, message, error);
  });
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
  for (const [name, user] of config.users) {
    user.origin = file ? { file, name } : undefined;
    if (!user.token) user.tokenFile ??= user["token-file"];
    anchor(user, "client-certificate", "client-key", "tokenFile");
    // A bare command is looked for on PATH.
    if (user.exec && /[/\\]/.test(user.exec.command ?? "")) anchor(user.exec, "command");
  }
  return config;
}

/** The first document of JSON or YAML, in UTF-8 or UTF-16. Its errors never quote the text, which holds credentials. */
export async function parseDocument(content: string | Uint8Array): Promise<unknown> {
  const file = "kubeconfig";
  const text = decodeText(content, file);
  try {
    return JSON.parse(text) ?? {};
  } catch {
    const { parseYaml } = await import("@longshore/yaml");
    // kubectl stops at the end of the first document, so what follows need not be valid.
    const start = text.search(/^(?!\s*(#|$)|%|---\s*(#|$))/m);
    const length = text.slice(start + 1).search(/^(---|\.\.\.)(\s|$)/m);
    const first = length === -1 ? text : text.slice(0, start + 1 + length);
    return parseYaml(first, { file, line: 1 }, { round: true, lenient: true })[0]?.value ?? {};
  }
}

function byName(list: unknown, key: string): Map<string, Record<string, unknown>> {
  const entries = Array.isArray(list) ? list.filter(isRecord) : [];
  const named = new Map<string, Record<string, unknown>>();
  for (const { name, [key]: entry } of entries)
    if (!named.has(String(name))) named.set(String(name), isRecord(entry) ? entry : {});
  return named;
}

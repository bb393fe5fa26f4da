// What `helm repo add` and `helm registry login` have stored. These files are only read.
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { LongshoreError, messageOf, secret } from "@longshore/core";
import { codeOf, isRecord, own } from "@longshore/core/internal";
import type { HostOptions } from "@longshore/net";
import { parseYaml } from "@longshore/yaml";
import { decodeText, unreadable } from "@longshore/yaml/text";
import { type ChartAccess, SCHEME } from "./source.js";

/** An entry of `repositories.yaml`. */
export interface HelmRepository {
  name: string;
  url: string;
  credentials: ChartAccess["credentials"];
  passCredentials: boolean;
  insecureSkipTlsVerify: boolean;
  /** Each is a path, or empty. */
  caFile: string;
  certFile: string;
  keyFile: string;
}

function configPath(...parts: string[]): string {
  const { HELM_CONFIG_HOME, XDG_CONFIG_HOME, APPDATA = "" } = process.env;
  const inHome = join(homedir(), process.platform === "darwin" ? "Library/Preferences" : ".config");
  const base = XDG_CONFIG_HOME || (process.platform === "win32" ? APPDATA : inHome);
  return join(HELM_CONFIG_HOME || join(base, "helm"), ...parts);
}

/** The path of Helm's logins, which have the format of Docker's. */
export const helmRegistryConfig = (): string =>
  process.env.HELM_REGISTRY_CONFIG || configPath("registry", "config.json");

/** The repository with a name (`stable`, `@stable` or `alias:stable`), or the closest one that a URL lies under. */
export async function findRepository(nameOrUrl: string): Promise<HelmRepository | undefined> {
  const repositories = await readRepositories();
  if (!SCHEME.test(nameOrUrl))
    return repositories.find(({ name }) => name === nameOrUrl.replace(/^(@|alias:)/, ""));
  if (!URL.canParse(nameOrUrl)) return undefined;
  const { href } = new URL(nameOrUrl);
  return repositories
    .filter(({ url }) => URL.canParse(url) && href.startsWith(new URL(url).href.replace(/\/?$/, "/")))
    .sort((a, b) => b.url.length - a.url.length)[0];
}

async function readRepositories(): Promise<HelmRepository[]> {
  const file = process.env.HELM_REPOSITORY_CONFIG || configPath("repositories.yaml");
  const data = await readFile(file).catch((error: unknown) => {
    // A container's user often has no home that it may enter.
    if (["ENOENT", "ENOTDIR", "EACCES"].includes(codeOf(error) ?? "")) return "";
    throw unreadable(file, error);
  });
  const [document] = parseYaml(decodeText(data, file), { file, line: 1 }, { round: true, lenient: true });
  const entries = own(document?.value, "repositories");
  return (Array.isArray(entries) ? entries : []).filter(isRecord).map((entry) => {
    const field = (name: string) => String((entry[name] as string | number | null | undefined) ?? "");
    const [username, password] = [field("username"), field("password")];
    return {
      name: field("name"),
      url: field("url"),
      credentials: username && password ? { username, password: secret(password) } : undefined,
      passCredentials: entry.pass_credentials_all === true,
      insecureSkipTlsVerify: entry.insecure_skip_tls_verify === true,
      caFile: field("caFile"),
      certFile: field("certFile"),
      keyFile: field("keyFile"),
    };
  });
}

/** A repository's TLS settings, for its own host alone. */
export async function tlsOptions(repository: HelmRepository): Promise<Record<string, HostOptions>> {
  const { name, url, caFile, certFile, keyFile, insecureSkipTlsVerify } = repository;
  const read = async (file: string) =>
    file === ""
      ? undefined
      : readFile(file).catch((cause: unknown) => {
          const message = `Cannot read a TLS file of the Helm repository ${name}: ${messageOf(cause)}. Add the repository again with \`helm repo add --force-update\`.`;
          throw new LongshoreError("CHART_FETCH_FAILED", message, { subject: name, cause });
        });
  const [ca, cert, key] = await Promise.all([caFile, certFile, keyFile].map(read));
  return { [new URL(url).host]: { ca, cert, key, insecureSkipTlsVerify } };
}

import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, delimiter, join } from "node:path";
import { invalidInput, type MaybeSecret, revealAll } from "@longshore/core";
import { codeOf, isRecord } from "@longshore/core/internal";
import { canonicalHost, type Environment, parseJson } from "@longshore/net";
import {
  type CredentialRequest,
  type CredentialSource,
  matchingEntries,
  type RegistryCredentials,
} from "./credentials.js";

/** The files in which Docker and Podman keep logins, in the order in which they are tried. */
export function configFiles(env: Environment): string[] {
  const home = env.HOME || homedir();
  const files = [
    env.REGISTRY_AUTH_FILE,
    join(env.DOCKER_CONFIG || join(home, ".docker"), "config.json"),
    env.XDG_RUNTIME_DIR && join(env.XDG_RUNTIME_DIR, "containers", "auth.json"),
    join(env.XDG_CONFIG_HOME || join(home, ".config"), "containers", "auth.json"),
  ];
  return [...new Set(files.filter((file): file is string => Boolean(file)))];
}

/**
 * Reads credentials from a file like Docker's `config.json`, and from its credential helpers. The file is not
 * cached.
 */
export function dockerConfigCredentials(
  file: string,
  env: Readonly<Record<string, string | undefined>> = process.env,
): CredentialSource {
  return {
    name: file,
    async get(request) {
      const config = lowerCaseKeys(await readConfig(file));
      // Podman's file scopes a login to the path in its key. Docker's does not.
      const auths = (basename(file) === "auth.json" ? matchingEntries : dockerEntries)(
        recordOf(config.auths),
        request,
      );
      const helpers = recordOf(config.credhelpers);
      const [helperKey, ownHelper] = matchingEntries(helpers, request)[0] ?? [];
      const helper = ownHelper ?? config.credsstore;
      const usual = request.registry === "docker.io" ? "https://index.docker.io/v1/" : request.registry;
      if (typeof helper !== "string" || helper === "") {
        const hasLogins = Object.keys({ ...recordOf(config.auths), ...helpers }).length > 0;
        if (hasLogins || basename(file) !== "config.json") return storedLogin(auths);
        return askDefaultHelper(usual, env, request.signal);
      }

      // A helper knows a login by the exact key under which it was saved.
      const saved = auths.map(([key]) => key);
      for (const server of new Set([...saved, usual, helperKey ?? usual])) {
        const found = await askHelper(helper, server, env, request.signal).catch((error: unknown) => {
          const stored = storedLogin(auths);
          if (stored) return stored;
          throw error;
        });
        if (found) return found;
      }
      return storedLogin(auths);
    },
  };
}

/** The logins in `DOCKER_AUTH_CONFIG`, which Docker reads before its file, and which GitLab CI sets. */
export function environmentCredentials({ DOCKER_AUTH_CONFIG: json }: Environment): CredentialSource[] {
  const get: CredentialSource["get"] = (request) => {
    const config = parseJson(json ?? "");
    if (!isRecord(config)) throw new Error("it is not a JSON object");
    return storedLogin(dockerEntries(recordOf(lowerCaseKeys(config).auths), request));
  };
  return json ? [{ name: "DOCKER_AUTH_CONFIG", get }] : [];
}

/**
 * Reads credentials from a Kubernetes image pull secret: the Secret itself, or the content of its `.dockerconfigjson`
 * or `.dockercfg` as a string, bytes or an object. Credential helpers that it names are never run.
 */
export function pullSecretCredentials(content: MaybeSecret<string | Uint8Array | object>): CredentialSource {
  const config = unwrap(revealAll(content));
  const auths = isRecord(config) ? (config.auths ?? config) : undefined;
  if (!isRecord(auths) || !Object.values(auths).every(isRecord)) {
    const message =
      "expected a Secret of type kubernetes.io/dockerconfigjson, or the JSON in its .dockerconfigjson";
    throw invalidInput("a pull secret", [{ path: "", message }]);
  }
  return { name: "a pull secret", get: (request) => storedLogin(matchingEntries(auths, request)) };
}

function unwrap(content: unknown): unknown {
  if (typeof content === "string") return parseJson(content) ?? parseJson(Buffer.from(content, "base64"));
  if (content instanceof Uint8Array) return parseJson(Buffer.from(content));
  if (!isRecord(content) || !(content.data ?? content.stringData)) return content;
  const data = { ...recordOf(content.data), ...recordOf(content.stringData) };
  return unwrap(data[".dockerconfigjson"] ?? data[".dockercfg"]);
}

const recordOf = (value: unknown) => (isRecord(value) ? value : {});

async function readConfig(file: string): Promise<Record<string, unknown>> {
  const text = await readFile(file, "utf8").catch((error: unknown) => {
    if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return "";
    throw error;
  });
  const config = parseJson(text.trim() || "{}");
  if (!isRecord(config)) throw new Error("it is not a JSON object");
  return config;
}

/** Go reads the names of JSON fields in any case. */
const lowerCaseKeys = (value: unknown) =>
  Object.fromEntries(Object.entries(recordOf(value)).map(([key, field]) => [key.toLowerCase(), field]));

/** The closest entries, and then as in Docker any whose key has the host, whatever its scheme, user or path. */
function dockerEntries(auths: Record<string, unknown>, request: CredentialRequest): [string, unknown][] {
  const hostOf = (key: string) =>
    canonicalHost(/^(?:[a-z][\w+.-]*:\/\/(?:[^/]*@)?)?([^/?#]*)/i.exec(key)?.[1] ?? "");
  const onHost = Object.entries(auths).filter(
    // Docker Desktop keeps tokens for its own services under Docker Hub's host.
    ([key]) => hostOf(key) === request.registry && !/\/v1\/(access|refresh)-token$/.test(key),
  );
  return [...new Map([...matchingEntries(auths, request), ...onHost])];
}

const storedLogin = (entries: [string, unknown][]): RegistryCredentials | undefined =>
  entries.map(([, entry]) => loginOf(lowerCaseKeys(entry))).find(Boolean);

function loginOf(entry: Record<string, unknown>): RegistryCredentials | undefined {
  const field = (name: string) => (typeof entry[name] === "string" ? entry[name] : "");
  if (field("identitytoken")) return { refreshToken: field("identitytoken") };
  if (field("registrytoken")) return { token: field("registrytoken") };
  const login = Buffer.from(field("auth"), "base64").toString();
  const colon = login.indexOf(":");
  if (colon !== -1)
    return { username: login.slice(0, colon), password: login.slice(colon + 1).replace(/^\0+|\0+$/g, "") };
  return field("username") ? { username: field("username"), password: field("password") } : undefined;
}

/** Long enough for a person to unlock a keychain. */
const TIMEOUT = 60_000;

/** With no logins configured, Docker uses the system's store if its helper is installed. */
async function askDefaultHelper(
  server: string,
  env: Environment,
  signal: AbortSignal | undefined,
): Promise<RegistryCredentials | undefined> {
  const isInstalled = (program: string) =>
    (env.PATH?.split(delimiter) ?? []).some((dir) =>
      ["", ".exe"].some((end) => existsSync(join(dir, program + end))),
    );
  const byPlatform: Partial<Record<string, string>> = { darwin: "osxkeychain", win32: "wincred" };
  const name = byPlatform[process.platform] ?? (isInstalled("pass") ? "pass" : "secretservice");
  if (!isInstalled(`docker-credential-${name}`)) return undefined;
  // Nobody asked for this store, so one that was never set up is no failure.
  return askHelper(name, server, env, signal).catch(() => undefined);
}

/** Runs `docker-credential-<name> get`. Gives undefined if the helper has no login for the server. */
export async function askHelper(
  name: string,
  server: string,
  env: Environment,
  signal: AbortSignal | undefined,
): Promise<RegistryCredentials | undefined> {
  if (!/^[\w.-]+$/.test(name))
    throw new Error(`${JSON.stringify(name)} is not the name of a credential helper`);
  const program = `docker-credential-${name}`;
  const { execFile } = await import("node:child_process");
  const { error, stdout, stderr } = await new Promise<{
    error: Error | null;
    stdout: string;
    stderr: string;
  }>((resolve) => {
    const options = { env, signal, timeout: TIMEOUT, killSignal: "SIGKILL", windowsHide: true } as const;
    const child = execFile(program, ["get"], options, (error, stdout, stderr) =>
      resolve({ error, stdout, stderr }),
    );
    // A helper may exit without reading.
    child.stdin?.on("error", () => undefined).end(server);
  });

  if (codeOf(error) === "ENOENT") throw new Error(`${program} is not on PATH`);
  if (error) {
    if (/credentials not found/i.test(stdout + stderr)) return undefined;
    // Helpers complain on standard output, but JSON there may be a login.
    const reason = (stderr.trim() || (stdout.includes("{") ? "" : stdout.trim())).split("\n")[0];
    throw new Error(`${program} failed${reason ? `: ${reason.slice(0, 200)}` : ""}`);
  }
  const answer = parseJson(stdout);
  if (!isRecord(answer)) throw new Error(`${program} did not answer in JSON`);
  const { Username: username, Secret: password } = answer;
  if (typeof username !== "string" || typeof password !== "string" || password === "") return undefined;
  return username === "<token>" ? { refreshToken: password } : { username, password };
}

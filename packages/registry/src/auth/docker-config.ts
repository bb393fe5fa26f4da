import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { invalidInput, type MaybeSecret, revealAll } from "@longshore/core";
import { codeOf, isRecord } from "@longshore/core/internal";
import { type Environment, parseJson } from "@longshore/net";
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

/** The logins in a file like Docker's `config.json`, and in the helpers that it names. It is read anew each time. */
export function dockerConfigCredentials(
  file: string,
  env: Readonly<Record<string, string | undefined>> = process.env,
): CredentialSource {
  return {
    name: file,
    async get(request) {
      const config = await readConfig(file);
      const auths = recordOf(config.auths);
      const [helperKey, ownHelper] = matchingEntries(recordOf(config.credHelpers), request)[0] ?? [];
      const helper = ownHelper ?? config.credsStore;
      if (typeof helper !== "string" || helper === "") return storedLogin(auths, request);

      // A helper knows a login by the exact key under which it was saved.
      const usual = request.registry === "docker.io" ? "https://index.docker.io/v1/" : request.registry;
      const saved = matchingEntries(auths, request).map(([key]) => key);
      for (const server of new Set([...saved, usual, helperKey ?? usual])) {
        const found = await askHelper(helper, server, env, request.signal).catch((error: unknown) => {
          const stored = storedLogin(auths, request);
          if (stored) return stored;
          throw error;
        });
        if (found) return found;
      }
      return storedLogin(auths, request);
    },
  };
}

/**
 * The logins in a Kubernetes pull secret: the Secret itself, or the content of its `.dockerconfigjson` or
 * `.dockercfg`, as text, bytes or an object. A helper that it names is never run.
 */
export function pullSecretCredentials(content: MaybeSecret<string | Uint8Array | object>): CredentialSource {
  const config = unwrap(revealAll(content));
  const auths = isRecord(config) ? (config.auths ?? config) : undefined;
  if (!isRecord(auths) || !Object.values(auths).every(isRecord)) {
    const message =
      "expected a Secret of type kubernetes.io/dockerconfigjson, or the JSON in its .dockerconfigjson";
    throw invalidInput("a pull secret", [{ path: "", message }]);
  }
  return { name: "a pull secret", get: (request) => storedLogin(auths, request) };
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

function storedLogin(
  auths: Record<string, unknown>,
  request: CredentialRequest,
): RegistryCredentials | undefined {
  return matchingEntries(auths, request)
    .map(([, entry]) => loginOf(recordOf(entry)))
    .find(Boolean);
}

function loginOf(entry: Record<string, unknown>): RegistryCredentials | undefined {
  const field = (name: string) => (typeof entry[name] === "string" ? entry[name] : "");
  if (field("identitytoken")) return { refreshToken: field("identitytoken") };
  if (field("registrytoken")) return { token: field("registrytoken") };
  const login = Buffer.from(field("auth"), "base64").toString();
  const colon = login.indexOf(":");
  if (colon !== -1) return { username: login.slice(0, colon), password: login.slice(colon + 1) };
  return field("username") ? { username: field("username"), password: field("password") } : undefined;
}

/** Long enough for a person to unlock a keychain. */
const TIMEOUT = 60_000;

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

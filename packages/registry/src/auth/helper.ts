import { codeOf, isRecord } from "@longshore/core/internal";
import { parseJson } from "@longshore/net";
import type { RegistryCredentials } from "./credentials.js";

export type Environment = Readonly<Record<string, string | undefined>>;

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
    const complaint = (stderr.trim() || (stdout.includes("{") ? "" : stdout.trim())).split("\n")[0];
    throw new Error(`${program} failed${complaint ? `: ${complaint.slice(0, 200)}` : ""}`);
  }
  const answer = parseJson(stdout);
  if (!isRecord(answer)) throw new Error(`${program} did not answer in JSON`);
  const { Username: username, Secret: password } = answer;
  if (typeof username !== "string" || typeof password !== "string" || password === "") return undefined;
  return username === "<token>" ? { refreshToken: password } : { username, password };
}

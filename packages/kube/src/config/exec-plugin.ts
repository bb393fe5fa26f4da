import { once } from "node:events";
import { text as readText } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { abortable, LongshoreError, messageOf } from "@longshore/core";
import { codeOf, isRecord, throwIfAborted } from "@longshore/core/internal";
import type { CredentialContext, Credentials } from "./credentials.js";
import type { ExecEntry } from "./kubeconfig.js";
import type { Profile } from "./profile.js";

// Renewing a little early keeps a request from setting out with a token that expires on the way.
const MARGIN = 10_000;
// Long enough for a login in a browser.
const PATIENCE = 300_000;
// How long the last words of a plugin that has failed may take to arrive.
const LAST_WORDS = 1000;

/** Runs a credential plugin by the `client.authentication.k8s.io` protocol, without a terminal. */
export async function runExecPlugin(
  exec: ExecEntry,
  profile: Profile,
  context: CredentialContext,
): Promise<Credentials> {
  const status = statusOf(await run(exec, profile, context));
  const text = (field: string) => (typeof status[field] === "string" ? status[field].trim() : "");
  const [token, cert, key] = [text("token"), text("clientCertificateData"), text("clientKeyData")];
  if (!token && !(cert && key)) {
    throw failure(exec, "printed no ExecCredential with a token, or with a certificate and its key");
  }
  const left = Date.parse(text("expirationTimestamp")) - context.clock.now();
  return {
    ...(token && { authorization: `Bearer ${token}` }),
    ...(cert && key && { cert, key }),
    // With no expiry, they are good until the server refuses them.
    lifetime: Number.isNaN(left) ? Infinity : Math.max(left - MARGIN, left / 2),
  };
}

async function run(
  exec: ExecEntry,
  profile: Profile,
  { env, signal, warn }: CredentialContext,
): Promise<string> {
  const { command } = exec;
  if (!command) throw failure(exec, "has no `command`");
  if (exec.interactiveMode === "Always") throw failure(exec, "needs a terminal (`interactiveMode: Always`)");
  const { spawn } = await import("node:child_process");
  const own = Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value]));
  throwIfAborted(signal);
  const child = spawn(command, exec.args ?? [], {
    env: { ...env, ...own, KUBERNETES_EXEC_INFO: JSON.stringify(execInfo(exec, profile)) },
    stdio: ["ignore", "pipe", "pipe"],
    signal,
  });
  const exited = once(child, "exit").catch((error: unknown) => {
    // The error is not kept as a cause: it repeats the arguments, which may hold a client secret.
    throw codeOf(error) === "ENOENT"
      ? failure(exec, "is not installed", exec.installHint ?? "Install it.")
      : failure(exec, `could not be run: ${messageOf(error)}`);
  });
  const output = readText(child.stdout).catch(() => "");
  let said = "";
  // This is where a plugin shows the address and the code of a login that it then waits for.
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    said = (said + text).slice(-2000);
    if (text.trim()) warn(command, `The credential plugin "${command}" says: ${text.trim()}`);
  });
  const drained = new Promise((resolve) => child.stderr.once("close", resolve));
  const timer = setTimeout(() => child.kill("SIGKILL"), PATIENCE);

  try {
    const [code, killedBy] = (await exited) as [number | null, string];
    // The end of stderr is not awaited: a browser or an agent that the plugin started may keep it open.
    if (code === 0) return await abortable(output, signal);
    await Promise.race([drained, sleep(LAST_WORDS, undefined, { ref: false })]);
    const what = child.killed ? "did not finish in 5 minutes" : "failed";
    throw failure(exec, `${what}: ${said.trim() || `exit ${code ?? killedBy}`}`);
  } finally {
    clearTimeout(timer);
    child.stdout.destroy();
    child.stderr.destroy();
  }
}

function execInfo(exec: ExecEntry, { cluster, ca }: Profile): object {
  const info = {
    server: cluster.server,
    "tls-server-name": cluster["tls-server-name"],
    "insecure-skip-tls-verify": cluster["insecure-skip-tls-verify"],
    "certificate-authority-data": ca?.toString("base64"),
    "proxy-url": cluster["proxy-url"],
    "disable-compression": cluster["disable-compression"],
    config: cluster.extensions?.find(({ name }) => name === "client.authentication.k8s.io/exec")?.extension,
  };
  return {
    apiVersion: exec.apiVersion ?? "client.authentication.k8s.io/v1",
    kind: "ExecCredential",
    spec: { interactive: false, ...(exec.provideClusterInfo && { cluster: info }) },
  };
}

function statusOf(output: string): Record<string, unknown> {
  try {
    const credential: unknown = JSON.parse(output);
    return isRecord(credential) && isRecord(credential.status) ? credential.status : {};
  } catch {
    return {};
  }
}

function failure(
  { command = "" }: ExecEntry,
  what: string,
  advice = "Check that kubectl works with this kubeconfig.",
) {
  const message = `The credential plugin "${command}" ${what.replace(/\.$/, "")}. ${advice.trim()}`;
  return new LongshoreError("KUBE_CREDENTIALS", message, { subject: command });
}

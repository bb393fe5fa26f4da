import { spawn } from "node:child_process";
import { once } from "node:events";
import { access, constants, stat } from "node:fs/promises";
import { delimiter, isAbsolute, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { isatty } from "node:tty";
import { abortable, LongshoreError, messageOf } from "@longshore/core";
import { codeOf, isRecord, throwIfAborted } from "@longshore/core/internal";
import { type ExecEntry, parseDocument } from "./kubeconfig.js";
import type { CredentialContext, Credentials, RestConfig } from "./rest-config.js";

// Renewing a little early keeps a request from carrying a token that expires in transit.
const EXPIRY_MARGIN = 10_000;
// Long enough for a login in a browser.
const TIMEOUT = 300_000;
// How long to wait for the rest of a failed plugin's stderr.
const STDERR_TIMEOUT = 1000;

/** Runs a credential plugin by the `client.authentication.k8s.io` protocol. */
export async function runExecPlugin(
  exec: ExecEntry,
  config: RestConfig,
  context: CredentialContext,
): Promise<Credentials> {
  const status = await statusOf(await run(exec, config, context));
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
    lifetime: Number.isNaN(left) ? Infinity : Math.max(left - EXPIRY_MARGIN, left / 2),
  };
}

async function run(
  exec: ExecEntry,
  config: RestConfig,
  { signal, warn }: CredentialContext,
): Promise<Buffer> {
  const { command } = exec;
  if (!command) throw failure(exec, "has no `command`");
  // As with kubectl, the plugin may ask the user if standard input is a terminal.
  const interactive = exec.interactiveMode !== "Never" && isatty(0);
  if (exec.interactiveMode === "Always" && !interactive) {
    const what = "needs a terminal (`interactiveMode: Always`), and standard input is not one";
    throw failure(exec, what, "Run this in a terminal, or use credentials that need no prompt.");
  }
  const { env } = config;
  const own = Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value ?? ""]));
  // Node would search the plugin's own PATH, and kubectl searches its own.
  const program = "PATH" in own ? await findOnPath(command, env.PATH) : command;
  throwIfAborted(signal);
  const child = spawn(program, exec.args ?? [], {
    env: { ...env, ...own, KUBERNETES_EXEC_INFO: JSON.stringify(execInfo(exec, config, interactive)) },
    stdio: [interactive ? "inherit" : "ignore", "pipe", "pipe"],
    signal,
  });
  const exited = once(child, "exit").catch((error: unknown) => {
    // The error is not kept as a cause: it repeats the arguments, which may hold a client secret.
    throw codeOf(error) === "ENOENT"
      ? failure(exec, "is not installed", exec.installHint ?? "Install it.")
      : failure(exec, `could not be run: ${messageOf(error)}`);
  });
  const output = buffer(child.stdout).catch(() => Buffer.alloc(0));
  let stderr = "";
  // This is where a plugin shows the address and the code of a login that it then waits for.
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    stderr = (stderr + text).slice(-2000);
    // A prompt has to show as it is, where the user answers it.
    if (interactive) process.stderr.write(text);
    else if (text.trim()) warn(command, `The credential plugin "${command}" says: ${text.trim()}`);
  });
  const drained = new Promise((resolve) => child.stderr.once("close", resolve));
  const timer = setTimeout(() => child.kill("SIGKILL"), TIMEOUT);

  try {
    const [code, killedBy] = (await exited) as [number | null, string];
    // The end of stderr is not awaited: a browser or an agent that the plugin started may keep it open.
    if (code === 0) return await abortable(output, signal);
    await Promise.race([drained, sleep(STDERR_TIMEOUT, undefined, { ref: false })]);
    const what = child.killed ? "did not finish in 5 minutes" : "failed";
    throw failure(exec, `${what}: ${stderr.trim() || `exit ${code ?? killedBy}`}`);
  } finally {
    clearTimeout(timer);
    child.stdout.destroy();
    child.stderr.destroy();
  }
}

async function findOnPath(command: string, path = ""): Promise<string> {
  const extensions = process.platform === "win32" ? ["", ".exe"] : [""];
  for (const directory of isAbsolute(command) ? [] : path.split(delimiter).filter(isAbsolute)) {
    for (const file of extensions.map((extension) => join(directory, command + extension))) {
      const found = await access(file, constants.X_OK).then(
        () => stat(file),
        () => undefined,
      );
      if (found?.isFile()) return file;
    }
  }
  return command;
}

function execInfo(exec: ExecEntry, { cluster, ca }: RestConfig, interactive: boolean): object {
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
    spec: { interactive, ...(exec.provideClusterInfo && { cluster: info }) },
  };
}

/** Plugins may print YAML as well as JSON. */
async function statusOf(output: Buffer): Promise<Record<string, unknown>> {
  const credential = await parseDocument(output).catch(() => undefined);
  return isRecord(credential) && isRecord(credential.status) ? credential.status : {};
}

function failure(
  { command = "" }: ExecEntry,
  what: string,
  advice = "Check that kubectl works with this kubeconfig.",
) {
  const message = `The credential plugin "${command}" ${what.replace(/\.$/, "")}. ${advice.trim()}`;
  return new LongshoreError("KUBE_CREDENTIALS", message, { subject: command });
}

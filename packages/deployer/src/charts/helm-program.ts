import { LongshoreError, messageOf } from "@longshore/core";
import { abortError, codeOf, formatBytes, onAbort, throwIfAborted } from "@longshore/core/internal";

/** The most that a chart may render to. */
export const MAX_OUTPUT_BYTES = 256 * 1024 * 1024;

/** How a run of helm ended. */
export interface HelmOutput {
  stdout: string;
  stderr: string;
}

/** Runs helm to its end, whatever its exit code. An abort kills it, and rejects once it is gone. */
export async function runHelm(
  command: string,
  args: readonly string[],
  options: { input?: string; env?: Record<string, string>; signal?: AbortSignal },
): Promise<HelmOutput> {
  const { spawn } = await import("node:child_process");
  const { signal } = options;
  throwIfAborted(signal);
  // HELM_KUBEAPISERVER, HELM_DRIVER and their like would send it elsewhere.
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("HELM_"));
  const child = spawn(command, args, {
    env: { ...Object.fromEntries(inherited), ...options.env },
    windowsHide: true,
  });

  let failure: LongshoreError | undefined;
  const fail = (error: LongshoreError) => {
    failure ??= error;
    child.kill("SIGKILL");
  };
  const stop = onAbort(signal, () => signal && fail(abortError(signal)));
  child.on("error", (error) => (failure ??= cannotStart(command, error)));

  let size = 0;
  const [stdout = [], stderr = []] = [child.stdout, child.stderr].map((stream) => {
    const chunks: Buffer[] = [];
    stream.on("data", (chunk: Buffer) => {
      size += chunk.length;
      if (size <= MAX_OUTPUT_BYTES) chunks.push(chunk);
      else
        fail(
          new LongshoreError(
            "CHART_TOO_LARGE",
            `The chart renders to more than ${formatBytes(MAX_OUTPUT_BYTES)}, which is the limit.`,
          ),
        );
    });
    return chunks;
  });
  // It may exit without reading, and then says why itself.
  child.stdin.on("error", () => undefined).end(options.input);

  const killedBy = await new Promise<string | null>((resolve) =>
    child.on("close", (_code, by) => resolve(by)),
  );
  stop();
  if (failure) throw failure;
  if (killedBy) {
    const message = `helm was killed by ${killedBy}, perhaps because it ran out of memory.`;
    throw new LongshoreError("CHART_RENDER_FAILED", message, { subject: command, retryable: true });
  }
  return { stdout: Buffer.concat(stdout).toString(), stderr: Buffer.concat(stderr).toString() };
}

/** The major version of a helm that can render for us. */
export async function helmMajor(command: string, signal?: AbortSignal): Promise<number> {
  const { stdout } = await runHelm(command, ["version", "--template", "{{.Version}}"], { signal });
  const [, major = 0, minor = 0] = (/^v(\d+)\.(\d+)/.exec(stdout) ?? []).map(Number);
  if (major > 3 || (major === 3 && minor >= 14)) return major;
  throw missing(command, major > 0 ? `is version ${major}.${minor}` : "is not helm 3 or 4");
}

function cannotStart(command: string, error: unknown): LongshoreError {
  if (codeOf(error) === "ENOENT") return missing(command, "was not found", error);
  // A search of the PATH also fails so if one of its directories may not be read, as after `sudo -u`.
  if (codeOf(error) === "EACCES" && !command.includes("/"))
    return missing(command, "was not found among the programs that this user may run", error);
  return missing(command, `cannot be run (${messageOf(error)})`, error);
}

function missing(command: string, problem: string, cause?: unknown): LongshoreError {
  const message =
    `helmRenderer() and LONGSHORE_HELM need helm 3.14 or later, and "${command}" ${problem}. Install it (\`brew install helm\`, ` +
    "`winget install Helm.Helm`, or see https://helm.sh/docs/intro/install), or give its path as " +
    "LONGSHORE_HELM or `renderer: helmRenderer({ command })`. With neither of the two, charts need no helm.";
  return new LongshoreError("CHART_HELM_MISSING", message, { subject: command, cause });
}

import { basename } from "node:path";
import { abortable, formatDuration, LongshoreError } from "@longshore/core";
import { lastLines } from "../sandbox/process.js";
import type { Sandbox } from "../sandbox/sandbox.js";
import type { ReportProgress } from "../options.js";
import { findInstalled } from "./installed.js";

const HEARTBEAT = 5000;

/** The first conda client on this machine. */
export async function findConda(env: NodeJS.ProcessEnv): Promise<string | undefined> {
  for (const name of ["micromamba", "mamba", "conda"]) {
    const path = await findInstalled(name, { env });
    if (path) return path;
  }
  // A shell that was set up by a client's installer has it as a function, and its path in these.
  return env.MAMBA_EXE || env.CONDA_EXE || undefined;
}

/** Installs one package of conda-forge, and what it needs, under `prefix`. */
export async function installWithConda(
  { client, spec, prefix }: { client: string; spec: string; prefix: string },
  context: { sandbox: Sandbox; env: NodeJS.ProcessEnv; signal?: AbortSignal; report: ReportProgress },
): Promise<void> {
  const { sandbox, env, signal, report } = context;
  report("testing.installing", `Installing ${spec} from conda-forge with ${basename(client)}`);
  const channel = ["--override-channels", "--channel", "conda-forge"];
  const conda = sandbox.start(
    "conda",
    [client, "create", "--yes", "--prefix", prefix, ...channel, spec],
    env,
  );

  let elapsed = 0;
  const heartbeat = setInterval(() => {
    report("testing.progress", `Still installing ${spec} (${formatDuration((elapsed += HEARTBEAT))})`);
  }, HEARTBEAT);
  const ending = await abortable(conda.exited, signal).finally(() => clearInterval(heartbeat));
  if (ending === 0) return;
  throw new LongshoreError(
    "TESTING_INSTALL_FAILED",
    `${basename(client)} could not install ${spec} (${ending}). Check the network, or put the program on PATH. It said:\n${lastLines(conda.log())}`,
    { subject: spec, retryable: true },
  );
}

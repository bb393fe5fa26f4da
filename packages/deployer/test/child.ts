import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import type { DeployerEvent, ReleaseSpec } from "../src/index.js";
import type { Site } from "./release.js";

/**
 * Makes a call in another process, which runs the build. Resolves to its outcome, its error's code, or its signal.
 * Unless it is to die, its checkpoints are added to the site's events.
 */
export function inChild(
  { server: { kubeconfig }, events }: Site,
  verb: "reconcile" | "delete",
  spec: ReleaseSpec,
  dieAt?: string,
): Promise<string> {
  return runScript("run-deployer.js", { kubeconfig, verb, spec, dieAt }, (event) => events.push(event));
}

/** Takes each call to its checkpoint in one other process, which then dies. Resolves to its signal, or to what went wrong. */
export const killAt = (
  kubeconfig: string,
  calls: readonly { verb: "reconcile" | "delete"; spec: ReleaseSpec; dieAt: string }[],
) => runScript("run-until-killed.js", { kubeconfig, calls });

async function runScript(
  script: string,
  input: object,
  onEvent?: (event: DeployerEvent) => void,
): Promise<string> {
  const args = [join(import.meta.dirname, script), JSON.stringify(input)];
  const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "pipe", "ipc"] });
  child.on("message", (event) => onEvent?.(event as DeployerEvent));
  const [stdout, stderr] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return child.signalCode ?? (stdout + stderr).trim();
}

import { fanOut, type SshConnection, type SshHost } from "longshore/ssh-provisioner";
import { retry } from "longshore/waiter";

/** A version of a service, and how it is run. All commands run in the directory that holds `releases` and `current`. */
export interface Release {
  version: string;
  /** The local directory with its files. */
  files: string;
  root: string;
  restart: string;
  /** Exits with 0 once the service is healthy. */
  healthCheck: string;
}

/** Updates one host at a time. If one fails its health check, it is rolled back and the rest are skipped. */
export const roll = (hosts: readonly SshConnection[], release: Release) =>
  fanOut(hosts, (host) => update(host, release), { concurrency: 1, stopAfterFailures: 1 });

async function update(
  host: SshHost,
  { version, files, root: cwd, restart, healthCheck }: Release,
): Promise<void> {
  const activate = (target: string) => host.execAll([["ln", "-sfn", target, "current"], restart], { cwd });

  await host.upload(files, `${cwd}/releases/${version}`);
  const before = (await host.exec("readlink current", { cwd, exitCodes: [0, 1] })).stdout.trim();
  try {
    await activate(`releases/${version}`);
    await retry(() => host.exec(healthCheck, { cwd, timeout: "10s" }), { attempts: 4, retryIf: () => true });
  } catch (error) {
    if (before) await activate(before);
    throw error;
  }
}

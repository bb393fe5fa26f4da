import { chmod, mkdir, readFile } from "node:fs/promises";
import { userInfo } from "node:os";
import { join } from "node:path";
import { is, LongshoreError } from "@longshore/core";
import { START_OPTIONS, type StartOptions, strings } from "../options.js";
import { findProgram } from "../programs/find-program.js";
import { onFreePort } from "../sandbox/ports.js";
import { run } from "../sandbox/process.js";
import { inSandbox } from "../sandbox/sandbox.js";
import { generateKey, type SshKeyType, type SshPublicKey } from "./keys.js";
import { prepareSeparation } from "./privilege-separation.js";
import { sshdConfig } from "./sshd-config.js";
import { addUsers, type SshUser, userShape, whyNoSshUsers } from "./users.js";

/** How {@link startSshServer} sets OpenSSH up. */
export interface SshServerOptions extends StartOptions {
  /** Lines of sshd_config, such as `MaxSessions 2`. They win over the defaults, and may end in `Match` blocks. */
  config?: readonly string[];
  /** Default: `["ed25519"]`. */
  hostKeyTypes?: readonly SshKeyType[];
  /** Lines of authorized_keys, beside that of the throwaway key. */
  authorizedKeys?: readonly string[];
  /** Whether the SFTP subsystem is offered. Default: true. */
  sftp?: boolean;
  /** More accounts, which the rest of this machine does not see. It needs root: see `whyNoSshUsers`. */
  users?: readonly SshUser[];
}

/** A running OpenSSH server. Commands run on this machine, as the current user. */
export interface TestSshServer {
  readonly host: string;
  readonly port: number;
  readonly username: string;
  /** The throwaway key that logs in, in OpenSSH's format. */
  readonly privateKey: string;
  readonly privateKeyFile: string;
  /** The fingerprint of the first host key: `SHA256:…`. */
  readonly hostKey: string;
  readonly hostKeys: readonly SshPublicKey[];
  /** A known_hosts file that lists this server. */
  readonly knownHostsFile: string;
  /** All that a client needs to connect, and nothing else. */
  readonly connection: { host: string; port: number; username: string; privateKey: string; hostKey: string };
  /**
   * An empty scratch directory, which is `$HOME` in commands and is removed by `stop`. Sessions start in the user's
   * real home, so build every remote path from this one.
   */
  readonly directory: string;
  /** What sshd has logged. */
  log(): string;
  /** Ends the server, its connections and their commands, and removes its files. */
  stop(): Promise<void>;
}

const OPTIONS = is.object({
  ...START_OPTIONS,
  config: strings,
  hostKeyTypes: is.refined<unknown[]>(
    is.arrayOf(is.oneOf("ed25519", "ecdsa", "rsa")),
    (types) => types.length === 0 && "expected at least one",
  ),
  authorizedKeys: strings,
  sftp: is.boolean,
  users: is.arrayOf(userShape),
} satisfies is.Validators<SshServerOptions>);

/** Starts OpenSSH's sshd on a free loopback port, with throwaway keys. It needs no root. */
export async function startSshServer(options: SshServerOptions = {}): Promise<TestSshServer> {
  is.assert("startSshServer", options, OPTIONS);
  const { config = [], authorizedKeys = [], sftp = true, users = [], signal, onEvent } = options;
  const [firstType = "ed25519", ...otherTypes] = new Set(options.hostKeyTypes);
  const sshd = await findProgram("sshd", { signal, onEvent });
  const keygen = await findProgram("ssh-keygen", { signal, onEvent });
  const obstacle = users.length > 0 && (await whyNoSshUsers());
  if (obstacle) throw new LongshoreError("TESTING_START_FAILED", obstacle, { subject: "sshd" });
  const { username } = userInfo();

  return inSandbox({ name: "ssh", signal }, async (sandbox) => {
    const directory = join(sandbox.directory, "home");
    const privateKeyFile = join(sandbox.directory, "id_ed25519");
    const hostKeyFile = (type: SshKeyType) => join(sandbox.directory, `host_${type}`);
    const generateHostKey = (type: SshKeyType) => generateKey(keygen, type, hostKeyFile(type));
    const [userKey, ...hostKeys] = await Promise.all([
      generateKey(keygen, "ed25519", privateKeyFile),
      generateHostKey(firstType),
      ...otherTypes.map(generateHostKey),
    ]);
    await mkdir(directory);
    // Root's sshd lets any user in with these keys, and reads them as that user.
    await chmod(sandbox.directory, 0o711);
    const keys = `${[userKey.publicKey, ...authorizedKeys].join("\n")}\n`;
    const accounts = users.length > 0 ? await addUsers(sandbox, users) : undefined;
    const check = [sshd, "-t", "-f", "/dev/null", "-h", hostKeyFile(firstType)] as const;
    const wrap = await prepareSeparation(sandbox, check, accounts?.files ?? {});
    const settings = {
      hostKeyFiles: hostKeys.map(({ type }) => hostKeyFile(type)),
      authorizedKeysFile: await sandbox.write("authorized_keys", keys, 0o644),
      home: directory,
      sftp,
      penalizes: await run(wrap([...check, "-o", "PerSourcePenalties=no"])).then(
        () => true,
        () => false,
      ),
      lines: [...config, ...(accounts?.matches ?? [])],
      extraDefaults: accounts?.lines ?? [],
    };

    return onFreePort(sandbox, async (port) => {
      const file = await sandbox.write("sshd_config", sshdConfig({ ...settings, port }));
      const command = [sshd, "-D", "-e", "-f", file, "-o", "LogLevel=VERBOSE"] as const;
      const daemon = sandbox.start("sshd", wrap(command));
      await daemon.ready(() => daemon.log().includes(`Server listening on 127.0.0.1 port ${port}`), signal);
      const privateKey = await readFile(privateKeyFile, "utf8");
      const connection = { host: "127.0.0.1", port, username, privateKey, hostKey: hostKeys[0].fingerprint };
      const knownHosts = hostKeys.map(({ publicKey }) => `[127.0.0.1]:${port} ${publicKey}\n`).join("");
      return {
        ...connection,
        connection,
        privateKeyFile,
        hostKeys,
        knownHostsFile: await sandbox.write("known_hosts", knownHosts),
        directory,
        log: () => daemon.log(),
        stop: () => sandbox.close(),
      };
    });
  });
}

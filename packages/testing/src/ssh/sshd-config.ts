/** What an sshd_config is made from. */
export interface SshdSettings {
  port: number;
  hostKeyFiles: readonly string[];
  authorizedKeysFile: string;
  home: string;
  sftp: boolean;
  /** Whether this sshd knows `PerSourcePenalties`. */
  penalizes: boolean;
  /** Lines that win over the defaults, and lose to the caller's. */
  extraDefaults: readonly string[];
  /** The caller's own lines. */
  lines: readonly string[];
}

/** An sshd_config in which the caller's lines win over the defaults. */
export function sshdConfig(settings: SshdSettings): string {
  const lines = settings.lines.flatMap((line) => line.split("\n"));
  const defaults = [
    ...settings.extraDefaults,
    `ListenAddress 127.0.0.1:${settings.port}`,
    ...settings.hostKeyFiles.map((file) => `HostKey "${file}"`),
    `AuthorizedKeysFile "${settings.authorizedKeysFile}"`,
    // Keeps the user's shell start-up files out of the tests, and the tests out of the user's dotfiles.
    `SetEnv "HOME=${settings.home}"`,
    "PermitUserRC no",
    "PermitRootLogin prohibit-password",
    "PasswordAuthentication no",
    "KbdInteractiveAuthentication no",
    // It refuses any path below a directory that all can write to, as /tmp is.
    "StrictModes no",
    "PidFile none",
    "MaxStartups 1000",
    "PrintMotd no",
    // One test of a failed login would lock all others out.
    ...(settings.penalizes ? ["PerSourcePenalties no"] : []),
    ...(settings.sftp && !lines.some((line) => /^\s*Subsystem\s+sftp\s/i.test(line))
      ? ["Subsystem sftp internal-sftp"]
      : []),
  ];
  // The first value of a keyword wins, and a Match block runs to the end of the file.
  const match = lines.findIndex((line) => /^\s*Match\s/i.test(line));
  return `${lines.toSpliced(match === -1 ? lines.length : match, 0, ...defaults).join("\n")}\n`;
}

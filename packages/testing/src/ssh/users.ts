import { chown, mkdir } from "node:fs/promises";
import { join } from "node:path";
import { is, messageOf } from "@longshore/core";
import { findProgram } from "../programs/find-program.js";
import { run } from "../sandbox/process.js";
import type { Sandbox } from "../sandbox/sandbox.js";
import { readEtc } from "./etc.js";

/** An account that only one server sees. It has a group of the same name, and logs in with the throwaway key. */
export interface SshUser {
  name: string;
  /** Also turns on password and keyboard-interactive logins. */
  password?: string;
  /** Lets it run anything through sudo, with its password or without. */
  sudo?: "password" | "no-password";
}

export const userShape = is.object(
  {
    name: is.rule((name) => typeof name === "string" && /^[a-z_][\w-]*$/.test(name), "a user's name"),
    password: is.nonEmptyString,
    sudo: is.oneOf("password", "no-password"),
  } satisfies is.Validators<SshUser>,
  "name",
);

const FIRST_ID = 61_000;

/** Why `startSshServer({ users })` cannot work here. Undefined if it can. */
export async function whyNoSshUsers(): Promise<string | undefined> {
  if (process.platform !== "linux" || process.getuid?.() !== 0) return "SSH users need root on Linux.";
  try {
    await run(["unshare", "--mount", "sh", "-c", "sudo -V && openssl version"]);
  } catch (error) {
    return `SSH users need sudo, openssl and permission to create a mount namespace. ${messageOf(error)}`;
  }
  // With no host key it fails in any case, having read its options.
  const check = [
    await findProgram("sshd"),
    "-t",
    "-f",
    "/dev/null",
    "-h",
    "/dev/null",
    "-o",
    "UsePAM=yes",
  ] as const;
  const complaint = await run(check).catch(messageOf);
  if (!complaint.includes("Unsupported option")) return undefined;
  return "SSH users need an sshd with PAM, which conda-forge's lacks. Install the system's OpenSSH server.";
}

/** Makes the users' homes. Returns account files that have the users too, and the sshd_config lines for them. */
export async function addUsers(sandbox: Sandbox, users: readonly SshUser[]) {
  const home = (name: string) => join(sandbox.directory, `home-${name}`);
  const others = async (file: string) =>
    (await readEtc(file)).filter((line) => !users.some(({ name }) => line.startsWith(`${name}:`)));
  const files = {
    passwd: await others("passwd"),
    group: await others("group"),
    shadow: ["root:*:1::::::"],
    sudoers: ["Defaults !fqdn, !syslog, !lecture, timestamp_timeout=0", "root ALL=(ALL:ALL) ALL"],
    "pam.d/other": [
      "auth required pam_unix.so nodelay",
      "account required pam_permit.so",
      "session required pam_permit.so",
    ],
  };
  for (const [index, { name, password, sudo }] of users.entries()) {
    const id = FIRST_ID + index;
    const hash =
      password === undefined ? "*" : await run(["openssl", "passwd", "-6", "-stdin"], { input: password });
    files.passwd.push(`${name}:x:${id}:${id}::${home(name)}:/bin/sh`);
    files.group.push(`${name}:x:${id}:`);
    files.shadow.push(`${name}:${hash.trim()}:1::::::`);
    if (sudo) files.sudoers.push(`${name} ALL=(ALL:ALL) ${sudo === "password" ? "" : "NOPASSWD: "}ALL`);
    await mkdir(home(name));
    await chown(home(name), id, id);
  }
  const passwords = users.some(({ password }) => password !== undefined);
  return {
    files,
    lines: passwords ? ["UsePAM yes", "PasswordAuthentication yes", "KbdInteractiveAuthentication yes"] : [],
    matches: users.flatMap(({ name }) => [`Match User ${name}`, `SetEnv "HOME=${home(name)}"`]),
  };
}

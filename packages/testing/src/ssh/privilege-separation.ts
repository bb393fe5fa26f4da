import { mkdir } from "node:fs/promises";
import { LongshoreError, messageOf } from "@longshore/core";
import { type Command, run } from "../sandbox/process.js";
import type { Sandbox } from "../sandbox/sandbox.js";
import { type EtcFiles, readEtc, replaceEtc, type Wrap } from "./etc.js";

/** Just below the ids of `users`. */
const ID = 60_999;

/**
 * As root, sshd confines its unprivileged half to an account and an empty directory, and leaves it to the system's
 * package to make them. This supplies what `check` misses, and returns how to run sshd with `etc` and that account.
 */
export async function prepareSeparation(sandbox: Sandbox, check: Command, etc: EtcFiles): Promise<Wrap> {
  const complaint = await run(check).then(() => "", messageOf);
  const account = /Privilege separation user (\S+) does not exist/.exec(complaint)?.[1];
  const wrap = await replaceEtc(sandbox, account ? await withAccount(etc, account) : etc);
  if (complaint) await run(wrap(check)).catch(makeJail);
  return wrap;
}

async function withAccount(etc: EtcFiles, name: string): Promise<EtcFiles> {
  await run(["unshare", "--mount", "true"]).catch((cause: unknown) => {
    const message = `As root, sshd needs the account "${name}", or permission to create a mount namespace that has it. Run "useradd --system ${name}", or run as another user.`;
    throw new LongshoreError("TESTING_START_FAILED", message, { subject: "sshd", cause });
  });
  const passwd = etc.passwd ?? (await readEtc("passwd"));
  return { ...etc, passwd: [...passwd, `${name}:*:${ID}:${ID}::/:/bin/false`] };
}

async function makeJail(error: unknown): Promise<void> {
  const folder = /Missing privilege separation directory: (\S+)/.exec(messageOf(error))?.[1];
  if (!folder) throw error;
  await mkdir(folder, { recursive: true, mode: 0o755 });
}

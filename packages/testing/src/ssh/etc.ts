import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Command } from "../sandbox/process.js";
import type { Sandbox } from "../sandbox/sandbox.js";

/** The lines of files, by their path below `/etc`. */
export type EtcFiles = Record<string, readonly string[]>;

/** Gives a command another view of this machine. */
export type Wrap = (command: Command) => Command;

export const readEtc = async (file: string) =>
  (await readFile(join("/etc", file), "utf8")).split("\n").filter(Boolean);

/** Writes the files. A wrapped command has them mounted over the machine's, in a namespace of its own. */
export async function replaceEtc(sandbox: Sandbox, files: EtcFiles): Promise<Wrap> {
  const paths = Object.keys(files);
  if (paths.length === 0) return (command) => command;
  for (const [path, lines] of Object.entries(files)) {
    const mode = path === "shadow" || path === "sudoers" ? 0o440 : 0o644;
    await sandbox.write(`etc/${path}`, `${lines.join("\n")}\n`, mode);
  }
  const names = paths.map((path) => path.split("/")[0]).join(" ");
  const mount = `for f in ${names}; do mount --bind "$0/$f" /etc/$f || exit; done; exec "$@"`;
  const etc = join(sandbox.directory, "etc");
  return (command) => ["unshare", "--mount", "--propagation", "private", "sh", "-c", mount, etc, ...command];
}

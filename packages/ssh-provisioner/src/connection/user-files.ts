import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { LongshoreError, messageOf } from "@longshore/core";
import { codeOf } from "@longshore/core/internal";

export const expandHome = (path: string): string => path.replace(/^~(?=$|[/\\])/, () => homedir());

/** The text of one of OpenSSH's files, or undefined if there is none. One that cannot be read is never passed over. */
export async function readUserFile(path: string): Promise<string | undefined> {
  try {
    return await readFile(path, "utf8");
  } catch (cause) {
    if (codeOf(cause) === "ENOENT" || codeOf(cause) === "ENOTDIR") return undefined;
    const message = `Cannot read ${path}: ${messageOf(cause)}. Make it readable, or name another file.`;
    throw new LongshoreError("SSH_CONFIG_INVALID", message, { subject: path, cause });
  }
}

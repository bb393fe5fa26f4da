import { LongshoreError, messageOf } from "@longshore/core";
import type ssh2 from "ssh2";

export type Ssh2 = typeof ssh2;

/** ssh2 is CommonJS, and only its default export has every name. */
export async function loadSsh2(): Promise<Ssh2> {
  try {
    return (await import("ssh2")).default;
  } catch (cause) {
    const message = `Cannot load ssh2: ${messageOf(cause)}. In a bundle that is an ES module, define require and __dirname, or keep ssh2 external.`;
    throw new LongshoreError("SSH_UNSUPPORTED", message, { cause });
  }
}

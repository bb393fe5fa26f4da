import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { run } from "../sandbox/process.js";

/** The kinds of key that OpenSSH makes. */
export type SshKeyType = "ed25519" | "ecdsa" | "rsa";

/** The public half of a key. */
export interface SshPublicKey {
  type: SshKeyType;
  /** As in `authorized_keys` and `known_hosts`: `ssh-ed25519 AAAA…`. */
  publicKey: string;
  /** As `ssh-keygen -l` prints it: `SHA256:…`. */
  fingerprint: string;
}

/** Writes a new private key, with no passphrase, to `file`. */
export async function generateKey(keygen: string, type: SshKeyType, file: string): Promise<SshPublicKey> {
  const size = type === "rsa" ? ["-b", "2048"] : [];
  await run([keygen, "-q", "-t", type, ...size, "-N", "", "-C", "", "-f", file]);
  const publicKey = (await readFile(`${file}.pub`, "utf8")).trim();
  const hash = createHash("sha256").update(publicKey.slice(publicKey.indexOf(" ") + 1), "base64");
  return { type, publicKey, fingerprint: `SHA256:${hash.digest("base64").replace(/=+$/, "")}` };
}

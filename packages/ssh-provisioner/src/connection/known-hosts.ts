import { createHmac, randomBytes } from "node:crypto";
import { appendFile, mkdir } from "node:fs/promises";
import { dirname } from "node:path";
import { LongshoreError } from "@longshore/core";
import { matchesList, readUserFile } from "./config-syntax.js";
import { parsePublicKey, type PublicKey } from "./keys.js";

export interface KnownHost {
  key: PublicKey;
  marker: string | undefined;
  file: string;
  line: number;
}

/** The name of a host in known_hosts. */
export const knownHostsName = (host: string, port: number): string =>
  (port === 22 ? host : `[${host}]:${port}`).toLowerCase();

/** The lines that are about `name` (sshd(8), SSH_KNOWN_HOSTS FILE FORMAT). Like OpenSSH, it skips damaged ones. */
export async function findKnownHosts(files: readonly string[], name: string): Promise<KnownHost[]> {
  const texts = await Promise.all(files.map((file) => readUserFile(file)));
  return files.flatMap((file, index) =>
    (texts[index] ?? "").split("\n").flatMap((text, at) => {
      const [, marker, hosts, rest = ""] = /^\s*(?:(@\S+)\s+)?([^#@\s]\S*)\s+(.*)/.exec(text) ?? [];
      const key = hosts !== undefined && isAbout(hosts, name) ? parsePublicKey(rest) : undefined;
      return key ? [{ key, marker, file, line: at + 1 }] : [];
    }),
  );
}

function isAbout(hosts: string, name: string): boolean {
  if (!hosts.startsWith("|1|")) return matchesList(name, hosts.toLowerCase().split(","));
  return hosts === hashed(name, Buffer.from(hosts.split("|")[2] ?? "", "base64"));
}

const hashed = (name: string, salt: Buffer) =>
  `|1|${salt.toString("base64")}|${createHmac("sha1", salt).update(name).digest("base64")}`;

export async function addKnownHost(file: string, name: string, key: PublicKey, hash: boolean): Promise<void> {
  const before = (await readUserFile(file)) ?? "";
  const gap = before === "" || before.endsWith("\n") ? "" : "\n";
  await mkdir(dirname(file), { recursive: true, mode: 0o700 });
  await appendFile(file, `${gap}${hash ? hashed(name, randomBytes(20)) : name} ${key.text}\n`);
}

/** The keys in the files of `RevokedHostKeys`. As in OpenSSH, no host is trusted unless each file can be read. */
export async function readRevokedKeys(files: readonly string[]): Promise<KnownHost[]> {
  return (await Promise.all(files.map(readList))).flat();
}

async function readList(file: string): Promise<KnownHost[]> {
  const refuse = (code: "SSH_CONFIG_INVALID" | "SSH_UNSUPPORTED", why: string) =>
    new LongshoreError(code, `Cannot use ${file} as RevokedHostKeys: ${why}.`, { subject: file });
  const text = await readUserFile(file);
  if (text === undefined)
    throw refuse("SSH_CONFIG_INVALID", "the file does not exist. Create it, even if it is empty");
  if (text.startsWith("SSHKRL\n"))
    throw refuse(
      "SSH_UNSUPPORTED",
      "a binary revocation list is not supported. List the public keys as text",
    );

  return text.split("\n").flatMap((entry, at) => {
    if (/^\s*(#|$)/.test(entry)) return [];
    const key = parsePublicKey(entry);
    if (!key) throw refuse("SSH_CONFIG_INVALID", `line ${at + 1} is not a public key. Fix it`);
    return [{ key, marker: "@revoked", file, line: at + 1 }];
  });
}

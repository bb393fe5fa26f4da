import { createHash, createPrivateKey, type KeyObject } from "node:crypto";
import { LongshoreError } from "@longshore/core";
import type { ParsedKey } from "ssh2";
import type { Ssh2 } from "./ssh2.js";

const OPENSSH_KEY = /BEGIN OPENSSH PRIVATE KEY-----([^-]*)/;

/** A public key, or only its fingerprint. */
export interface KnownKey {
  fingerprint: string;
  /** Such as `ssh-ed25519`. A fingerprint does not tell it. */
  type?: string;
}

export interface PublicKey extends KnownKey {
  type: string;
  /** `TYPE BASE64`, as in known_hosts. */
  text: string;
}

/** Reads a key in its wire format, which starts with its type (RFC 4253, 6.6). */
export function decodePublicKey(blob: Buffer): PublicKey {
  const type = blob.length < 4 ? "" : blob.toString("latin1", 4, 4 + blob.readUInt32BE());
  const hash = createHash("sha256").update(blob).digest("base64").replace(/=+$/, "");
  return { type, fingerprint: `SHA256:${hash}`, text: `${type} ${blob.toString("base64")}` };
}

/** The key in a line of a `.pub` file, of known_hosts or of `ssh-keyscan`. */
export function parsePublicKey(line: string): PublicKey | undefined {
  const [, type, base64 = ""] = /(?:^|\s)((?:ssh|ecdsa|sk)-\S+)\s+(AAAA[\w+/=]+)/.exec(line) ?? [];
  const key = decodePublicKey(Buffer.from(base64, "base64"));
  return key.type === type ? key : undefined;
}

/** The public half of a private key in OpenSSH's format, which is readable without the passphrase (PROTOCOL.key). */
export function embeddedPublicKey(text: string): PublicKey | undefined {
  const file = Buffer.from(OPENSSH_KEY.exec(text)?.[1] ?? "", "base64");
  let at = "openssh-key-v1\0".length;
  const field = () =>
    at + 4 > file.length ? undefined : file.subarray(at + 4, (at += 4 + file.readUInt32BE(at)));
  // The cipher, the key derivation and its options, and then the number of keys.
  for (let skipped = 0; skipped < 3; skipped++) field();
  at += 4;
  const blob = field();
  return blob && decodePublicKey(blob);
}

/** A `hostKey` that names a key. */
export function parsePin(text: string): KnownKey | undefined {
  const fingerprint = /^\s*(SHA256:[A-Za-z0-9+/]{43})=?\s*$/.exec(text)?.[1];
  return fingerprint ? { fingerprint } : parsePublicKey(text);
}

/** Whether a `privateKey` is the key itself, and not the path of its file. */
export const isKeyText = (value: string): boolean => /\n|-----BEGIN |^(ssh|ecdsa|sk)-\S+ AAAA/.test(value);

/** Whether it may be shown. What is neither a key nor plainly a path may be a key that was mangled. */
export const looksLikePath = (value: string): boolean =>
  !isKeyText(value) && value.length < 200 && !/[=+]|[A-Za-z\d]{40}/.test(value);

/** Reads a private key in any common format. `name` says in errors which key it is. */
export function parsePrivateKey(
  ssh2: Ssh2,
  given: string,
  passphrase: string | undefined,
  name: string,
): ParsedKey {
  const refuse = (why: string, code: "SSH_KEY_INVALID" | "SSH_UNSUPPORTED" = "SSH_KEY_INVALID") =>
    new LongshoreError(code, `Cannot use ${name}: ${why}.`, { subject: name });
  const locked = () =>
    refuse(
      passphrase === undefined
        ? "it is encrypted. Give its passphrase, or add it to an agent"
        : "the passphrase is wrong",
    );

  // Keys pass through CI variables and YAML, which leave CRLF, indentation or a literal \n behind.
  let text = given
    .replaceAll("\\n", "\n")
    .replace(/^[ \t\uFEFF]+|[ \t\r]+$/gm, "")
    .trim();
  if (/^\S+-cert-v01@openssh\.com /.test(text))
    throw refuse(
      "it is a certificate, and logging in with certificates is not supported. Authorize a plain key",
      "SSH_UNSUPPORTED",
    );
  if (/^(ssh|ecdsa|sk)-\S+ AAAA|BEGIN [A-Z\d ]*PUBLIC KEY/.test(text))
    throw refuse("it is a public key. Give the private one");
  if (text.startsWith("PuTTY-User-Key-File-"))
    throw refuse(
      "PuTTY's format is not supported. Convert it with: puttygen KEY -O private-openssh -o NEW",
      "SSH_UNSUPPORTED",
    );

  const openssh = OPENSSH_KEY.exec(text)?.[1];
  if (openssh === undefined) {
    let key: KeyObject;
    try {
      key = createPrivateKey({ key: text, passphrase: passphrase ?? "" });
    } catch {
      throw text.includes("ENCRYPTED")
        ? locked()
        : refuse("it is not a private key in OpenSSH, PEM or PKCS#8 format");
    }
    const converted = forSsh2(key);
    if (!converted) throw refuse("only ed25519, ECDSA and RSA keys are supported", "SSH_UNSUPPORTED");
    text = converted;
  } else {
    // The cipher's name and the public key come first, in the clear (OpenSSH's PROTOCOL.key).
    const head = Buffer.from(openssh, "base64").toString("latin1", 0, 160);
    if (/sk-(ssh|ecdsa)-/.test(head))
      throw refuse("keys on a FIDO token are not supported. Authorize a plain key", "SSH_UNSUPPORTED");
    if (head.includes("chacha20-poly1305"))
      throw refuse(
        "keys encrypted with chacha20-poly1305 are not supported. Run: ssh-keygen -p -Z aes256-ctr -f KEY",
        "SSH_UNSUPPORTED",
      );
  }

  const parsed = ssh2.utils.parseKey(text, passphrase) as ParsedKey | Error | undefined;
  if (parsed && !(parsed instanceof Error)) return parsed;
  throw /passphrase|authenticate data/i.test(parsed?.message ?? "")
    ? locked()
    : refuse("it is damaged, or of a kind that SSH does not use");
}

/** ssh2 reads no PKCS#8, so each type is written in a format that it does read. */
function forSsh2(key: KeyObject): string | undefined {
  if (key.asymmetricKeyType === "rsa") return key.export({ type: "pkcs1", format: "pem" }).toString();
  if (key.asymmetricKeyType === "ec") return key.export({ type: "sec1", format: "pem" }).toString();
  if (key.asymmetricKeyType !== "ed25519") return undefined;

  const { d = "", x = "" } = key.export({ format: "jwk" });
  const point = Buffer.from(x, "base64url");
  const pair = Buffer.concat([Buffer.from(d, "base64url"), point]);
  const fields = Buffer.concat([uint32(0), uint32(0), strings("ssh-ed25519", point, pair, "")]);
  const padding = Buffer.from([1, 2, 3, 4, 5, 6, 7].slice(0, -fields.length & 7));
  const file = Buffer.concat([
    Buffer.from("openssh-key-v1\0"),
    strings("none", "none", ""),
    uint32(1),
    strings(strings("ssh-ed25519", point), Buffer.concat([fields, padding])),
  ]);
  return `-----BEGIN OPENSSH PRIVATE KEY-----\n${file.toString("base64")}\n-----END OPENSSH PRIVATE KEY-----`;
}

function uint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

const strings = (...values: (string | Buffer)[]) =>
  Buffer.concat(values.flatMap((value) => [uint32(value.length), Buffer.from(value)]));

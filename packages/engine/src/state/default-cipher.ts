import { link, mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { LongshoreError, messageOf, type StateStore } from "@longshore/core";
import { codeOf } from "@longshore/core/internal";
import { syncDirectory } from "./sync-directory.js";
import { type Cipher, keyCipher } from "./cipher.js";

let latest: { key: string; cipher: Cipher } | undefined;
let ephemeralKey: string | undefined;

/**
 * The cipher of a stack that was given none. Its key is `LONGSHORE_KEY`, or else the user's key file, which is
 * made when the first secret is stored. State that ends with the process gets a key that does too.
 */
export function defaultCipher(store: StateStore, warn: (message: string) => void): Cipher {
  let found: Promise<string | undefined> | undefined;
  let made: Promise<string> | undefined;
  const find = async () => {
    if (store.ephemeral) return (ephemeralKey ??= randomKey());
    return process.env.LONGSHORE_KEY?.trim() || (await (found ??= readKey()));
  };

  return {
    async encrypt(plaintext, context) {
      const key = (await find()) ?? (await (made ??= makeKey(warn)));
      return cipherFor(key).encrypt(plaintext, context);
    },
    async decrypt(ciphertext, context) {
      const key = await find();
      if (key !== undefined) return cipherFor(key).decrypt(ciphertext, context);
      throw new LongshoreError(
        "STATE_NO_KEY",
        `The state of stack "${context.stack}" holds secrets, and there is no key to read them with. Set LONGSHORE_KEY to the key that wrote it, or copy ${keyFile()} from the machine that did.`,
        { subject: context.stack },
      );
    },
  };
}

function cipherFor(key: string): Cipher {
  if (latest?.key !== key) latest = { key, cipher: keyCipher(key) };
  return latest.cipher;
}

const keyFile = () => join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "longshore", "key");
const randomKey = () => Buffer.from(crypto.getRandomValues(new Uint8Array(32))).toString("base64url");

async function readKey(): Promise<string | undefined> {
  try {
    return (await readFile(keyFile(), "utf8")).trim();
  } catch (error) {
    if (codeOf(error) === "ENOENT") return undefined;
    throw unusable("read", error);
  }
}

async function makeKey(warn: (message: string) => void): Promise<string> {
  const file = keyFile();
  const draft = `${file}.${crypto.randomUUID()}`;
  const key = randomKey();
  try {
    await mkdir(dirname(file), { recursive: true, mode: 0o700 });
    await writeFile(draft, `${key}\n`, { mode: 0o600, flush: true });
    // A link appears whole and never overwrites, so two first runs agree on one key.
    await link(draft, file);
    // The key must outlast a power cut if the state that it encrypts does.
    await syncDirectory(dirname(file));
  } catch (error) {
    const theirs = codeOf(error) === "EEXIST" ? await readKey() : undefined;
    if (theirs === undefined) throw unusable("write", error);
    return theirs;
  } finally {
    await rm(draft, { force: true }).catch(() => undefined);
  }
  warn(
    `Made a key for the secrets in state: ${file}. Back it up, and give it to other machines as LONGSHORE_KEY. Without it, this state cannot be used.`,
  );
  return key;
}

function unusable(verb: string, cause: unknown): LongshoreError {
  return new LongshoreError(
    "STATE_NO_KEY",
    `Cannot ${verb} the key for the secrets in state (${messageOf(cause)}). Set LONGSHORE_KEY, or give the stack a "cipher".`,
    { subject: keyFile(), cause },
  );
}

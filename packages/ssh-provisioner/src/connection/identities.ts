import { readFile } from "node:fs/promises";
import { isSecret, LongshoreError, type MaybeSecret, messageOf, reveal } from "@longshore/core";
import { codeOf } from "@longshore/core/internal";
import type { BaseAgent, ParsedKey } from "ssh2";
import { isKeyText, looksLikePath, parsePrivateKey } from "./private-key.js";
import { parsePublicKey, publicKeyOf } from "./public-key.js";
import type { Route } from "./route.js";
import type { Ssh2 } from "./ssh2.js";
import { expandHome } from "./user-files.js";

/** Decrypting a key blocks the process for up to a second, so a pool does it once. */
export type KeyCache = Map<string, ParsedKey>;

/** The keys that a login can offer. */
export interface Identities {
  keys: { name: string; key: ParsedKey }[];
  agent: BaseAgent | undefined;
  /** Why others are not among them, for when the login fails. */
  notes: string[];
}

/** A key that the caller gave must be usable. One that was only found is passed over with a note. */
export async function loadIdentities(ssh2: Ssh2, route: Route, cache: KeyCache): Promise<Identities> {
  const passphrase = reveal(route.passphrase);
  const found: Identities = { keys: [], agent: undefined, notes: [] };
  const add = (name: string, text: string) => {
    const id = JSON.stringify([text, passphrase]);
    const key = cache.get(id) ?? parsePrivateKey(ssh2, text, passphrase, name);
    cache.set(id, key);
    found.keys.push({ name, key });
  };
  const optional = (file: string) => readFile(file, "utf8").catch(() => undefined);

  const given = route.privateKey === undefined ? undefined : await readGivenKey(route.privateKey);
  if (given) add(given.name, given.text);
  const named = new Set<string | undefined>();
  for (const file of given?.file === undefined ? route.identityFiles : [given.file]) {
    const [text, publicKey, certificate] = await Promise.all(
      [file, `${file}.pub`, `${file}-cert.pub`].map(optional),
    );
    named.add(parsePublicKey(publicKey ?? text ?? "")?.fingerprint);
    if (certificate !== undefined)
      found.notes.push(`${file}-cert.pub was not offered: certificates are not supported.`);
    try {
      if (!given && text !== undefined) add(`the key ${file}`, text);
    } catch (error) {
      found.notes.push(messageOf(error));
    }
  }

  if (route.agent !== undefined) {
    const agent = ssh2.createAgent(route.agent);
    found.agent = route.identitiesOnly ? restricted(agent, named) : agent;
  }
  return found;
}

async function readGivenKey(given: MaybeSecret): Promise<{ name: string; text: string; file?: string }> {
  const value = reveal(given);
  if (isKeyText(value)) return { name: "privateKey", text: value };
  const name = !isSecret(given) && looksLikePath(value) ? `the key ${value}` : "privateKey";
  const file = expandHome(value);
  try {
    return { name, text: await readFile(file, "utf8"), file };
  } catch (error) {
    const message = `Cannot use ${name}: it is neither the text of a private key nor a file that can be read (${codeOf(error) ?? "unreadable"}).`;
    throw new LongshoreError("SSH_KEY_INVALID", message, { subject: name });
  }
}

function restricted(agent: BaseAgent, fingerprints: Set<string | undefined>): BaseAgent {
  const list = agent.getIdentities.bind(agent);
  const isNamed = (key: unknown) =>
    fingerprints.has(publicKeyOf((key as ParsedKey).getPublicSSH()).fingerprint);
  agent.getIdentities = (done) => list((error, keys) => done(error, keys?.filter(isNamed)));
  return agent;
}

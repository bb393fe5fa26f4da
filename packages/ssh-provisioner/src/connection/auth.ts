import { readFile } from "node:fs/promises";
import { isSecret, LongshoreError, type MaybeSecret, messageOf, reveal } from "@longshore/core";
import { codeOf } from "@longshore/core/internal";
import type { AnyAuthMethod, AuthHandlerMiddleware, BaseAgent, ParsedKey, Prompt } from "ssh2";
import { expandHome } from "./config-syntax.js";
import {
  isKeyText,
  looksLikePath,
  parsePrivateKey,
  parsePublicKey,
  decodePublicKey,
  embeddedPublicKey,
} from "./keys.js";
import type { SshPoolOptions } from "./options.js";
import type { Route } from "./route.js";
import type { Ssh2 } from "./ssh2.js";

/** Decrypting a key blocks the process for up to a second, so a pool does it once. */
export type KeyCache = Map<string, ParsedKey>;

/** The keys that a login can offer. */
export interface Identities {
  keys: { name: string; key: ParsedKey }[];
  agent: BaseAgent | undefined;
  /** The fingerprints of the keys that the agent has listed, whose files need not be offered as well. */
  inAgent: Set<string>;
  /** Why others are not among them, for when the login fails. */
  notes: string[];
}

/** A key that the caller gave must be usable. One that was only found is passed over with a note. */
export async function loadIdentities(ssh2: Ssh2, route: Route, cache: KeyCache): Promise<Identities> {
  const passphrase = reveal(route.passphrase);
  const found: Identities = { keys: [], agent: undefined, inAgent: new Set(), notes: [] };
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
    named.add((parsePublicKey(publicKey ?? text ?? "") ?? embeddedPublicKey(text ?? ""))?.fingerprint);
    if (certificate !== undefined)
      found.notes.push(`${file}-cert.pub was not offered: certificates are not supported.`);
    try {
      if (!given && text !== undefined) add(`the key ${file}`, text);
    } catch (error) {
      found.notes.push(messageOf(error));
    }
  }

  for (const { key } of found.keys) named.add(fingerprintOf(key));

  if (route.agent !== undefined) {
    const agent = (found.agent = ssh2.createAgent(route.agent));
    const list = agent.getIdentities.bind(agent);
    // A server allows few attempts, so the keys that the config names go first, as in OpenSSH.
    agent.getIdentities = (done) =>
      list((error, keys = []) => {
        const isNamed = (key: unknown) => named.has(fingerprintOf(key as ParsedKey));
        const offered = [
          ...keys.filter(isNamed),
          ...keys.filter((key) => !isNamed(key) && !route.identitiesOnly),
        ];
        for (const key of offered) found.inAgent.add(fingerprintOf(key as ParsedKey));
        done(error, offered);
      });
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
    const message = `Cannot use ${name}: it is neither a private key nor the path of a readable file (${codeOf(error) ?? "unreadable"}).`;
    throw new LongshoreError("SSH_KEY_INVALID", message, { subject: name });
  }
}

const fingerprintOf = (key: ParsedKey) => decodePublicKey(key.getPublicSSH()).fingerprint;

interface Attempt {
  name: string;
  /** As servers list it (RFC 4252, 5.1). */
  kind: string;
  method: AnyAuthMethod;
}

/** Offers each credential once, skipping those of a kind that the server does not take. `fail` ends the login. */
export function loginHandler(
  route: Route,
  { keys, agent, inAgent, notes }: Identities,
  onPrompt: SshPoolOptions["onPrompt"],
  fail: (error: unknown) => void,
): AuthHandlerMiddleware {
  const { subject, username } = route;
  const password = reveal(route.password);
  const tried: string[] = [];
  const waiting: Attempt[] = keys.map(({ name, key }) => ({
    name,
    kind: "publickey",
    method: { type: "publickey", username, key },
  }));
  // OpenSSH's order: the agent's keys, and then the files. Only a key that the caller gave goes before the agent.
  const place = route.privateKey === undefined ? 0 : waiting.length;
  if (agent)
    waiting.splice(place, 0, {
      name: "the agent's keys",
      kind: "publickey",
      method: { type: "agent", username, agent },
    });
  if (password !== undefined)
    waiting.push({
      name: "the password",
      kind: "password",
      method: { type: "password", username, password },
    });

  async function answer(prompts: Prompt[], instructions: string): Promise<string[]> {
    const answers: string[] = [];
    for (const { prompt, echo = false } of prompts) {
      // PAM translates its prompt, so with nobody else to ask, any hidden question gets the password.
      if (password !== undefined && !echo && (!onPrompt || /^(?!.*one-time).*password/is.test(prompt)))
        answers.push(password);
      else if (onPrompt) answers.push(reveal(await onPrompt({ subject, prompt, instructions, echo })));
      else throw refused(route, `it asks ${JSON.stringify(prompt)}. Answer that with onPrompt.`);
    }
    return answers;
  }
  if (password !== undefined || onPrompt) {
    waiting.push({
      name: "keyboard-interactive",
      kind: "keyboard-interactive",
      method: {
        type: "keyboard-interactive",
        username,
        prompt: (_name, instructions, _language, prompts, finish) =>
          void answer(prompts, instructions).then(finish, fail),
      },
    });
  }

  let last: AnyAuthMethod["type"] | undefined;
  return (offered: string[] | null, _partial, next) => {
    // A key can be offered before the server has said what it takes, which saves a round trip.
    const unknown = !offered && waiting[0]?.kind !== "publickey";
    // ssh2 drops the answers to an agent's keys, and one of those may have asked for a second factor.
    if (unknown || last === "agent") return next({ type: (last = "none"), username });
    const index = waiting.findIndex(
      ({ kind, method }) =>
        (offered?.includes(kind) ?? true) &&
        !(method.type === "publickey" && inAgent.has(fingerprintOf(method.key as ParsedKey))),
    );
    const [attempt] = index === -1 ? [] : waiting.splice(index, 1);
    if (attempt) {
      tried.push(attempt.name);
      last = attempt.method.type;
      return next(attempt.method);
    }
    const what = tried.length > 0 ? `tried ${tried.join(", ")}` : "had nothing to offer";
    const advice =
      "Check the user and the credentials, or pass waitForLogin if the host has not installed its authorized keys yet.";
    fail(
      refused(
        route,
        [`${what}, and the server takes ${offered?.join(", ") ?? ""}.`, ...notes, advice].join(" "),
      ),
    );
  };
}

export const refused = ({ subject, waitForLogin }: Route, why: string): LongshoreError =>
  new LongshoreError("SSH_AUTH_FAILED", `Cannot log in as ${subject}: ${why}`, {
    subject,
    retryable: waitForLogin,
  });

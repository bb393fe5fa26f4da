import { type Duration, is, type LongshoreEvent, type MaybeSecret, parseDuration } from "@longshore/core";
import type { Clock } from "@longshore/waiter";
import { parsePin } from "./keys.js";

/**
 * How to reach a host and log in. Options that are left out come from `~/.ssh/config`, then from OpenSSH's
 * defaults.
 */
export interface SshConnection {
  /** A name, an address, or an alias from the config. `user@host:port` sets all three. */
  host: string;
  port?: number;
  username?: string;
  /** Also answers a keyboard-interactive password prompt, and sudo's. */
  password?: MaybeSecret;
  /** The private key itself, or the path of its file. */
  privateKey?: MaybeSecret;
  passphrase?: MaybeSecret;
  /** The agent's socket, or `true` for `SSH_AUTH_SOCK`. Default: used when no key or password is given. */
  agent?: string | boolean;
  /**
   * The host keys to accept, as fingerprints (`SHA256:…`) or public keys. `"accept-new"` trusts an unknown host on
   * first use and remembers its key. `"any"` turns verification off. Default: the keys in known_hosts.
   */
  hostKey?: string | readonly string[];
  /** The files to use in place of the user's and the system's known_hosts. */
  knownHosts?: string | readonly string[];
  /** The file to use in place of `~/.ssh/config`, or `false` for none. */
  config?: string | false;
  /**
   * The jump hosts (bastions), with the first hop first. Each has its own credentials. An empty list
   * overrides `ProxyJump`.
   */
  jump?: string | SshConnection | readonly (string | SshConnection)[];
  /** How long to wait for a host that does not answer yet. 0 means one try. Default: 2 minutes. */
  timeout?: Duration;
  /** Keep retrying while authentication is refused, for a new host that has not installed its authorized keys yet. */
  waitForLogin?: boolean;
  /**
   * The interval between keepalive probes. Four unanswered probes close the connection. 0 turns them off.
   * Default: 10 s.
   */
  keepalive?: Duration;
  /** The most sessions at once. A lower `MaxSessions` on the server is detected and respected. Default: 10. */
  maxSessions?: number;
}

/** A prompt of keyboard-interactive authentication. */
export interface SshPrompt {
  /** The host that sent the prompt, as `user@host:port`. It may be a jump host. */
  subject: string;
  prompt: string;
  instructions: string;
  /** Whether the answer may be shown as it is typed. */
  echo: boolean;
}

/** The options that all connections of a pool share. */
export interface SshPoolOptions {
  /** Answers the keyboard-interactive questions that `password` does not, such as a one-time code. */
  onPrompt?: (prompt: SshPrompt) => MaybeSecret | Promise<MaybeSecret>;
  onEvent?: (event: SshEvent) => void;
  clock?: Clock;
}

export const poolValidators = {
  onPrompt: is.func,
  onEvent: is.func,
  clock: is.clock,
} satisfies is.Validators<SshPoolOptions>;

const pin = is.rule(
  (value) => typeof value === "string" && parsePin(value) !== undefined,
  'a fingerprint ("SHA256:…"), a public key ("ssh-ed25519 AAAA…"), "accept-new" or "any"',
);

const hostKey: is.Validator = (value, path) => {
  if (value === "accept-new" || value === "any") return [];
  if (Array.isArray(value) && value.length === 0) return [{ path, message: "expected at least one key" }];
  return is.oneOrMany(pin)(value, path);
};

const word = is.refined<string>(
  is.nonEmptyString,
  (text) => /[\s\0]/.test(text) && "must not contain white space",
);

const credential: is.Validator = (value, path) => [
  ...is.stringOrSecret(value, path),
  ...is.data(value, path),
];

/** A connection, or its `host` alone. */
export const connectionValidator: is.Validator = (value, path) =>
  (typeof value === "string" ? word : is.object(connectionFields, "host"))(value, path);

export const connectionFields: is.Validators<SshConnection> = {
  host: word,
  port: is.rule(
    (port) => Number.isInteger(port) && Number(port) > 0 && Number(port) < 65_536,
    "a port from 1 to 65535",
  ),
  username: is.nonEmptyString,
  password: credential,
  privateKey: credential,
  passphrase: credential,
  agent: is.rule(
    (value) => typeof value === "boolean" || (typeof value === "string" && value !== ""),
    "a socket's path, true or false",
  ),
  hostKey,
  knownHosts: is.oneOrMany(is.nonEmptyString),
  config: is.rule(
    (value) => value === false || (typeof value === "string" && value !== ""),
    "a path, or false",
  ),
  jump: is.oneOrMany(connectionValidator),
  timeout: is.duration,
  waitForLogin: is.boolean,
  keepalive: is.refined<Duration>(
    is.duration,
    (pause) => parseDuration(pause) > 86_400_000 && "must be at most one day",
  ),
  maxSessions: is.positiveInteger,
};

export const asConnection = (given: string | SshConnection): SshConnection =>
  typeof given === "string" ? { host: given } : given;

/** The events of a connection. The subject is `user@host:port`. */
export type SshEvent = LongshoreEvent &
  (
    | { type: "ssh.waiting"; attempt: number; delay: number }
    | { type: "ssh.trusted" | "ssh.connected"; fingerprint: string }
    | { type: "ssh.disconnected" | "ssh.warning" }
    | { type: "ssh.command"; command: string }
    | { type: "ssh.output"; stream: "stdout" | "stderr"; text: string }
    | { type: "ssh.transfer"; path: string; transfer: { done: number; total?: number } }
  );

export type Emit = (event: SshEvent) => void;

/** Splits `[ssh://][user@]host[:port]`, where an IPv6 address is bare or in brackets. */
export function splitDestination(given: SshConnection): { host: string; port?: number; username?: string } {
  const [, username, address = ""] = /^(?:ssh:\/\/)?(?:(.*)@)?(.*?)\/?$/.exec(given.host) ?? [];
  const [, bracketed, plain, port] = /^(?:\[(.*)\]|([^:]*))(?::(\d+))?$/.exec(address) ?? [];
  return {
    host: bracketed ?? plain ?? address,
    port: given.port ?? (port === undefined ? undefined : Number(port)),
    username: given.username ?? username,
  };
}

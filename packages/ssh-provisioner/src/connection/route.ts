import { isIP } from "node:net";
import { LongshoreError, type MaybeSecret, parseDuration } from "@longshore/core";
import { type HostConfig, nearestJumpHost, normalizeHost, readHostConfig } from "./config.js";
import { expandHome, expandTokens, localUser, type Refuse } from "./config-syntax.js";
import { knownHostsName } from "./known-hosts.js";
import { asConnection, type SshConnection, splitDestination } from "./options.js";

/** A connection with nothing left to look up. */
export interface Route {
  /** `user@host:port`. */
  subject: string;
  host: string;
  port: number;
  /** 4 or 6 to use only that version of IP, else 0. */
  family: number;
  localAddress: string | undefined;
  /** A shell command whose standard streams lead to the host, in place of a TCP connection. */
  proxyCommand: string | undefined;
  username: string;
  password: MaybeSecret | undefined;
  privateKey: MaybeSecret | undefined;
  passphrase: MaybeSecret | undefined;
  /** Keys to try if they are there. */
  identityFiles: string[];
  agent: string | undefined;
  /** Offer only those of the agent's keys that are among the identity files. */
  identitiesOnly: boolean;
  hostKey: "known" | "accept-new" | "any" | string[];
  /** The name that its key is listed under. */
  keyName: string;
  /** The name without its port, which counts if nothing is listed under `keyName`. */
  fallbackKeyName: string | undefined;
  /** New keys go to the first. */
  knownHosts: string[];
  /** These are only read. */
  systemKnownHosts: string[];
  /** Files of keys that no host may show. */
  revokedKeys: string[];
  hashKnownHosts: boolean;
  /** Whether a host at a loopback address needs no entry in known_hosts. */
  trustsLoopback: boolean;
  timeout: number;
  waitForLogin: boolean;
  keepalive: number;
  maxSessions: number;
  via: Route | undefined;
}

const DEFAULT_KEYS = ["~/.ssh/id_rsa", "~/.ssh/id_ecdsa", "~/.ssh/id_ed25519"];
const USER_KNOWN_HOSTS = ["~/.ssh/known_hosts", "~/.ssh/known_hosts2"];
const SYSTEM_KNOWN_HOSTS = ["/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2"];
const MAX_HOPS = 16;

/** Completes a connection, and those of its jump hosts, from the config and the defaults. */
export async function resolveRoute(given: SshConnection, signal?: AbortSignal, depth = 0): Promise<Route> {
  const { host: alias, ...stated } = splitDestination(given);
  const refuse: Refuse = (why, code = "SSH_CONFIG_INVALID") =>
    new LongshoreError(code, `Cannot connect to ${alias}: ${why}.`, { subject: alias });
  if (depth > MAX_HOPS) throw refuse("its jump hosts form a loop. Give the first of them ProxyJump none");

  const config: HostConfig =
    given.config === false
      ? new Map<string, string[]>()
      : await readHostConfig(given.config, { alias, ...stated, signal });
  const setting = (keyword: string) => config.get(keyword)?.[0];
  const isOn = (keyword: string) => /^(yes|true)$/i.test(setting(keyword) ?? "");

  const host = setting("hostname") ?? normalizeHost(alias);
  const port = stated.port ?? Number(setting("port") ?? 22);
  if (host === "" || !Number.isInteger(port) || port < 1 || port > 65_535)
    throw refuse("it needs a name, and a port from 1 to 65535");

  const keyAlias = setting("hostkeyalias")?.toLowerCase();
  const tokens = {
    alias,
    host,
    port,
    username: "",
    keyAlias: keyAlias ?? alias,
    jumpHost: nearestJumpHost(config),
  };
  const expand = (text: string, use: Parameters<typeof expandTokens>[1]) =>
    expandTokens(text, use, tokens, (why) => refuse(`in its SSH config, ${why}`));
  const user = setting("user");
  const username = (tokens.username =
    stated.username ?? (user === undefined ? localUser() : expand(user, "user")));
  const expandPath = (path: string) => expand(expandHome(path), "path");
  const paths = (keyword: string, fallback: string[]) =>
    (config.get(keyword) ?? fallback).filter((path) => !/^none$/i.test(path)).map(expandPath);
  const proxy = (keyword: string) => {
    const value = setting(keyword) ?? "none";
    return given.jump !== undefined || value === "none" ? undefined : expand(value, "proxy");
  };

  const proxyCommand = proxy("proxycommand");
  const jumps = [given.jump ?? proxy("proxyjump")?.split(",") ?? []].flat();
  const last = jumps.at(-1);
  const via =
    last === undefined
      ? undefined
      : await resolveRoute(jumpHost(given, asConnection(last), jumps.slice(0, -1)), signal, depth + 1);

  const hasCredentials = given.privateKey !== undefined || given.password !== undefined;
  const agent = agentSocket(given.agent ?? !hasCredentials, setting("identityagent"), expandPath);
  if (given.agent === true && agent === undefined)
    throw refuse(
      "agent is true, but SSH_AUTH_SOCK is not set. Start ssh-agent, or give its socket",
      "SSH_AUTH_FAILED",
    );
  const knownHosts =
    given.knownHosts === undefined
      ? paths("userknownhostsfile", USER_KNOWN_HOSTS)
      : [given.knownHosts].flat().map(expandHome);
  // OpenSSH trusts no new host where the config gives it no file to record the key in.
  const trustsNew =
    /^(accept-new|no|off|false)$/i.test(setting("stricthostkeychecking") ?? "") &&
    (knownHosts.length > 0 || given.knownHosts !== undefined);
  const hostKey = given.hostKey ?? (trustsNew ? "accept-new" : "known");

  const route: Route = {
    subject: `${username}@${host.includes(":") ? `[${host}]` : host}:${port}`,
    host,
    port,
    family: { inet: 4, inet6: 6 }[setting("addressfamily")?.toLowerCase() ?? ""] ?? 0,
    localAddress: setting("bindaddress"),
    proxyCommand,
    username,
    password: given.password,
    privateKey: given.privateKey,
    passphrase: given.passphrase,
    identityFiles: hasCredentials ? [] : paths("identityfile", DEFAULT_KEYS),
    agent,
    identitiesOnly: isOn("identitiesonly") && !given.agent,
    hostKey:
      hostKey === "known" || hostKey === "accept-new" || hostKey === "any" ? hostKey : [hostKey].flat(),
    keyName: keyAlias ?? knownHostsName(host, port),
    fallbackKeyName: keyAlias === undefined && port !== 22 ? knownHostsName(host, 22) : undefined,
    knownHosts,
    systemKnownHosts: given.knownHosts === undefined ? paths("globalknownhostsfile", SYSTEM_KNOWN_HOSTS) : [],
    revokedKeys: paths("revokedhostkeys", []),
    hashKnownHosts: isOn("hashknownhosts"),
    trustsLoopback: isOn("nohostauthenticationforlocalhost") && keyAlias === undefined,
    timeout: parseDuration(given.timeout ?? "2m"),
    waitForLogin: given.waitForLogin ?? false,
    keepalive: parseDuration(given.keepalive ?? "10s"),
    maxSessions: given.maxSessions ?? 10,
    via,
  };
  refuseUnfollowed(config, route, refuse);
  return route;
}

/** Ignoring one of these directives could log in to another host than ssh would, or to one that ssh would refuse. */
function refuseUnfollowed(config: HostConfig, route: Route, refuse: Refuse): void {
  const has = (keyword: string) => !/^(no|false|none)$/i.test(config.get(keyword)?.[0] ?? "no");
  const unsupported = (directive: string, advice: string) =>
    refuse(`its SSH config has ${directive}, which is not supported. ${advice}`, "SSH_UNSUPPORTED");
  const { host, via, proxyCommand, hostKey } = route;
  const isDirect = via === undefined && proxyCommand === undefined;

  const reason = config.get("refuseconnection")?.join(" ");
  if (reason !== undefined) throw refuse(`its SSH config has RefuseConnection: ${reason}`);
  const canonicalize = config.get("canonicalizehostname")?.[0]?.toLowerCase();
  if (has("canonicalizehostname") && isIP(host) === 0 && (isDirect || canonicalize === "always")) {
    const isShort = host.split(".").length - 1 <= Number(config.get("canonicalizemaxdots")?.[0] ?? 1);
    if ((isShort && has("canonicaldomains")) || has("canonicalizepermittedcnames"))
      throw unsupported(
        "CanonicalizeHostname",
        "Set it to no for this host, and give the full name in HostName",
      );
  }
  if (proxyCommand !== undefined && (has("proxyusefdpass") || proxyCommand === "-"))
    throw unsupported(
      proxyCommand === "-" ? "ProxyCommand -" : "ProxyUseFdpass",
      "Use a command that relays its standard streams",
    );
  if (isDirect && has("bindinterface")) throw unsupported("BindInterface", "Use BindAddress");
  if (hostKey === "accept-new" && has("knownhostscommand"))
    throw unsupported("KnownHostsCommand", "Pass the host's fingerprint as hostKey");
}

/** A jump host reads the same files as its target, and is given none of its credentials. */
function jumpHost(
  target: SshConnection,
  hop: SshConnection,
  before: (string | SshConnection)[],
): SshConnection {
  return {
    ...hop,
    config: hop.config ?? target.config,
    knownHosts: hop.knownHosts ?? target.knownHosts,
    keepalive: hop.keepalive ?? target.keepalive,
    waitForLogin: hop.waitForLogin ?? target.waitForLogin,
    jump: hop.jump ?? (before.length > 0 ? before : undefined),
  };
}

function agentSocket(
  wanted: string | boolean,
  configured = "SSH_AUTH_SOCK",
  expand: (text: string) => string,
): string | undefined {
  if (typeof wanted === "string") return expandHome(wanted);
  if (!wanted || configured === "none") return undefined;
  const variable = /^\$(\w+)$|^(SSH_AUTH_SOCK)$/.exec(configured);
  return (variable ? process.env[variable[1] ?? configured] : expand(configured)) || undefined;
}

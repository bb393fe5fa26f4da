// Evaluates ssh_config(5) for one host, as `ssh -G` of OpenSSH 10 does.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { stat } from "node:fs/promises";
import { BlockList, isIP, isIPv6, SocketAddress } from "node:net";
import { networkInterfaces } from "node:os";
import { isAbsolute } from "node:path";
import { LongshoreError } from "@longshore/core";
import {
  type Directive,
  expandHome,
  expandTokens,
  glob,
  localUser,
  matchesList,
  parseLine,
  type Refuse,
  readUserFile,
  type TokenValues,
} from "./config-syntax.js";
import { splitDestination } from "./options.js";

/** What the config says about one host: the arguments of each keyword that is followed, by its lower-case name. */
export type HostConfig = Map<string, string[]>;

/** The host to look up, and what the caller has stated, which wins over the config. */
export interface HostQuery {
  alias: string;
  username?: string | undefined;
  port?: number | undefined;
  signal?: AbortSignal | undefined;
}

interface Evaluation extends HostQuery {
  config: HostConfig;
  /** In the second pass, which `Match final` asks for: the host name that the first one gave. */
  finalHost?: string;
  wantsFinalPass: boolean;
}

/** Whether a block applies. A string is a condition that cannot be evaluated. */
type Applies = boolean | string;

const YES_OR_NO = /^(yes|no|true|false)$/i;
const ONE = /./;
const MANY = undefined;

/** The keywords that are read, each with what its single argument must match. */
const FOLLOWED = new Map<string, RegExp | undefined>([
  ["addressfamily", /^(any|inet|inet6)$/i],
  ["bindaddress", ONE],
  ["bindinterface", ONE],
  ["canonicaldomains", MANY],
  ["canonicalizehostname", /^(yes|no|true|false|always)$/i],
  ["canonicalizemaxdots", /^\d+$/],
  ["canonicalizepermittedcnames", MANY],
  ["globalknownhostsfile", MANY],
  ["hashknownhosts", YES_OR_NO],
  ["hostkeyalias", ONE],
  ["hostname", ONE],
  ["identitiesonly", YES_OR_NO],
  ["identityagent", ONE],
  ["identityfile", ONE],
  ["ignoreunknown", ONE],
  ["knownhostscommand", MANY],
  ["nohostauthenticationforlocalhost", YES_OR_NO],
  ["port", /^(\d+|ssh)$/],
  ["proxycommand", MANY],
  ["proxyjump", MANY],
  ["proxyusefdpass", YES_OR_NO],
  ["refuseconnection", MANY],
  ["revokedhostkeys", MANY],
  ["stricthostkeychecking", /^(yes|no|true|false|off|ask|accept-new)$/i],
  ["tag", ONE],
  ["user", ONE],
  ["userknownhostsfile", MANY],
]);

/** The other keywords of OpenSSH and of its vendors' builds. None of them changes which host is logged in to. */
const IGNORED = `addkeystoagent afstokenpassing applemultipath batchmode canonicalizefallbacklocal
  casignaturealgorithms certificatefile challengeresponseauthentication channeltimeout checkhostip cipher ciphers
  clearallforwardings compression compressionlevel connectionattempts connecttimeout control* dsaauthentication
  dynamicforward enableescapecommandline enablesshkeysign escapechar exitonforwardfailure fallbacktorsh
  fingerprinthash forkafterauthentication forwardagent forwardx11* gatewayports globalknownhostsfile2 gssapi*
  hostbased* hostkeyalgorithms identityfile2 ipqos kbdinteractive* keepalive kerberos* kexalgorithms localcommand
  localforward logverbose loglevel macs nohostauthenticationforproxycommand numberofpasswordprompts
  obscurekeystroketiming passwordauthentication permitlocalcommand permitremoteopen pkcs11provider
  preferredauthentications protocol protocolkeepalives pubkey* rekeylimit remotecommand remoteforward requesttty
  requiredrsasize rhosts* rsaauthentication rsaminsize securitykeyprovider sendenv serveralive* sessiontype setenv
  setuptimeout skeyauthentication smartcarddevice stdinnull streamlocalbind* syslogfacility tcpkeepalive
  tisauthentication tunnel tunneldevice updatehostkeys useblacklistedkeys usekeychain useprivilegedport
  userknownhostsfile2 useroaming usersh verifyhostkeydns versionaddendum visualhostkey warnweakcrypto xauthlocation`;

// OpenSSH's own limit, which also stops a file that includes itself.
const MAX_INCLUDE_DEPTH = 16;
/** What `Match version` compares with. */
const VERSION = "OpenSSH_10.5p1";

/** Without `file`, it reads the user's config and then the system's, neither of which need exist. */
export async function readHostConfig(
  file: string | undefined,
  query: HostQuery,
  systemFolder = "/etc/ssh",
): Promise<HostConfig> {
  const evaluation: Evaluation = { ...query, config: new Map(), wantsFinalPass: false };
  async function pass(): Promise<void> {
    const path = expandHome(file ?? "~/.ssh/config");
    const exists = await readConfigFile(evaluation, path, { folder: expandHome("~/.ssh"), depth: 0 }, true);
    if (file !== undefined && !exists) throw refusal(path)("there is no such file");
    const system = { folder: systemFolder, depth: 0, isSystem: true };
    if (file === undefined) await readConfigFile(evaluation, `${systemFolder}/ssh_config`, system, true);
  }

  await pass();
  const { config } = evaluation;
  const host = normalizeHost(tokenValues(evaluation, refusal(file ?? "~/.ssh/config")).host);
  config.set("hostname", [host]);
  evaluation.finalHost = host;
  if (evaluation.wantsFinalPass || /^(yes|true|always)$/i.test(config.get("canonicalizehostname")?.[0] ?? ""))
    await pass();
  return config;
}

/** A host as known_hosts lists it: a name in lower case, and an IPv6 address in its shortest form. */
export function normalizeHost(host: string): string {
  if (!isIPv6(host)) return host.toLowerCase();
  return host.includes("%") ? host : new SocketAddress({ address: host, family: "ipv6" }).address;
}

/** The name of the last hop of a `ProxyJump`. */
export function nearestJumpHost(config: HostConfig): string | undefined {
  const hop = config.get("proxyjump")?.[0]?.split(",").at(-1) ?? "none";
  return hop === "none" ? undefined : splitDestination({ host: hop }).host;
}

const refusal =
  (place: string): Refuse =>
  (why, code = "SSH_CONFIG_INVALID") =>
    new LongshoreError(code, `Cannot use the SSH config ${place}: ${why}. Fix it, or pass config: false.`, {
      subject: place.replace(/:\d+$/, ""),
    });

/** The tokens as far as the config has been read. */
function tokenValues({ alias, username, port, config, finalHost }: Evaluation, refuse: Refuse): TokenValues {
  const values = {
    alias,
    host: alias,
    port: port ?? Number(config.get("port")?.[0] ?? 22),
    username: username ?? config.get("user")?.[0] ?? localUser(),
    keyAlias: alias,
    jumpHost: nearestJumpHost(config),
  };
  const host = finalHost ?? expandTokens(config.get("hostname")?.[0] ?? "%h", "hostname", values, refuse);
  return { ...values, host, keyAlias: config.get("hostkeyalias")?.[0] ?? host };
}

interface Source {
  /** What a relative `Include` starts from. */
  folder: string;
  depth: number;
  isSystem?: boolean;
}

/** Resolves to false if there is no such file. In a file that is included from a block, `enclosing` is that block's. */
async function readConfigFile(
  evaluation: Evaluation,
  file: string,
  source: Source,
  enclosing: Applies,
): Promise<boolean> {
  if (source.depth > MAX_INCLUDE_DEPTH) throw refusal(file)("its Include lines nest too deep");
  // A glob may also match a directory.
  const text = await readUserFile(file, ...(source.depth > 0 ? ["EISDIR"] : []));
  if (text === undefined) return false;
  if (text.includes("\0")) throw refusal(file)("it is not UTF-8 text, and may have been saved as UTF-16");

  let applies = enclosing;
  for (const [index, line] of text.split("\n").entries()) {
    const refuse = refusal(`${file}:${index + 1}`);
    const directive = parseLine(line, refuse);
    if (!directive) continue;
    const { keyword, args } = directive;
    if (keyword === "host" || keyword === "match") {
      const matches =
        keyword === "host"
          ? matchesList(evaluation.finalHost ?? evaluation.alias, args)
          : await evaluateMatch(evaluation, args, { file, refuse, enclosing });
      applies = enclosing && matches && (enclosing === true ? matches : enclosing);
    } else if (keyword === "include") {
      for (const pattern of args) {
        const path = expandHome(expandTokens(pattern, "path", tokenValues(evaluation, refuse), refuse));
        if (path.startsWith("~"))
          throw refuse(`write the home directory as an absolute path in ${path}`, "SSH_UNSUPPORTED");
        for (const included of await glob(isAbsolute(path) ? path : `${source.folder}/${path}`, refuse))
          await readConfigFile(evaluation, included, { ...source, depth: source.depth + 1 }, applies);
      }
    } else if (FOLLOWED.has(keyword)) {
      const values = checkArguments(directive, refuse);
      if (applies === false || !isUnset(evaluation.config, keyword)) continue;
      if (applies !== true)
        throw refuse(
          `${keyword} depends on "Match ${applies}", but one connection serves many commands`,
          "SSH_UNSUPPORTED",
        );
      if (keyword === "proxycommand" && values[0] !== "none") await refuseIfOthersCanWrite(file, refuse);
      evaluation.config.set(keyword, [...new Set([...(evaluation.config.get(keyword) ?? []), ...values])]);
    } else if (!source.isSystem) {
      // The system's config is written for the system's ssh, which may be newer or patched.
      const allowed = evaluation.config.get("ignoreunknown")?.[0]?.toLowerCase().split(",") ?? [];
      if (!matchesList(keyword, IGNORED.split(/\s+/)) && !matchesList(keyword, allowed))
        throw refuse(`"${keyword}" is not a known keyword. If your ssh knows it, list it in IgnoreUnknown`);
    }
  }
  return true;
}

function checkArguments({ keyword, args, raw }: Directive, refuse: Refuse): string[] {
  if (keyword === "proxycommand") return [/^none$/i.test(raw) ? "none" : raw];
  if (keyword === "proxyjump") return [raw.replace(/\s*#.*/, "").replace(/^none$/i, "none")];
  const expected = FOLLOWED.get(keyword);
  const isValid = expected
    ? args.length === 1 && expected.test(args[0] ?? "")
    : args.length > 0 && !args.includes("");
  if (!isValid) throw refuse(`${keyword} cannot be ${raw}`);
  return keyword === "port" && args[0] === "ssh" ? ["22"] : args;
}

/** The first value wins, but identity files add up. Of `ProxyJump` and `ProxyCommand`, the first excludes the other. */
function isUnset(config: HostConfig, keyword: string): boolean {
  if (keyword === "proxyjump" && config.has("proxycommand")) return false;
  if (keyword === "proxycommand" && nearestJumpHost(config) !== undefined) return false;
  return keyword === "identityfile" || !config.has(keyword);
}

async function evaluateMatch(
  evaluation: Evaluation,
  args: readonly string[],
  { file, refuse, enclosing }: { file: string; refuse: Refuse; enclosing: Applies },
): Promise<Applies> {
  if (args.length === 0) throw refuse("Match needs a condition");
  const values = tokenValues(evaluation, refuse);
  const words = args.flatMap((word) => /^(!?\w+)=(.*)/s.exec(word)?.slice(1) ?? word);
  let result: Applies = true;

  async function test(criterion: string): Promise<Applies> {
    if (criterion === "all") return true;
    if (criterion === "final" || criterion === "canonical") return evaluation.finalHost !== undefined;
    const argument = words.shift();
    if (argument === undefined) throw refuse(`Match ${criterion} needs an argument`);
    const matches = (text: string, list = argument) => matchesList(text, list.split(","));
    const tag = evaluation.config.get("tag")?.[0];
    switch (criterion) {
      case "host":
        return matches(values.host.toLowerCase(), argument.toLowerCase());
      case "originalhost":
        return matches(values.alias.toLowerCase(), argument.toLowerCase());
      case "user":
        return matches(values.username);
      case "localuser":
        return matches(localUser());
      case "version":
        return matches(VERSION);
      case "tagged":
        return tag === undefined ? argument === "" : matches(tag);
      case "localnetwork":
        return isOnNetwork(argument, refuse);
      case "command":
      case "sessiontype":
        return criterion;
      case "exec":
        if (result === false || enclosing === false) return false;
        await refuseIfOthersCanWrite(file, refuse);
        return succeeds(expandTokens(argument, "exec", values, refuse), evaluation.signal);
      default:
        throw refuse(`Match has no condition "${criterion}"`);
    }
  }

  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    if (word.toLowerCase() === "final") evaluation.wantsFinalPass = true;
    const outcome = await test(word.replace(/^!/, "").toLowerCase());
    if (typeof outcome === "string") result &&= outcome;
    else if (outcome === word.startsWith("!")) result = false;
  }
  return result;
}

function isOnNetwork(networks: string, refuse: Refuse): boolean {
  const list = new BlockList();
  for (const network of networks.split(",")) {
    const [address = "", bits] = network.split("/");
    const [family, most] = isIP(address) === 6 ? (["ipv6", 128] as const) : (["ipv4", 32] as const);
    if (isIP(address) === 0 || !/^\d+$/.test(bits ?? "0") || Number(bits) > most)
      throw refuse(`${network} is not a network such as 10.0.0.0/8`);
    list.addSubnet(address, Number(bits ?? most), family);
  }
  return Object.values(networkInterfaces())
    .flatMap((addresses) => addresses ?? [])
    .some(({ address, family }) => list.check(address, family === "IPv6" ? "ipv6" : "ipv4"));
}

/** The shell with which OpenSSH runs the commands of a config. */
export const userShell = (): string => process.env.SHELL || "/bin/sh";

async function succeeds(command: string, signal: AbortSignal | undefined): Promise<boolean> {
  const [code] = (await once(
    spawn(userShell(), ["-c", command], { stdio: "ignore", signal }),
    "exit",
  )) as unknown[];
  return code === 0;
}

/** Whoever can write to a config can run its commands as this user. */
async function refuseIfOthersCanWrite(file: string, refuse: Refuse): Promise<void> {
  const { uid, mode } = await stat(file);
  const self = process.getuid?.();
  if (self !== undefined && ((uid !== 0 && uid !== self) || mode & 0o002))
    throw refuse("it runs a command, and other users can write to the file. Run chown and chmod 600 on it");
}

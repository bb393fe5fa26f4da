import { chmodSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { findProgram } from "@longshore/testing";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { failure, run, scratch } from "../../test/hosts.js";
import { plant } from "../../test/trees.js";
import { readHostConfig } from "./config.js";
import { splitDestination } from "./options.js";
import { resolveRoute } from "./route.js";

const ssh = await findProgram("ssh", { version: "10" });
const folder = scratch();
const config = join(folder, "config");
plant(
  {
    config: `# A comment
Include ${folder}/conf.d/*.conf ${folder}/absent
Host web?? !web13 # not this one
  HostName %h.Example.com
  User=deploy
  IdentityFile "/keys/with space"
Host db DB2
\tport = 2200\r
  ProxyJump admin@gate:2022,inner
  Include ${folder}/nested
  UserKnownHostsFile /a /b
Host direct
  ProxyJump none
Host *.internal direct
  ProxyJump gate
  HostKeyAlias shared
Match host *.example.com user deploy
  Port 2201
Match originalhost db,other !user root
  IdentitiesOnly yes
Match localuser ${userInfo().username} host=mine
  User me
Host *
  IdentityFile /keys/any
  User fallback
  UserKnownHostsFile /known
`,
    "conf.d/10-a.conf": "Host first\n  Port 1\nHost never\n",
    "conf.d/20-b.conf": "Host first second\n  Port 2\n  HostName ::1\n",
    "conf.d/.hidden.conf": "Port 9\n",
    nested: "User nested\nHost *\n  HostName 10.0.0.5\n",
    final:
      "Host short\n HostName long.test\nMatch final host long.test\n Port 3\nHost long.test\n User late\nHost *\n IdentityFile /k\n UserKnownHostsFile /known\n",
    odd: "Match exec true\n Port 5\nHost piped\n ProxyCommand nc %h %p\nHost loop\n ProxyJump loop\nHost tokens\n IdentityFile ~/%r@%h-%p%%\n",
    unset: "Host token\n UserKnownHostsFile /%z\nHost variable\n UserKnownHostsFile /${LONGSHORE_UNSET}\n",
    tokens:
      "Host aliased\n HostKeyAlias Shared\nHost jumped\n ProxyJump a@far:2,b@near:3\n UserKnownHostsFile /%j\nHost *\n HostName Real.test\n UserKnownHostsFile /%k/%C/%i/%l/%L/%n/%h/%u\n",
    self: `Include ${folder}/self\n`,
  },
  folder,
);

/** What both say of a host, or "refused". */
async function compareWithSsh(file: string, host: string) {
  const theirs = await run(ssh, "-G", "-F", file, host).then(
    (printed) => (keyword: string) =>
      [...printed.matchAll(new RegExp(`^${keyword} (.*)`, "gm"))].map(([, value]) => value),
    () => undefined,
  );
  const { host: alias, username } = splitDestination({ host });
  const ours = await Promise.all([
    resolveRoute({ host, config: file, jump: [] }),
    readHostConfig(file, { alias, username }),
  ]).then(
    ([route, found]) => {
      const proxy = (keyword: string) => (found.get(keyword) ?? []).filter((value) => value !== "none");
      return {
        hostname: [route.host],
        port: [String(route.port)],
        user: [route.username],
        identityfile: route.identityFiles,
        identitiesonly: [route.identitiesOnly ? "yes" : "no"],
        userknownhostsfile: [route.knownHosts.join(" ")],
        hostkeyalias: found.has("hostkeyalias") ? [route.keyName] : [],
        proxyjump: proxy("proxyjump"),
        proxycommand: proxy("proxycommand"),
      };
    },
    (error: unknown) => (theirs ? Promise.reject(error as Error) : undefined),
  );
  const expected =
    theirs && Object.fromEntries(Object.keys(ours ?? {}).map((keyword) => [keyword, theirs(keyword)]));
  expect(ours ?? "refused").toEqual(expected ?? "refused");
}

describe.concurrent("agrees with ssh -G", () => {
  const hosts = [
    "web01",
    "web13",
    "web1",
    "root@web01",
    "db",
    "root@db",
    "DB2",
    "db2",
    "direct",
    "a.internal",
    "first",
    "second",
    "mine",
    "Other",
  ];
  test.for([...hosts.map((host) => [host, "config"]), ["short", "final"]] as [string, string][])(
    "on %s",
    ([host, name]) => compareWithSsh(join(folder, name), host),
  );

  const one = fc.constantFrom;
  const name = one(
    "web",
    "Web",
    "db",
    "web.example.com",
    "*",
    "w?b",
    "!db",
    "*.EXAMPLE.com",
    "*.example.com",
    "10.*",
    '"web"',
  );
  const words = (word: fc.Arbitrary<string>) => fc.array(word, { minLength: 1, maxLength: 3 });
  const condition = fc.oneof(
    fc
      .tuple(one("host ", "!host ", "Host=", "originalhost "), words(name))
      .map(([key, list]) => key + list.join()),
    one(
      "user deploy",
      "!user root,deploy",
      "final",
      "!final",
      "canonical",
      "tagged blue",
      'tagged ""',
      "version OpenSSH_10*",
    ),
    one(
      'exec "test %h = web"',
      '!exec "test %p = 22"',
      "localnetwork 127.0.0.0/8",
      "localnetwork 203.0.113.0/24,2001:db8::/32",
    ),
  );
  const directive = (keyword: string, values: fc.Arbitrary<string>) =>
    fc
      .tuple(
        one("", "  ", "\t"),
        one(keyword, keyword.toLowerCase(), keyword.toUpperCase()),
        one(" ", "=", " = ", "\t"),
        values,
        one("", "", " ", "\r", " # why"),
      )
      .map((parts) => parts.join(""));
  const setting = fc.oneof(
    directive(
      "Host",
      words(name).map((list) => list.join(" ")),
    ),
    directive(
      "Match",
      fc.oneof(
        one("all"),
        words(condition).map((list) => list.join(" ")),
      ),
    ),
    directive("HostName", one("%h.Example.COM", "db", "10.0.0.1", "2001:DB8:0::1", '"web"', "a%%b")),
    directive("Port", one("22", "2200", '"23"', "022")),
    directive("User", one("deploy", "Admin", "'a b'", "u-%n-%p", "${LONGSHORE_TEST_WORD}")),
    directive(
      "IdentityFile",
      one("/k/a", '"/k/b c"', "/k/b\\ c", "'/k/it\\'s'", "/k/a#b", '/k/"x"y', "/k/back\\slash"),
    ),
    directive("IdentitiesOnly", one("yes", "No", "TRUE")),
    directive(
      "UserKnownHostsFile",
      one("/a /b", "/%h/%p/%r/%n", '"/x y" /%k', "/%C/%j", "/${LONGSHORE_TEST_WORD}%%"),
    ),
    directive("HostKeyAlias", one("Shared", "other")),
    directive("ProxyJump", one("gate", "a@gate:2,inner")),
    directive("ProxyCommand", one("nc %h %p", 'sh -c "a  b"', "relay # kept")),
    directive("Tag", one("blue", "red")),
    one(
      "",
      "# a comment",
      "ServerAliveInterval 5",
      "ProxyCommand none",
      "ProxyJump none",
      "ProxyJump NONE",
      "IgnoreUnknown Odd*\nOddOne 1",
    ),
  );
  const include = directive(
    "Include",
    one(
      "ROOT/d/*",
      "ROOT/d/[0-9]*",
      "ROOT/d/[!1]?-*",
      "ROOT/d/20-%n",
      '"ROOT/*/10-a" ROOT/absent',
      "ROOT/d/20-${LONGSHORE_TEST_WORD}",
    ),
  );
  const mistake = one(
    "Prot 22",
    "Port",
    "Port 22 23",
    "Port x",
    'User "open',
    "IdentitiesOnly maybe",
    "Match",
    "Match host",
    "Match odd x",
    "HostName %z",
  );
  const lines = (line: fc.Arbitrary<string>, maxLength: number) =>
    fc.array(line, { maxLength, size: "max" }).map((list) => list.join("\n"));
  const main = lines(
    fc.oneof(
      { arbitrary: setting, weight: 60 },
      { arbitrary: include, weight: 10 },
      { arbitrary: mistake, weight: 1 },
    ),
    14,
  );

  test("on random configs", async () => {
    process.env.LONGSHORE_TEST_WORD = "web";
    const property = fc.asyncProperty(
      main,
      lines(setting, 4),
      lines(setting, 4),
      one("web", "Web", "db", "root@web", "deploy@db"),
      (text, first, second, host) => {
        const root = scratch();
        // ssh prints its default files unexpanded, and looks for them in another home.
        const config = `${text.replaceAll("ROOT/", `${root}/`)}\nMatch all\nIdentityFile /k/last\nUserKnownHostsFile /known\n`;
        plant({ config, "d/10-a": first, "d/20-web": second, "d/.hidden": "Port 9", "d/folder/": "" }, root);
        return compareWithSsh(join(root, "config"), host);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: Number(process.env.LONGSHORE_SSH_RUNS ?? 150) });
  });
});

test.for(["plain", "aliased", "jumped"])(
  "the tokens in the path for %s are those of ssh -G",
  async (host) => {
    const file = join(folder, "tokens");
    const printed = await run(ssh, "-G", "-F", file, host);
    const { knownHosts } = await resolveRoute({ host, config: file });
    expect(knownHosts).toEqual([/^userknownhostsfile (.*)/m.exec(printed)?.[1]]);
  },
);

test("a chain of jump hosts is read nearest first, each with its own config and no credential of the target", async () => {
  const { via } = await resolveRoute({ host: "db", config, password: "p" });
  expect([via?.subject, via?.via?.subject, via?.via?.via, via?.password]).toEqual([
    "fallback@inner:22",
    "admin@gate:2022",
    undefined,
    undefined,
  ]);
});

test("what the caller states wins", async () => {
  expect(await resolveRoute({ host: "db", config, port: 1, username: "u", jump: [] })).toMatchObject({
    subject: "u@10.0.0.5:1",
    via: undefined,
  });
  expect((await resolveRoute({ host: "ssh://a@b@[::1]:7", config: false })).subject).toBe("a@b@[::1]:7");
  expect((await resolveRoute({ host: "fe80::1", username: "u" })).subject).toBe("u@[fe80::1]:22");
});

test("tokens are expanded in IdentityFile and ProxyCommand", async () => {
  const resolve = (host: string) => resolveRoute({ host, config: join(folder, "odd") });
  expect((await resolve("u@tokens")).identityFiles).toEqual([`${process.env.HOME}/u@tokens-5%`]);
  expect((await resolve("piped")).proxyCommand).toBe("nc piped 5");
});

test("the system's config fills in what the user's leaves open, unless a config is named", async () => {
  const system = plant({
    ssh_config: "Include conf.d/*\nPort 2\nUser system\nVendorKeyword 1",
    "conf.d/a": "HostName real",
  });
  plant({ ".ssh/config": "Host layered\n Include mine", ".ssh/mine": "User mine" }, process.env.HOME);
  const settings = async (file?: string) =>
    Object.fromEntries(await readHostConfig(file, { alias: "layered" }, system));
  expect(await settings()).toEqual({ hostname: ["real"], port: ["2"], user: ["mine"] });
  expect(await settings("/dev/null")).toEqual({ hostname: ["layered"] });
});

const withConfig = (text: string | Buffer, host = "web") =>
  resolveRoute({ host, config: join(plant({ config: text }), "config") });

test.for([
  ["CanonicalizeHostname yes\nCanonicalDomains example.com", "SSH_UNSUPPORTED"],
  ["Match sessiontype exec\n HostName other", "SSH_UNSUPPORTED"],
  ["Match !command uptime\n User other", "SSH_UNSUPPORTED"],
  ["ProxyCommand nc -F %h %p\nProxyUseFdpass yes", "SSH_UNSUPPORTED"],
  ["BindInterface eth1", "SSH_UNSUPPORTED"],
  ["StrictHostKeyChecking accept-new\nKnownHostsCommand /bin/keys", "SSH_UNSUPPORTED"],
  ['RefuseConnection "it has moved"', "SSH_CONFIG_INVALID"],
  ["HostNmae other", "SSH_CONFIG_INVALID"],
] as const)("%j is refused, since ignoring it could lead to another host", async ([text, code]) => {
  expect((await failure(withConfig(text))).code).toBe(code);
});

test("directives that are not followed are fine where they change nothing", async () => {
  const text =
    "UseKeychain yes\nCanonicalizeHostname yes\nCanonicalDomains corp\nMatch sessiontype shell\n RequestTTY yes";
  expect((await withConfig(text, "web.example.com")).host).toBe("web.example.com");
});

test("a config in UTF-16 is refused", async () => {
  expect((await failure(withConfig(Buffer.from("\uFEFFUser a\r\n", "utf16le")))).message).toContain("UTF-16");
});

test.for(["ProxyCommand true %h", 'Match exec "true %h"'])(
  "%j takes no shell syntax from a host name, and no file that all can write",
  async (text) => {
    expect((await failure(withConfig(text, "a;b"))).message).toContain("not safe");
    const config = join(plant({ config: text }), "config");
    chmodSync(config, 0o666);
    expect((await failure(resolveRoute({ host: "web", config }))).message).toContain("other users can write");
  },
);

test.for([
  ["loop", "odd", "SSH_CONFIG_INVALID"],
  ["token", "unset", "SSH_CONFIG_INVALID"],
  ["variable", "unset", "SSH_CONFIG_INVALID"],
  ["any", "self", "SSH_CONFIG_INVALID"],
  ["any", "absent", "SSH_CONFIG_INVALID"],
] as const)("%s in the config %s is refused", async ([host, name, code]) => {
  expect((await failure(resolveRoute({ host, config: join(folder, name) }))).code).toBe(code);
});

test("the port may be given by the service name ssh", async () => {
  const config = `${plant({ config: "Host named\n Port ssh\nHost *\n Port 2200\n" })}/config`;
  expect((await resolveRoute({ host: "named", config })).port).toBe(22);
});

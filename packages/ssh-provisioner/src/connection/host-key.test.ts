import { existsSync } from "node:fs";
import { join } from "node:path";
import { findProgram } from "@longshore/testing";
import { describe, expect, test } from "vitest";
import { failure, login, logins, run, scratch, sshd } from "../../test/hosts.js";
import { startRelay } from "../../test/relay.js";
import { plant, read } from "../../test/trees.js";
import { connect } from "../index.js";
import { findKnownHosts } from "./known-hosts.js";

const [server, impostor, stranger] = await Promise.all([
  sshd({ hostKeyTypes: ["ed25519", "ecdsa", "rsa"] }),
  sshd(),
  sshd(),
]);
const unpinned = { ...server.connection, hostKey: undefined };
const name = `[127.0.0.1]:${server.port}`;
const ourKey = server.hostKeys[0]!.publicKey;
const otherKey = impostor.hostKeys[0]!.publicKey;
const fileWith = (text: string) => join(plant({ known_hosts: text }), "known_hosts");
const configWith = (text: string) => join(plant({ config: text }), "config");

const [ssh, socat] = await Promise.all([findProgram("ssh", { version: "10" }), findProgram("socat")]);

/** What OpenSSH prints when it logs in to the server with this config, and then its exit code. */
function withSsh(config: string) {
  const target = ["-p", String(server.port), "-i", server.privateKeyFile, "-oBatchMode=yes", server.host];
  return run("sh", "-c", '"$@" 2>&1; echo "exit $?"', "sh", ssh, "-F", config, ...target, "true");
}

describe.concurrent("known_hosts", () => {
  test("lines are found as ssh-keygen -F finds them, hashed or not", async () => {
    const hosts = [
      "plain,10.0.0.1",
      "[plain]:2222",
      "*.example.com,!bad.example.com",
      "10.0.?.*",
      "  MiXed",
      "# plain",
      "@revoked *.com",
      "@cert-authority *.org",
      "[*.example.com]:22??",
      "a.b",
    ];
    const file = fileWith(hosts.map((pattern) => `${pattern}\t${ourKey} a comment\r\n`).join(""));
    const hashed = fileWith(`plain ${ourKey}\n[plain]:2222 ${otherKey}\n`);
    await run("ssh-keygen", "-H", "-f", hashed);
    const queries = [
      "plain",
      "10.0.0.1",
      "10.0.11.1",
      "[plain]:2222",
      "a.example.com",
      "bad.example.com",
      "[a.example.com]:2222",
      "mixed",
      "x.org",
      "aXb",
      "plai",
    ];
    for (const known of [file, hashed]) {
      for (const query of queries) {
        const printed = await run("ssh-keygen", "-F", query, "-f", known).catch(() => "");
        const lines = [...printed.matchAll(/found: line (\d+)/g)].map(([, line]) => Number(line));
        expect(
          (await findKnownHosts([known], query.toLowerCase())).map(({ line }) => line),
          query,
        ).toEqual(lines);
      }
    }
  });

  test("is the default, and an unknown host gets no credentials", async () => {
    const error = await failure(connect({ ...impostor.connection, hostKey: undefined }));
    expect(error).toMatchObject({
      code: "SSH_HOST_KEY_UNKNOWN",
      message: expect.stringContaining(impostor.hostKey),
    });
    expect(impostor.log()).not.toMatch(/publickey|authenticating/);
    plant({ ".ssh/known_hosts": `damaged line\n${name} ${ourKey}\n` }, process.env.HOME);
    expect((await login(unpinned)).hostKey).toBe(server.hostKey);
  });

  test.for([undefined, "accept-new"])(
    "refuses a changed key with both fingerprints, under hostKey %s",
    async (hostKey) => {
      const knownHosts = fileWith(`\n${name} ${otherKey}\n`);
      const error = await failure(connect({ ...unpinned, knownHosts, hostKey }));
      expect(error).toMatchObject({
        code: "SSH_HOST_KEY_CHANGED",
        details: { expected: [impostor.hostKey], actual: server.hostKey },
      });
      for (const part of [impostor.hostKey, server.hostKey, `${knownHosts}:2`])
        expect(error.message).toContain(part);
    },
  );

  test.for([undefined, "accept-new", "pin"])("refuses a revoked key under hostKey %s", async (mode) => {
    const knownHosts = fileWith(`${name} ${ourKey}\n@revoked * ${ourKey}\n`);
    const hostKey = mode === "pin" ? server.hostKey : mode;
    expect((await failure(connect({ ...unpinned, knownHosts, hostKey }))).code).toBe("SSH_HOST_KEY_REVOKED");
  });

  test("says that host certificates are not supported", async () => {
    const error = await failure(
      connect({ ...unpinned, knownHosts: fileWith(`@cert-authority * ${ourKey}\n`) }),
    );
    expect(error).toMatchObject({ code: "SSH_UNSUPPORTED", message: expect.stringContaining("certificate") });
  });

  test("gains a new host under accept-new, in a form that OpenSSH reads", async () => {
    const knownHosts = fileWith(`other ${otherKey}`);
    const config = configWith("HashKnownHosts yes\nStrictHostKeyChecking accept-new\n");
    await login({ ...unpinned, knownHosts, config });
    await login({ ...unpinned, knownHosts });
    expect(await run("ssh-keygen", "-F", name, "-f", knownHosts)).toContain(ourKey);
    expect(read(knownHosts)).toMatch(/^other \S+ \S+\n\|1\|\S+ \S+ \S+\n$/);
  });

  test("that cannot be written causes a warning, as in ssh, and the key still holds for a reconnect", async () => {
    const file = join(fileWith(""), "below-a-file");
    const config = configWith(`StrictHostKeyChecking accept-new\nUserKnownHostsFile ${file}\n`);
    expect(await withSsh(config)).toMatch(/Failed to add the host[^]*exit 0\n$/);

    const relay = await startRelay(server.port);
    const warnings: string[] = [];
    const host = await login({
      ...unpinned,
      port: relay.port,
      config,
      onEvent: ({ level, message }) => level === "warning" && warnings.push(message),
    });
    expect(warnings).toEqual([expect.stringContaining(file)]);
    relay.target = impostor.port;
    await host.exec("echo down", { expectDisconnect: true, onOutput: relay.cut });
    expect((await failure(host.exec("true"))).code).toBe("SSH_HOST_KEY_CHANGED");
  });

  test("that is none lets the config trust no new host, as in ssh", async () => {
    for (const mode of ["accept-new", "no"]) {
      const config = configWith(`StrictHostKeyChecking ${mode}\nUserKnownHostsFile none\n`);
      expect(await withSsh(config)).toMatch(/Host key verification failed[^]*exit 255\n$/);
      expect((await failure(connect({ ...unpinned, config }))).code).toBe("SSH_HOST_KEY_UNKNOWN");
    }
  });

  test("that is the system's is read, and never written", async () => {
    const system = fileWith(`${name} ${ourKey}\n`);
    const config = configWith(`UserKnownHostsFile none\nGlobalKnownHostsFile ${system}\n`);
    await login({ ...unpinned, config });
    await login({ ...stranger.connection, config, hostKey: "accept-new" });
    expect(read(system)).toBe(`${name} ${ourKey}\n`);
  });
});

describe.concurrent("RevokedHostKeys", () => {
  test.for([
    ["another key", () => fileWith(`# Old keys\n\n${otherKey} retired\n`), undefined],
    ["the host's key", () => fileWith(`${otherKey}\n${ourKey}\n`), "SSH_HOST_KEY_REVOKED"],
    ["no such file", () => join(scratch(), "absent"), "SSH_CONFIG_INVALID"],
  ] as const)("with %s lets in whom ssh does", async ([, list, code]) => {
    const config = configWith(`RevokedHostKeys ${list()}\nUserKnownHostsFile ${server.knownHostsFile}\n`);
    expect(await withSsh(config)).toMatch(code ? /revoked[^]*exit 255\n$/ : /^exit 0\n$/);
    const ours = login({ ...unpinned, config });
    expect(code ? (await failure(ours)).code : void (await ours)).toBe(code);
  });

  test("that cannot be read whole is refused", async () => {
    const binary = join(scratch(), "krl");
    await run("ssh-keygen", "-k", "-f", binary, fileWith(`${ourKey}\n`));
    const refusal = (file: string) =>
      failure(connect({ ...server.connection, config: configWith(`RevokedHostKeys ${file}\n`) }));
    expect((await refusal(binary)).code).toBe("SSH_UNSUPPORTED");
    expect((await refusal(fileWith(`${otherKey}\n${server.hostKey}\n`))).message).toContain("line 2");
  });
});

describe.concurrent("NoHostAuthenticationForLocalhost", () => {
  const exempting = (knownHosts: string, more = "") =>
    configWith(`${more}\nNoHostAuthenticationForLocalhost yes\nUserKnownHostsFile ${knownHosts}\n`);
  const jump = `ProxyJump gate
    Host gate
      HostName ${stranger.host}
      Port ${stranger.port}
      IdentityFile ${stranger.privateKeyFile}`;

  test.for([
    ["a loopback address", "", undefined],
    ["a name that resolves to one", "HostName localhost\nAddressFamily inet", undefined],
    ["accept-new", "StrictHostKeyChecking accept-new", undefined],
    ["the value no", "NoHostAuthenticationForLocalhost no", "SSH_HOST_KEY_UNKNOWN"],
    ["a HostKeyAlias", "HostKeyAlias other", "SSH_HOST_KEY_UNKNOWN"],
    ["a ProxyCommand", `ProxyCommand ${socat} - TCP:%h:%p`, "SSH_HOST_KEY_UNKNOWN"],
    ["a jump host", `Host ${server.host}\n${jump}\nHost *`, "SSH_HOST_KEY_UNKNOWN"],
    ["RevokedHostKeys", `RevokedHostKeys ${fileWith(`${ourKey}\n`)}`, "SSH_HOST_KEY_REVOKED"],
  ] as const)("with %s lets in whom ssh does, and records nothing", async ([, more, code]) => {
    const knownHosts = join(scratch(), "known_hosts");
    const config = exempting(knownHosts, more);
    expect(await withSsh(config)).toMatch(
      code ? /(verification failed|revoked)[^]*exit 255\n$/ : /^exit 0\n$/,
    );
    const ours = login({ ...unpinned, config });
    if (code) expect(await failure(ours)).toMatchObject({ code, details: { actual: server.hostKey } });
    else await ours;
    expect(existsSync(knownHosts)).toBe(false);
  });

  test("does not excuse a key that differs from a pinned, a listed or a remembered one", async () => {
    const config = exempting("none");
    for (const how of [
      { config, hostKey: otherKey },
      { config: exempting(fileWith(`${name} ${otherKey}\n`)) },
    ])
      expect((await failure(connect({ ...unpinned, ...how }))).code).toBe("SSH_HOST_KEY_CHANGED");

    const relay = await startRelay(server.port);
    const host = await login({ ...unpinned, config, port: relay.port, hostKey: "accept-new" });
    relay.target = impostor.port;
    await host.exec("echo down", { expectDisconnect: true, onOutput: relay.cut });
    expect((await failure(host.exec("true"))).code).toBe("SSH_HOST_KEY_CHANGED");
  });
});

describe.concurrent("hostKey", () => {
  test.for([0, 1, 2])(
    "negotiates the type of key %i, from a public key, a fingerprint or known_hosts",
    async (index) => {
      const { publicKey, fingerprint } = server.hostKeys[index]!;
      for (const how of [
        { hostKey: `${publicKey} root@host\n` },
        { hostKey: [impostor.hostKey, fingerprint] },
        { knownHosts: fileWith(`${name} ${publicKey}`) },
      ])
        expect((await login({ ...unpinned, ...how })).hostKey).toBe(fingerprint);
    },
  );

  test("refuses any other key, and does not log in", async () => {
    for (const hostKey of [server.hostKey, ourKey]) {
      const error = await failure(connect({ ...impostor.connection, hostKey }));
      expect(error).toMatchObject({
        code: "SSH_HOST_KEY_CHANGED",
        details: { expected: [server.hostKey], actual: impostor.hostKey },
      });
    }
    expect(logins(impostor)).toBe(0);
  });

  test.for(["", "accept_new", "MD5:aa:bb", "SHA256:short", [], ["any"], false])(
    "%j is bad input, and not consent",
    async (hostKey) => {
      expect((await failure(connect({ ...unpinned, hostKey: hostKey as string }))).code).toBe(
        "INVALID_INPUT",
      );
    },
  );

  test("any takes whatever is shown", async () => {
    await login({ ...unpinned, hostKey: "any", knownHosts: fileWith(`${name} ${otherKey}`) });
  });

  test("is checked again when the connection is made anew", async () => {
    const relay = await startRelay(server.port);
    const host = await login({
      ...unpinned,
      port: relay.port,
      hostKey: "accept-new",
      knownHosts: join(scratch(), "new/known_hosts"),
    });
    relay.target = impostor.port;
    const rebooted = host.exec("echo down; sleep 5", { expectDisconnect: true, onOutput: relay.cut });
    await rebooted;
    expect((await failure(host.exec("true"))).code).toBe("SSH_HOST_KEY_CHANGED");
  });
});

test("an entry without the port vouches for a key, unless one with the port exists, and is never a mismatch", async () => {
  const [own, other] = [await sshd(), await sshd()];
  const [right, wrong] = [own.hostKeys[0]?.publicKey, other.hostKeys[0]?.publicKey];
  const attempt = (known: string) =>
    login({ ...own.connection, hostKey: undefined, knownHosts: join(plant({ known }), "known") });
  await attempt(`127.0.0.1 ${right}`);
  expect((await failure(attempt(`127.0.0.1 ${wrong}`))).code).toBe("SSH_HOST_KEY_UNKNOWN");
  const both = `127.0.0.1 ${right}\n[127.0.0.1]:${own.port} ${wrong}`;
  expect((await failure(attempt(both))).code).toBe("SSH_HOST_KEY_CHANGED");
  const revoked = `127.0.0.1 ${right}\n@revoked 127.0.0.1 ${right}`;
  expect((await failure(attempt(revoked))).code).toBe("SSH_HOST_KEY_REVOKED");
});

import { generateKeyPairSync, type KeyObject } from "node:crypto";
import { appendFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { inspect } from "node:util";
import { secret } from "@longshore/core";
import { manualClock } from "@longshore/waiter";
import ssh2 from "ssh2";
import { describe, expect, test, vi } from "vitest";
import { failure, login, run, scratch, sshAgent, sshd, until } from "../../test/hosts.js";
import { plant, read } from "../../test/trees.js";
import { connect, createSshPool, type SshConnection } from "../index.js";

const server = await sshd();
const keyless = { ...server.connection, privateKey: undefined };
const authorize = (line: string) =>
  appendFileSync(join(dirname(server.privateKeyFile), "authorized_keys"), `${line.trim()}\n`);
const passphrase = "open sesame";

async function keygen(...args: string[]): Promise<string> {
  const file = join(scratch(), "key");
  await run("ssh-keygen", "-q", "-a", "1", "-N", "", ...args, "-f", file);
  return file;
}

async function authorized(...args: string[]): Promise<string> {
  const file = await keygen(...args);
  authorize(read(`${file}.pub`));
  return file;
}

/** Closed at once, since sshd spends memory and processes on each. */
const logsIn = async (more: Partial<SshConnection>) => (await connect({ ...keyless, ...more })).close();

describe.concurrent("private keys", () => {
  test.for([
    "-t ed25519",
    "-t ecdsa -b 521",
    "-t ecdsa -m PEM",
    "-t ecdsa -b 384 -m PKCS8",
    "-t rsa -b 1024",
    "-t rsa -b 1024 -m PEM",
    "-t rsa -b 1024 -m PKCS8",
  ])("%s logs in as a path, and as encrypted text with CRLF", async (flags) => {
    const file = await authorized(...flags.split(" "));
    await logsIn({ privateKey: file });
    await run(
      "ssh-keygen",
      "-p",
      "-a",
      "1",
      "-N",
      passphrase,
      ...(/-m .*/.exec(flags)?.[0].split(" ") ?? []),
      "-f",
      file,
    );
    const privateKey = secret(read(file).replaceAll("\n", "\r\n"));
    await logsIn({ privateKey, passphrase });
    expect((await failure(logsIn({ privateKey }))).message).toContain("it is encrypted");
    expect((await failure(logsIn({ privateKey, passphrase: "wrong" }))).message).toContain(
      "passphrase is wrong",
    );
  });

  test("an ed25519 key in PKCS#8 logs in, also if its public half starts with a zero byte", async () => {
    const pointOf = (key: KeyObject) => key.export({ type: "spki", format: "der" }).subarray(-32);
    let pair = generateKeyPairSync("ed25519");
    while (pointOf(pair.publicKey)[0] !== 0) pair = generateKeyPairSync("ed25519");
    const blob = Buffer.concat([Buffer.from("\0\0\0\x0bssh-ed25519\0\0\0\x20"), pointOf(pair.publicKey)]);
    authorize(`ssh-ed25519 ${blob.toString("base64")}`);
    await logsIn({ privateKey: pair.privateKey.export({ type: "pkcs8", format: "pem" }).toString() });
  });

  test("a key logs in behind an EC PARAMETERS block, indented, or with its line ends escaped", async () => {
    const parameters = "-----BEGIN EC PARAMETERS-----\nBggqhkjOPQMBBw==\n-----END EC PARAMETERS-----\n";
    await logsIn({ privateKey: parameters + read(await authorized("-t", "ecdsa", "-m", "PEM")) });
    await logsIn({ privateKey: server.privateKey.replace(/^/gm, "    ") });
    await logsIn({ privateKey: server.privateKey.replaceAll("\n", "\\n") });
  });

  test("what cannot be used is named, and never quoted", async () => {
    const file = await keygen("-t", "ed25519");
    await run("ssh-keygen", "-q", "-s", file, "-I", "id", `${file}.pub`);
    const body = server.privateKey.split("\n").slice(1, -2).join("");
    const token = Buffer.from("openssh-key-v1\0....sk-ssh-ed25519@openssh.com").toString("base64");
    for (const [privateKey, code, words] of [
      [`${file}-cert.pub`, "SSH_UNSUPPORTED", "certificate"],
      [
        await keygen("-t", "ed25519", "-N", passphrase, "-Z", "chacha20-poly1305@openssh.com"),
        "SSH_UNSUPPORTED",
        "-Z aes256-ctr",
      ],
      ["PuTTY-User-Key-File-3: ssh-ed25519\n", "SSH_UNSUPPORTED", "puttygen"],
      [
        `-----BEGIN OPENSSH PRIVATE KEY-----\n${token}\n-----END OPENSSH PRIVATE KEY-----`,
        "SSH_UNSUPPORTED",
        "FIDO",
      ],
      [`${file}.pub`, "SSH_KEY_INVALID", "public key"],
      ["/no/such/key", "SSH_KEY_INVALID", "/no/such/key"],
      [body, "SSH_KEY_INVALID", "neither"],
      [server.privateKey.slice(0, 200), "SSH_KEY_INVALID", "damaged"],
      [file, "SSH_AUTH_FAILED", "certificates are not supported"],
    ] as const) {
      const error = await failure(logsIn({ privateKey }));
      expect(error).toMatchObject({ code, message: expect.stringContaining(words) });
      expect(inspect(error)).not.toContain(body.slice(80, 110));
    }
  });
});

test("a pool decrypts a key once", async () => {
  const privateKey = await authorized("-t", "ed25519", "-N", passphrase);
  const parse = vi.spyOn(ssh2.utils, "parseKey");
  const pool = createSshPool();
  await Promise.all(
    [1, 2].map((maxSessions) => pool.connect({ ...keyless, privateKey, passphrase, maxSessions })),
  );
  await pool.close();
  expect(parse).toHaveBeenCalledTimes(1);
  parse.mockRestore();
});

test("an agent's keys log in, and IdentitiesOnly keeps the others from using up MaxAuthTries", async () => {
  const { agent, add } = await sshAgent();
  const good = await authorized("-t", "rsa", "-b", "1024");
  await add(good);
  await logsIn({ agent });

  await add("-D");
  await add(...(await Promise.all(Array.from({ length: 6 }, () => keygen("-t", "ed25519")))), good);
  expect((await failure(logsIn({ agent }))).code).toBe("SSH_AUTH_FAILED");
  await logsIn({
    config: join(
      plant({ config: `IdentityAgent ${agent}\nIdentitiesOnly yes\nIdentityFile ${good}.pub` }),
      "config",
    ),
  });
});

test("the agent's copy of an IdentityFile goes first, and a key file is tried after too many agent keys", async () => {
  const { agent, add } = await sshAgent();
  const [inAgent, onDisk] = [await authorized("-t", "ed25519"), await authorized("-t", "ed25519")];
  await add(...(await Promise.all(Array.from({ length: 6 }, () => keygen("-t", "ed25519")))), inAgent);
  // Locked and with no .pub file, so only the public key inside it tells which of the agent's it is.
  await run("ssh-keygen", "-q", "-p", "-a", "1", "-P", "", "-N", passphrase, "-f", inAgent);
  rmSync(`${inAgent}.pub`);
  for (const key of [inAgent, onDisk])
    await logsIn({
      config: join(plant({ config: `IdentityAgent ${agent}\nIdentityFile ${key}` }), "config"),
    });
});

test("with no credentials given, the default keys are tried, past a dead agent and a locked key", async () => {
  const locked = read(await keygen("-t", "ed25519", "-N", passphrase));
  plant({ ".ssh/id_ed25519": locked }, process.env.HOME);
  const error = await failure(logsIn({ agent: "/no/such/socket" }));
  expect(error.message).toMatch(/id_ed25519: it is encrypted.*The agent at \/no\/such\/socket failed/);
  plant({ ".ssh/id_rsa": server.privateKey }, process.env.HOME);
  await logsIn({});
});

test("waitForLogin waits for a key that is yet to be installed, slowly enough for sshd's penalties", async () => {
  const [privateKey, clock] = [await keygen("-t", "ed25519"), manualClock()];
  const pauses: number[] = [];
  const waiting = { ...keyless, privateKey, clock, waitForLogin: true };
  const host = login({
    ...waiting,
    onEvent: (event) => event.type === "ssh.waiting" && pauses.push(event.delay),
  });
  await until(() => pauses.length === 1);
  expect(pauses[0]).toBeGreaterThan(5000);
  authorize(read(`${privateKey}.pub`));
  await clock.advance(pauses[0]!);
  await host;

  const late = failure(
    connect({ ...waiting, username: "absent", timeout: "3s", onEvent: () => pauses.push(0) }),
  );
  await until(() => pauses.length === 2);
  await clock.advance("3s");
  expect((await late).code).toBe("SSH_AUTH_FAILED");
});

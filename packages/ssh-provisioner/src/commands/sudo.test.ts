import { chmodSync, statSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import { secret } from "@longshore/core";
import { createStack, memoryState } from "@longshore/engine";
import { beforeEach, describe, expect, test } from "vitest";
import {
  failure,
  isRunning,
  login,
  loginWithoutTimeouts,
  noUsers,
  run,
  scratch,
  sshAgent,
  sshd,
  until,
} from "../../test/hosts.js";
import { modeOf, names, plant, read, survey } from "../../test/trees.js";
import { connect, type SshConnection, type SshPrompt, ssh } from "../index.js";

const password = "it's a $ecret";
const users = [
  { name: "asked", password, sudo: "password" },
  { name: "trusted", sudo: "no-password" },
  { name: "plain", password },
  { name: "typed", password },
  { name: "twice", password },
] as const;
const config = [
  "MaxSessions 2",
  "Match User typed",
  "PasswordAuthentication no",
  "Match User twice",
  "AuthenticationMethods publickey,password",
];
const server = await sshd(noUsers ? {} : { users, config });
const as = (username: string, more?: Partial<SshConnection>) => ({ ...server.connection, username, ...more });
const ownerOf = (path: string) => `${statSync(path).uid}:${statSync(path).gid}`;

beforeEach(({ skip }) => void (noUsers && skip(noUsers)));

describe.concurrent("passwords", () => {
  test.for(["plain", "typed"])("log %s in with no key", async (username) => {
    const host = await login(as(username, { privateKey: undefined, password: secret(password) }));
    expect((await host.exec("id -un")).stdout).toBe(`${username}\n`);
  });

  test("follow a key where the server wants both", async () => {
    expect((await (await login(as("twice", { password }))).exec("id -un")).stdout).toBe("twice\n");
    expect((await failure(connect(as("twice")))).message).toContain("the server takes password");
  });

  test("follow an agent's key too, after another key was refused", async () => {
    const { agent, add } = await sshAgent();
    await add(server.privateKeyFile);
    const privateKey = join(scratch(), "refused");
    await run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", privateKey);
    const host = await login(as("twice", { privateKey, agent, password }));
    expect((await host.exec("id -un")).stdout).toBe("twice\n");
  });

  test("onPrompt answers a keyboard-interactive login", async () => {
    const asked: SshPrompt[] = [];
    await login({
      ...as("typed", { privateKey: undefined }),
      onPrompt: async (prompt) => (asked.push(prompt), password),
    });
    expect(asked).toMatchObject([{ prompt: "Password: ", echo: false }]);
  });

  test("a wrong one fails at the first try, and is not shown", async () => {
    const types: string[] = [];
    const error = await failure(
      connect({
        ...as("plain", { privateKey: undefined, password: "wrong-one" }),
        onEvent: ({ type }) => types.push(type),
      }),
    );
    expect([error.code, error.retryable, types]).toEqual(["SSH_AUTH_FAILED", false, []]);
    expect(inspect(error)).not.toContain("wrong-one");
  });
});

describe.concurrent("sudo", () => {
  const probe = { stdin: "input", env: { A: "a'b" }, cwd: "/root" };
  const script = 'echo "$(id -un) $A $PWD"; cat';
  const expected = { stdout: "root a'b /root\ninput", stderr: "", exitCode: 0 };

  test("takes a password, its own or the login's, and passes env, cwd and stdin", async () => {
    expect(await (await login(as("asked"))).exec(script, { ...probe, sudo: { password } })).toEqual(expected);
    expect(await (await login(as("asked", { password }))).exec(script, { ...probe, sudo: true })).toEqual(
      expected,
    );
  });

  test("that asks for none never hands the password to the command", async () => {
    const host = await login(as("trusted"));
    expect(await host.exec(script, { ...probe, sudo: { password } })).toEqual(expected);
    expect((await host.exec("cat", { sudo: { password } })).stdout).toBe("");
    expect((await host.exec("id -un", { sudo: { user: "plain" }, shell: "bash" })).stdout).toBe("plain\n");
  });

  test.for([
    ["asked", true, "password is required"],
    ["asked", { password: "wrong-one" }, "refused the password"],
    ["plain", { password }, "not in the sudoers"],
  ] as const)("fails for %s with %j, whatever codes are accepted", async ([username, sudo, why]) => {
    const error = await failure((await login(as(username))).exec("true", { sudo, exitCodes: "any" }));
    expect(error).toMatchObject({ code: "SSH_SUDO_FAILED", message: expect.stringContaining(why) });
  });

  test("an abort ends root's processes", async () => {
    const stop = new AbortController();
    let printed = "";
    const options = {
      sudo: { password },
      signal: stop.signal,
      onOutput: (text: string) => (printed += text),
    };
    const host = await loginWithoutTimeouts(as("asked"));
    const error = failure(host.exec("sleep 60 & echo $$ $!; wait", options));
    await until(() => printed.includes("\n"));
    stop.abort();
    await error;
    expect(printed.trim().split(" ").map(Number).map(isRunning)).toEqual([false, false]);
  });

  test("writes and reads where the user cannot, with a mode and an owner", async () => {
    const host = await login(as("asked", { password }));
    const dest = join(scratch(), "etc/app.conf");
    const denied = await failure(host.upload({ content: "x" }, dest));
    expect(denied).toMatchObject({ code: "SSH_REMOTE_FILE", message: expect.stringContaining("pass sudo") });

    await host.upload({ content: "one" }, dest, {
      sudo: true,
      mode: 0o2750,
      owner: "plain",
      group: "trusted",
    });
    expect([read(dest), modeOf(dest), ownerOf(dest)]).toEqual(["one", "2750", "61002:61001"]);
    await host.upload({ content: "two" }, dest, { sudo: true });
    expect([read(dest), modeOf(dest), ownerOf(dest)]).toEqual(["two", "2750", "61002:61001"]);
    expect(await host.upload({ content: "two" }, dest, { sudo: true, owner: 0 })).toMatchObject({
      changed: ["app.conf"],
      bytes: 0,
    });
    expect([modeOf(dest), ownerOf(dest)]).toEqual(["2750", "0:61001"]);

    const back = join(scratch(), "copy");
    await host.download(dest, back, { sudo: true });
    expect([read(back), modeOf(back)]).toEqual(["two", "750"]);
    expect(
      (await failure(host.upload({ content: "" }, dest, { sudo: true, owner: "nobody-here" }))).message,
    ).toContain('no user "nobody-here"');
  });

  test("gives a whole tree its owner", async () => {
    const dest = join(scratch(), "site");
    await (await login(as("trusted"))).upload(plant({ "a/b": "b", c: "c" }), dest, {
      sudo: true,
      owner: "plain",
      group: "plain",
    });
    expect(new Set(["", ...names(dest)].map((name) => ownerOf(join(dest, name))))).toEqual(
      new Set(["61002:61002"]),
    );
  });
});

// Some versions of sshd refuse to signal a session of root's.
test("without a shell, an abort ends the command by a signal, though stdin is closed", async () => {
  const stop = new AbortController();
  const host = await loginWithoutTimeouts(as("plain"));
  const options = { shell: false, signal: stop.signal, onOutput: () => stop.abort() } as const;
  const error = await failure(host.exec("cat; echo $$; exec sleep 60", options));
  expect(isRunning(Number((error.details as { stdout: string }).stdout))).toBe(false);
  expect(error.message).toMatch(/It was killed.*\n\d+$/);
});

test("a file that cannot be read fails a download, and does not arrive empty", async () => {
  const host = await login(as("plain"));
  await host.exec("mkdir ~/mixed; cd ~/mixed; echo a >a; echo b >b; echo c >c; chmod 0 b");
  const dest = scratch();
  expect((await failure(host.download("~/mixed", dest))).message).toMatch(/~\/mixed\/b .*Permission denied/);
  expect(names(dest)).toEqual(["a", "c"]);
});

test("an excluded directory is not entered, and one that cannot be read is not taken for empty", async () => {
  const host = await login(as("trusted"));
  await host.exec(
    "mkdir -p ~/data/lost+found; echo x >~/data/file; sudo chown 0 ~/data/lost+found; sudo chmod 700 ~/data/lost+found",
  );
  expect((await failure(host.download("~/data", scratch()))).message).toContain("Permission denied");
  for (const pattern of ["lost+*", "/lost+found/"])
    expect((await host.download("~/data", scratch(), { exclude: [pattern] })).changed).toEqual(["file"]);
});

test("a user who is not root can fill, change and empty read-only directories", async () => {
  const host = await login(as("plain"));
  const dest = join((await host.exec("printf %s ~")).stdout, "site");
  for (const tree of [
    { "ro/a": "1", "ro/sub/b": "1" },
    { "ro/a": "2", "ro/sub/c": "2" },
  ] as Record<string, string>[]) {
    const source = plant({ "ro/": ["", 0o555], "ro/sub/": ["", 0o500], ...tree });
    await host.upload(source, "~/site", { delete: true });
    expect(survey(dest)).toEqual(survey(source));
  }
  await host.upload(scratch(), "~/site", { delete: true });
  expect(names(dest)).toEqual([]);
});

test("a resource that is refused for lack of sudo leaves nothing in state", async () => {
  const stack = createStack({ name: "test", plugins: [ssh()], state: memoryState() });
  const input = { connection: as("plain"), dest: join(scratch(), "new/file"), content: "x" };
  expect((await failure(stack.up(({ ssh }) => ssh.file("it", input)))).message).toContain("sudo");
  // Here the user may look, so it is the write that is refused.
  const open = { ...input, dest: join(server.directory, "new/file") };
  chmodSync(server.directory, 0o755);
  expect((await failure(stack.up(({ ssh }) => ssh.file("it", open)))).message).toContain("sudo");
  expect((await stack.destroy()).changes).toEqual([]);
});

import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { inspect } from "node:util";
import { isSecret, type LongshoreEvent, secret } from "@longshore/core";
import { createStack, fileState, memoryState } from "@longshore/engine";
import { checkResource } from "@longshore/testing";
import { describe, expect, test } from "vitest";
import { failure, later, run, scratch, sshd } from "../test/hosts.js";
import { startRelay } from "../test/relay.js";
import { names, plant, read, survey } from "../test/trees.js";
import { sh, ssh, type SshDirectoryInput, type SshExecInput, type SshFileInput } from "./index.js";

const server = await sshd({ config: ["MaxSessions 2"] });
const other = await sshd({
  authorizedKeys: [read(`${server.privateKeyFile}.pub`)],
  config: ["ForceCommand internal-sftp"],
});
const { connection } = server;

function newStack(state = memoryState()) {
  const events: LongshoreEvent[] = [];
  const stack = createStack({
    name: "test",
    plugins: [ssh()],
    state,
    onEvent: (event) => events.push(event),
  });
  const actions = ({ changes }: { changes: readonly { action: string }[] }) =>
    changes.map(({ action }) => action).join();
  return {
    stack,
    events,
    file: (input: Partial<SshFileInput> & { dest: string }, id = "it") =>
      stack.up(({ ssh }) => ssh.file(id, { connection, ...input })).then(actions),
    directory: (input: Omit<SshDirectoryInput, "connection">) =>
      stack.up(({ ssh }) => ssh.directory("it", { connection, ...input })).then(actions),
    exec: (input: Partial<SshExecInput>) =>
      stack.up(({ ssh }) => ssh.exec("it", { connection, commands: [], ...input })).then(actions),
  };
}

describe.concurrent.for([
  ["a shell", server],
  ["only SFTP", other],
] as const)("the contract of a resource, on a host with %s,", ([, { connection }]) => {
  const resources = () => {
    const plugin = ssh();
    later(() => plugin.close?.());
    return plugin.resources!;
  };

  test("holds for ssh.file", async () => {
    const folder = scratch();
    const input = { connection, dest: join(folder, "a"), content: "one" };
    await checkResource(resources().file, {
      input,
      changes: [
        { ...input, content: secret("two"), mode: "640" },
        { ...input, dest: join(folder, "b") },
      ],
      invalid: [
        { ...input, source: "also" },
        { connection, dest: "x", source: folder },
        { connection, dest: "x", source: "/no/such" },
        { ...input, dest: "/etc/" },
      ],
      observe: () => survey(folder),
      tamper: ({ dest }) => fs.writeFileSync(dest, "edited"),
    });
  });

  test("spares a copy whose destination is only written another way", async () => {
    const { stack } = newStack();
    const [folder, source] = [plant({ "real/": "", link: "-> real" }), plant({ a: "a" })];
    for (const name of ["real", "link"]) {
      await stack.up(async ({ ssh }) => {
        await ssh.file("file", { connection, content: "x", dest: join(folder, name, "file") });
        await ssh.directory("site", { connection, source, dest: join(folder, name, "site") });
      });
    }
    expect(names(join(folder, "real"))).toEqual(["file", "site/", "site/a"]);
  });

  test("holds for ssh.directory", async () => {
    const folder = scratch();
    const input = {
      connection,
      dest: join(folder, "site"),
      source: plant({ "a/b": "1", c: "-> a", "ro/": ["", 0o555], "ro/d": "" }),
    };
    await checkResource(resources().directory, {
      input,
      changes: [{ ...input, source: plant({ a: "was a directory", c: "was a link", "ro/d": "1" }) }],
      invalid: [{ ...input, source: join(input.source, "a/b") }],
      observe: () => survey(folder),
      tamper: ({ dest }) => fs.chmodSync(join(dest, "ro/d"), 0o777),
    });
  });
});

describe.concurrent("ssh.file", () => {
  test("copies an edited source, and neither an unchanged nor a moved one", async () => {
    const { file } = newStack();
    const [folder, dest] = [plant({ a: "one", b: "two" }), join(scratch(), "file")];
    expect(await file({ source: join(folder, "a"), dest })).toBe("create");
    expect(await file({ source: join(folder, "a"), dest })).toBe("");
    plant({ a: "two" }, folder);
    expect([await file({ source: join(folder, "a"), dest }), read(dest)]).toEqual(["update", "two"]);
    expect(await file({ source: join(folder, "b"), dest })).toBe("");
  });

  test("is replaced on a new host, and spared when that is the old one by another name", async () => {
    const { file } = newStack();
    const [a, b] = [join(scratch(), "file"), join(scratch(), "file")];
    const relay = await startRelay(server.port);
    await file({ content: "x", dest: a });
    expect(await file({ content: "x", dest: a, connection: { ...connection, port: relay.port } })).toContain(
      "replace",
    );
    await file({ content: "x", dest: a }, "renamed");
    expect(read(a)).toBe("x");
    await file({ content: "x", dest: b, connection: other.connection }, "renamed");
    expect([fs.existsSync(a), read(b)]).toEqual([false, "x"]);
  });

  test("is spared by the deletion of its old self also when that is left to a later run", async () => {
    const { file, stack, events } = newStack();
    const input = { content: "x", dest: join(scratch(), "file") };
    const renamed = { ...input, connection: { ...connection, port: (await startRelay(server.port)).port } };
    await file(input);
    await expect(
      stack.up(async ({ ssh }) => {
        await ssh.file("it", renamed);
        throw new Error("a later step failed");
      }),
    ).rejects.toThrow("a later step failed");
    expect([await file(renamed), read(input.dest)]).toEqual(["delete", "x"]);
    expect(events).toContainEqual(
      expect.objectContaining({ level: "warning", message: expect.stringContaining("clone") }),
    );
  });

  test("that failed for a mistake in its connection is created once that is fixed", async () => {
    const { file } = newStack();
    const dest = join(scratch(), "file");
    await failure(file({ content: "x", dest, connection: { ...connection, hostKey: other.hostKey } }));
    await file({ content: "x", dest });
    expect(read(dest)).toBe("x");
  });

  test("is left, with a warning, if someone else has edited it", async () => {
    const { file, stack, events } = newStack();
    const dest = join(scratch(), "file");
    await file({ content: "ours", dest });
    fs.writeFileSync(dest, "theirs");
    await stack.destroy();
    expect(read(dest)).toBe("theirs");
    expect(events).toContainEqual(
      expect.objectContaining({ level: "warning", message: expect.stringContaining(dest) }),
    );
  });

  test("keeps the key that accept-new first saw in state, and refuses another", async () => {
    const { file } = newStack();
    const relay = await startRelay(server.port);
    const knownHosts = join(scratch(), "known_hosts");
    const input = {
      dest: join(scratch(), "file"),
      connection: { ...connection, port: relay.port, hostKey: "accept-new", knownHosts },
    };
    await file({ ...input, content: "one" });
    relay.target = other.port;
    const error = await failure(file({ ...input, content: "two" }));
    for (const { hostKey } of [server, other]) expect(error.message).toContain(hostKey);
    expect([read(input.dest), fs.existsSync(knownHosts)]).toEqual(["one", false]);
    expect(
      await file({ ...input, content: "two", connection: { ...input.connection, hostKey: other.hostKey } }),
    ).toBe("update");
  });
});

describe.concurrent("ssh.directory", () => {
  test("removes what left the source, and on deletion only what it put there", async () => {
    const { directory, stack } = newStack();
    const dest = plant({ "theirs.txt": "", "shared/": "" });
    await directory({ source: plant({ "shared/a": "", "gone/b": "", "kept/c": "", edited: "" }), dest });
    plant({ "kept/upload": "", edited: "by hand" }, dest);
    await directory({ source: plant({ "shared/a": "", "kept/c": "" }), dest });
    expect(names(dest)).toEqual([
      "edited",
      "kept/",
      "kept/c",
      "kept/upload",
      "shared/",
      "shared/a",
      "theirs.txt",
    ]);
    await stack.destroy();
    expect(names(dest)).toEqual(["edited", "kept/", "kept/upload", "shared/", "theirs.txt"]);
  });

  test("whose creation failed takes nothing along that was there before", async () => {
    const { directory, file, stack } = newStack();
    const dest = plant({ same: "x", "empty/": "", "obstacle/theirs": "" });
    const before = survey(dest);
    await failure(directory({ source: plant({ same: "x", "empty/": "", obstacle: "" }), dest }));
    await stack.destroy();
    await failure(file({ content: "x", dest: join(dest, "same"), owner: "no-such-user" }));
    await stack.destroy();
    expect(survey(dest)).toEqual(before);
  });

  test("names what has drifted, and repairs it", async () => {
    const { directory, stack } = newStack();
    const input = {
      source: plant({ a: "a", b: "b", c: "c" }),
      dest: scratch(),
      delete: true,
      exclude: ["*.log"],
    };
    await directory(input);
    plant({ a: "A", extra: "", "app.log": "" }, input.dest);
    fs.rmSync(join(input.dest, "b"));
    const { drift } = await stack.refresh();
    expect(drift[0]?.fields.slice(0, -1).map(({ after }) => after)).toEqual(['"a"', '"b"', '"extra"']);
    expect(await directory(input)).toBe("update");
    expect(survey(input.dest)).toEqual({ ...survey(input.source), "app.log": "644 " });
  });
});

describe.concurrent("ssh.exec", () => {
  const log = (word: string) => [`echo ${word} >>log`];

  test("runs once, and again for new commands or triggers, deleting first", async () => {
    const { exec, stack } = newStack();
    const cwd = scratch();
    const input = { cwd, commands: log("up"), delete: log("down"), triggers: [1] };
    await exec(input);
    expect(await exec({ ...input, timeout: "1m", env: { A: "b" } })).toBe("");
    await exec({ ...input, triggers: [2] });
    await exec({ ...input, triggers: [2], commands: log("new") });
    await exec({ ...input, triggers: [3], commands: log("new"), update: log("update") });
    await stack.destroy();
    expect(read(cwd, "log")).toBe("up\ndown\nup\ndown\nnew\nupdate\ndown\n");
  });

  test("runs again after a failure", async () => {
    const { exec } = newStack();
    const input = { cwd: scratch(), commands: ["test -e ready"] };
    expect((await failure(exec(input))).message).toContain("exit code 1");
    plant({ ready: "" }, input.cwd);
    expect(await exec(input)).toBe("create");
  });

  test("that failed runs neither its old commands nor its delete commands once it is fixed or dropped", async () => {
    const { exec, stack, events } = newStack();
    const input = { cwd: scratch(), delete: log("down") };
    await failure(exec({ ...input, commands: [...log("first"), "false"] }));
    await failure(exec({ ...input, commands: [...log("second"), "false"] }));
    await stack.destroy();
    expect(read(input.cwd, "log")).toBe("first\nsecond\n");
    expect(events).toContainEqual(
      expect.objectContaining({ level: "warning", message: expect.stringContaining("never finished") }),
    );
  });

  test("that is unchanged still fails the run if a new resource has trusted another key", async () => {
    const { exec, stack } = newStack();
    const relay = await startRelay(server.port);
    const input = { commands: [], connection: { ...connection, port: relay.port, hostKey: "accept-new" } };
    await exec(input);
    relay.target = other.port;
    const error = await failure(
      stack.up(async ({ ssh }) => {
        await ssh.exec("new", input);
        await ssh.exec("it", input);
      }),
    );
    for (const { hostKey } of [server, other]) expect(error.message).toContain(hostKey);
  });

  test("takes a rotated key as no change, and deletes with the new key", async () => {
    const own = await sshd();
    const { exec } = newStack();
    const input = { cwd: scratch(), commands: log("up"), delete: log("down") };
    const rotate = async () => {
      const privateKey = join(scratch(), "key");
      await run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", privateKey);
      fs.copyFileSync(`${privateKey}.pub`, join(dirname(own.privateKeyFile), "authorized_keys"));
      return { ...own.connection, privateKey: read(privateKey), keepalive: "1m" };
    };
    await exec({ ...input, connection: own.connection });
    expect(await exec({ ...input, connection: await rotate() })).toBe("");
    await exec({ ...input, connection: await rotate(), triggers: [1] });
    expect(read(input.cwd, "log")).toBe("up\ndown\nup\n");
  });

  test("on a host that is gone is deleted only if the input allows it", async () => {
    const { exec, stack } = newStack();
    const relay = await startRelay(server.port);
    const input = {
      commands: ["true"],
      delete: ["true"],
      connection: { ...connection, port: relay.port, timeout: 0 },
    };
    await exec(input);
    relay.target = undefined;
    expect((await failure(stack.destroy())).message).toContain("Cannot reach");
    relay.target = server.port;
    await exec({ ...input, unreachableIsDeleted: true });
    relay.target = undefined;
    expect((await stack.destroy()).changes).toMatchObject([{ action: "delete" }]);
  });
});

test("a preview of a host that is not up yet tries it once and goes on, and a run makes one connection", async () => {
  const { stack } = newStack();
  const relay = await startRelay(server.port);
  const [there, dest] = [{ ...connection, port: relay.port }, join(scratch(), "conf")];
  const program: Parameters<typeof stack.up>[0] = async ({ ssh }) => {
    const conf = await ssh.file("conf", { connection: there, dest, content: "x" });
    await ssh.exec("reload", { connection: there, commands: ["true"], triggers: [conf.sha256] });
  };
  relay.target = undefined;
  expect(await stack.preview(program)).toMatchObject({
    partial: false,
    changes: [{ id: "conf", unchecked: [expect.stringContaining("Cannot reach")] }, { id: "reload" }],
  });
  expect(relay.connections).toBe(1);
  relay.target = server.port;
  await stack.up(program);
  expect(relay.connections).toBe(2);
});

test("a short secret of a command leaves its output as it is", async () => {
  const { outputs } = await newStack().stack.up(({ ssh }) =>
    ssh.exec("it", { connection, commands: ["echo 10.0.0.1"], env: { DB: secret("0") } }),
  );
  expect(outputs.stdout).toBe("10.0.0.1\n");
});

test("credentials and secrets show in no output, event or state, also when given as plain text", async () => {
  const folder = scratch();
  const { stack, events } = newStack(fileState(folder));
  const plain = { ...connection, password: "login-word", passphrase: "key-word" };
  const there = { ...plain, jump: plain };
  const result = await stack.up(async ({ ssh }) => ({
    file: await ssh.file("file", {
      connection: there,
      dest: join(scratch(), "file"),
      content: secret("file-word"),
    }),
    masked: await ssh.exec("masked", {
      connection: there,
      commands: [sh`echo ${secret("argument-word")} "$TOKEN"`],
      env: { TOKEN: secret("env-word") },
      sudo: { user: connection.username, password: "sudo-word" },
    }),
    hidden: await ssh.exec("hidden", {
      connection: there,
      commands: ["printf %s-%s made word"],
      secretOutput: true,
    }),
  }));
  const { file, masked, hidden } = result.outputs;
  expect([isSecret(file.sha256), masked.stdout, hidden.stdout.reveal()]).toEqual([
    true,
    "argument-word env-word\n",
    "made-word",
  ]);
  const stored = names(folder)
    .filter((name) => !name.endsWith("/"))
    .map((name) => read(folder, name));
  expect(stored.join()).toContain("masked");
  expect(
    inspect([result.changes, await stack.outputs({ concealOutputs: true }), events], {
      depth: 20,
      maxArrayLength: null,
    }) + stored.join(),
  ).not.toMatch(/\w-word|PRIVATE KEY/);
});

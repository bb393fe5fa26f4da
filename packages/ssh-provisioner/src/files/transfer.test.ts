import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { PassThrough, Readable } from "node:stream";
import { secret } from "@longshore/core";
import { beforeEach, describe, expect, test } from "vitest";
import {
  busyboxSshd,
  failure,
  login,
  loginWithoutTimeouts,
  noBusybox,
  run,
  scratch,
  sshd,
  until,
} from "../../test/hosts.js";
import { startRelay } from "../../test/relay.js";
import { modeOf, names, plant, read, survey, type Tree } from "../../test/trees.js";
import type { SshEvent } from "../index.js";

const LARGE = randomBytes(6_000_001);
const SITE: Tree = {
  "index.html": "home",
  empty: ["", 0o600],
  "bin/run": ["#!/bin/sh", 0o755],
  "hollow/": "",
  "private/": ["", 0o700],
  "private/key": ["key", 0o400],
  "large.bin": LARGE.subarray(0, 1_300_000),
  "block.bin": LARGE.subarray(0, 512),
  link: "-> index.html",
  "bin/dangling": `-> ../${"far/".repeat(40)}away`,
  "to-folder": "-> bin",
  [`${"long-".repeat(30)}/${"é".repeat(60)}`]: "long",
  ...Object.fromEntries(
    ["-rf", "a b", "it's", 'q"$(x)`', "new\nline", "back\\slash", "*", "__proto__", " "].map((name) => [
      `odd/${name}`,
      name,
    ]),
  ),
};
const LEAVES = Object.keys(SITE).filter((name) => !name.endsWith("/")).length;

const [gnu, busybox, sftp] = await Promise.all([
  sshd({ sftp: false }),
  noBusybox ? sshd() : busyboxSshd(),
  sshd({ config: ["ForceCommand internal-sftp", "MaxSessions 2"] }),
]);

describe.concurrent.for([
  ["a shell and no SFTP", gnu],
  ["BusyBox", busybox],
  ["only SFTP", sftp],
] as const)("on a host with %s", async ([kind, server]) => {
  const host = await loginWithoutTimeouts(server.connection);
  beforeEach(({ skip }) => void (kind === "BusyBox" && noBusybox && skip(noBusybox)));

  describe.for(["upload", "download"] as const)("%s", (direction) => {
    const copy = host[direction];

    test("copies a tree, skips it the second time, and then sends only what differs", async () => {
      const [source, dest] = [plant(SITE), join(scratch(), "new/site")];
      await copy(source, dest);
      expect(survey(dest)).toEqual(survey(source));
      expect(await copy(source, dest)).toEqual({ changed: [], removed: [], unchanged: LEAVES, bytes: 0 });

      // The same size and the same time: only the content tells.
      const { atime, mtime } = fs.statSync(join(source, "index.html"));
      plant({ "index.html": "HOME", "odd/new\nline": "NEW\nLINE", "hollow/new/file": "n" }, source);
      fs.utimesSync(join(source, "index.html"), atime, mtime);
      fs.chmodSync(join(source, "bin/run"), 0o700);
      fs.chmodSync(join(source, "bin"), 0o750);
      const { changed, bytes } = await copy(source, dest);
      expect(changed.sort()).toEqual([
        "bin",
        "bin/run",
        "hollow/new",
        "hollow/new/file",
        "index.html",
        "odd/new\nline",
      ]);
      expect(bytes).toBe(13);
      expect(survey(dest)).toEqual(survey(source));
    });

    test("removes extra files only when asked, and never those that are excluded", async () => {
      const source = plant({ keep: "", "debug.log": "", "cache/x": "" });
      const dest = plant({ "old/deep/file": "", "old/app.log": "", link: `-> ${source}`, "cache/y": "" });
      const exclude = ["*.log", "/cache/"];
      await copy(source, dest, { exclude });
      expect(names(dest)).toContain("old/deep/file");
      expect((await copy(source, dest, { exclude, delete: true })).removed).toEqual([
        "link",
        "old/deep",
        "old/deep/file",
      ]);
      expect(names(dest)).toEqual(["cache/", "cache/y", "keep", "old/", "old/app.log"]);
      expect(names(source)).toContain("keep");
    });

    test("replaces an entry of another kind, writes through no symlink, and empties no directory unasked", async () => {
      const outside = plant({ file: "safe" });
      const source = plant({ "a/file": "new", "b/file": "new", c: "new", d: "-> c", e: "new", f: "new" });
      const dest = plant({
        a: `-> ${outside}`,
        b: "file",
        c: `-> ${outside}/file`,
        d: `-> ${outside}`,
        "e/data": "precious",
        f: `-> ${outside}`,
      });
      const before = survey(dest);
      expect((await failure(copy(source, dest))).message).toContain("it is a directory");
      expect(survey(dest)).toEqual(before);
      await copy(source, dest, { delete: true });
      expect(survey(dest)).toEqual(survey(source));
      expect(survey(outside)).toEqual({ file: "644 safe" });
    });

    test("follows a symlink at the source or the destination itself, whose mode it keeps", async () => {
      const folder = plant({
        "real/": ["", 0o775],
        dest: "-> real",
        "from/file": "x",
        source: "-> from",
        one: "-> from/file",
      });
      await copy(join(folder, "source"), join(folder, "dest"));
      await copy(join(folder, "one"), `${folder}/dest/`);
      expect([modeOf(join(folder, "real")), survey(join(folder, "real"))]).toEqual([
        "775",
        { file: "644 x", one: "644 x" },
      ]);
    });

    test("sets the modes that are asked for", async () => {
      const dest = join(scratch(), "site");
      await copy(plant({ "a/b": "b" }), dest, { mode: "640", directoryMode: 0o770 });
      expect([modeOf(dest), survey(dest)]).toEqual(["770", { "a/": "770", "a/b": "640 b" }]);
    });

    test("replaces a large file in one step, so that a reader keeps the old one", async () => {
      const [source, dest] = [plant({ file: [LARGE, 0o640] }), plant({ file: "old" })];
      const reader = fs.openSync(join(dest, "file"), "r");
      await copy(join(source, "file"), join(dest, "file"));
      expect([fs.readFileSync(reader, "utf8"), survey(dest)]).toEqual(["old", survey(source)]);
      fs.closeSync(reader);
    });

    test.for(["", "file"])(
      "leaves the old content when the connection is cut, and works again (%j)",
      async (name) => {
        const relay = await startRelay(server.port);
        const shaky = await login({ ...server.connection, port: relay.port });
        const [source, dest] = [plant({ file: LARGE, other: LARGE }), plant({ file: "old" })];
        relay.budget = 3_000_000;
        expect((await failure(shaky[direction](join(source, name), join(dest, name)))).code).toBe(
          "SSH_CONNECTION_LOST",
        );
        // An SFTP server cannot be told to clean up after a client that is gone.
        if (kind !== "only SFTP" || direction === "download")
          await until(() => names(dest).join() === "file");
        expect(read(dest, "file")).toBe("old");
        await shaky[direction](join(source, name), join(dest, name));
        expect(survey(dest).file).toBe(survey(source).file);
      },
    );

    test("names a source that is missing, and a destination that is a file", async () => {
      const folder = plant({ file: "old", "tree/a": "" });
      expect((await failure(copy(join(folder, "nothing"), join(folder, "dest")))).message).toMatch(
        /nothing.*no such file/,
      );
      expect((await failure(copy(join(folder, "tree"), join(folder, "file")))).message).toContain(
        "not a directory",
      );
      expect((await failure(copy(join(folder, "file"), join(folder, "tree")))).message).toContain(
        "it is a directory",
      );
      expect(names(folder)).toEqual(["file", "tree/", "tree/a"]);
    });
  });

  test("uploads text, bytes and secrets, empty ones too, with fitting modes", async () => {
    const dest = plant({ kept: ["old", 0o660], exposed: ["old", 0o644] });
    await Promise.all([
      host.upload({ content: "é" }, join(dest, "deep/er/text")),
      host.upload({ content: new Uint8Array([104, 105]) }, join(dest, "kept")),
      host.upload({ content: secret("s") }, join(dest, "exposed")),
      host.upload({ content: "" }, join(dest, "deep/empty"), { mode: 0o600 }),
    ]);
    expect(survey(dest)).toEqual({
      "deep/": "755",
      "deep/er/": "755",
      "deep/er/text": "644 é",
      "deep/empty": "600 ",
      kept: "660 hi",
      exposed: "600 s",
    });
  });

  test("uploads a stream, and leaves an equal file untouched", async () => {
    const dest = join(scratch(), "file");
    const stream = (last: string) => Readable.from([LARGE.subarray(0, 300_000), last]);
    expect(await host.upload(stream("a"), dest)).toMatchObject({ changed: ["file"], bytes: 300_001 });
    const { ino } = fs.statSync(dest);
    expect(await host.upload(stream("a"), dest)).toMatchObject({ changed: [], unchanged: 1 });
    expect([fs.statSync(dest).ino, names(join(dest, ".."))]).toEqual([ino, ["file"]]);
    await host.upload(stream("b"), dest);
    expect(fs.readFileSync(dest).equals(Buffer.concat([LARGE.subarray(0, 300_000), Buffer.from("b")]))).toBe(
      true,
    );
  });

  test.for(["fails", "is aborted"])(
    "keeps a half-written file private, and removes it when the stream %s",
    async (how) => {
      const dest = plant({ file: "old" });
      const [stream, stop] = [new PassThrough(), new AbortController()];
      const outcome = host
        .upload(stream, join(dest, "file"), { mode: 0o640, signal: stop.signal })
        .catch((error: Error) => error.message);
      stream.write("half");
      const [, partial] = await until(() =>
        Object.entries(survey(dest)).find(([, line]) => line.endsWith("half")),
      );
      expect(partial).toBe("600 half");
      if (how === "fails") stream.destroy(new Error("digest mismatch"));
      else stop.abort("digest mismatch");
      expect(await outcome).toContain("digest mismatch");
      expect(survey(dest)).toEqual({ file: "644 old" });
    },
  );

  test("makes more transfers at once than the server has sessions", async () => {
    const dest = scratch();
    await Promise.all(
      Array.from({ length: 14 }, (_, index) => host.upload({ content: "x" }, join(dest, `a/b/${index}`))),
    );
    expect(names(join(dest, "a/b"))).toHaveLength(14);
  });
});

describe.concurrent("any host", async () => {
  const huge = join(plant({ huge: Buffer.alloc(68_000_001, LARGE) }), "huge");
  const events: SshEvent[] = [];
  const host = await login({ ...gnu.connection, onEvent: (event) => events.push(event) });

  test("takes more names than one command line allows", async () => {
    const source = plant(
      Object.fromEntries(
        Array.from({ length: 700 }, (_, index) => [`${"n".repeat(200)}${index}`, String(index)]),
      ),
    );
    const dest = scratch();
    await host.upload(source, dest);
    expect(survey(dest)).toEqual(survey(source));
    expect((await host.upload(source, dest)).unchanged).toBe(700);
  });

  test.for([
    ["four sessions", () => gnu],
    ["BusyBox", () => busybox],
    ["the two sessions that the server has", () => sshd({ config: ["MaxSessions 2"] })],
  ] as const)("gets a large file whole, in stripes over %s, or not at all", async ([, start]) => {
    const server = await start();
    // A file is striped only where the round trip makes it worth more sessions.
    const relay = await startRelay(server.port, { latency: 5 });
    const shaky = await login({ ...server.connection, port: relay.port });
    const dest = plant({ file: "old" });
    relay.budget = 10_000_000;
    expect((await failure(shaky.upload(huge, join(dest, "file")))).code).toBe("SSH_CONNECTION_LOST");
    await until(() => fs.readdirSync(dest).length === 1);
    expect(read(dest, "file")).toBe("old");
    expect((await shaky.upload(huge, join(dest, "file"))).bytes).toBe(fs.statSync(huge).size);
    await run("cmp", huge, join(dest, "file"));
  });

  test("reports progress, and a pipe that it skips", async () => {
    const [source, dest] = [plant({ file: "12345" }), scratch()];
    await run("mkfifo", join(source, "pipe"));
    await host.upload(source, dest);
    expect(events).toContainEqual(
      expect.objectContaining({ type: "ssh.transfer", path: dest, transfer: { done: 5, total: 5 } }),
    );
    expect(events).toContainEqual(
      expect.objectContaining({ level: "warning", message: expect.stringContaining("pipe") }),
    );
  });

  test("downloads a file whose size says nothing", async () => {
    const dest = join(scratch(), "version");
    await host.download("/proc/version", dest);
    expect(read(dest)).toBe(read("/proc/version"));
  });

  test("downloads a tree from a host that has nowhere to write", async () => {
    const server = await sshd({
      config: ['ForceCommand export TMPDIR=/no/such; eval "$SSH_ORIGINAL_COMMAND"'],
    });
    const [source, dest] = [plant({ a: "a", b: "b" }), scratch()];
    await (await login(server.connection)).download(source, dest);
    expect(survey(dest)).toEqual(survey(source));
  });

  test("keeps the old files when the host cannot write the new ones", async () => {
    const full = await sshd({
      config: ['ForceCommand trap "" XFSZ; ulimit -f 100; eval "$SSH_ORIGINAL_COMMAND"'],
    });
    const on = await login(full.connection);
    const [source, dest] = [plant({ a: "new", file: LARGE }), plant({ a: "old", file: "old" })];
    for (const name of ["", "file"])
      expect((await failure(on.upload(join(source, name), join(dest, name)))).code).toBe("SSH_REMOTE_FILE");
    expect(survey(dest)).toEqual({ a: "644 old", file: "644 old" });
  });

  test("falls back on SFTP where tar is missing, and says so if sudo rules that out", async ({ skip }) => {
    if (noBusybox) skip(noBusybox);
    const [source, dest] = [plant({ a: "a", b: "b" }), scratch()];
    await (await login((await busyboxSshd(["tar"])).connection)).upload(source, dest);
    expect(survey(dest)).toEqual(survey(source));
    const only = await login(sftp.connection);
    expect((await failure(only.upload(source, dest, { sudo: { user: "other" } }))).message).toContain(
      "SFTP cannot use sudo",
    );
    expect((await failure(only.exec("true"))).code).toBe("SSH_NO_SHELL");
  });

  test("refuses a decimal mode, and a deletion in the home directory", async () => {
    const source = scratch();
    expect((await failure(host.upload(source, "~/a", { mode: 644 }))).message).toContain("0o644");
    expect((await failure(host.upload(source, "~/", { delete: true }))).code).toBe("INVALID_INPUT");
    expect((await failure(host.upload({ content: "" }, "~/folder/"))).code).toBe("INVALID_INPUT");
  });
});

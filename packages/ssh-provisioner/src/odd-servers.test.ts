import * as fs from "node:fs";
import { join } from "node:path";
import type { Attributes, Session } from "ssh2";
import { expect, test } from "vitest";
import { failure, login, scratch, sftpServer, sshd } from "../test/hosts.js";
import { closeUnanswered, startOddServer } from "../test/odd-server.js";
import { names, plant, read } from "../test/trees.js";

const attributes = (mode: number): Attributes => ({ mode, size: 1, uid: 0, gid: 0, atime: 0, mtime: 0 });

/** Offers only SFTP, and lists its one directory with these entries. */
const listing = (entries: [name: string, mode: number][]) => (session: Session) =>
  session.on("sftp", (accept) => {
    const sftp = accept();
    let listed = false;
    sftp.on("STAT", (id) => sftp.attrs(id, attributes(0o40755)));
    sftp.on("OPENDIR", (id) => sftp.handle(id, Buffer.from("folder")));
    sftp.on("READDIR", (id) => {
      if (listed) return sftp.status(id, 1);
      listed = true;
      sftp.name(
        id,
        entries.map(([filename, mode]) => ({ filename, longname: filename, attrs: attributes(mode) })),
      );
    });
    sftp.on("CLOSE", (id) => sftp.status(id, 0));
    sftp.on("end", () => sftp.end());
  });

test.for(["../escaped", "a/../../escaped", ""])(
  "the name %j in an SFTP listing stops a download before it writes",
  async (name) => {
    const host = await login(
      await startOddServer(
        listing([
          ["fine", 0o100644],
          [name, 0o100644],
        ]),
      ),
    );
    const parent = scratch();
    expect((await failure(host.download("/folder", join(parent, "dest")))).code).toBe("SSH_UNSAFE_NAME");
    expect(names(parent)).toEqual([]);
  },
);

test("a listing from a shell leads out of the directory neither by dots nor through a link", async () => {
  const outside = scratch();
  const source = plant({ "from/link": `-> ${outside}`, escaped: "" });
  fs.writeFileSync(join(outside, "seen"), "");
  const extra = join(scratch(), "extra");
  // A find that also lists the paths in a file.
  const bin = plant({ find: [`#!/bin/sh\nstat -c "$8" ./link $(cat ${extra})\n`, 0o755] });
  const server = await sshd({ config: [`ForceCommand PATH=${bin}:$PATH; eval "$SSH_ORIGINAL_COMMAND"`] });
  const host = await login(server.connection);
  const parent = scratch();

  fs.writeFileSync(extra, "./.. ./../escaped");
  expect((await failure(host.download(join(source, "from"), join(parent, "dest")))).code).toBe(
    "SSH_UNSAFE_NAME",
  );
  fs.writeFileSync(extra, "./link/seen ./../escaped");
  expect((await host.download(join(source, "from"), join(parent, "dest"))).changed).toEqual([".", "link"]);
  expect(names(parent)).toEqual(["dest/", "dest/link"]);
});

test("a session that ends with no exit status is not a success", async () => {
  const host = await login(
    await startOddServer((session) => session.on("exec", (accept) => accept().end("output"))),
  );
  expect((await failure(host.exec("anything", { shell: false, exitCodes: "any" }))).code).toBe(
    "SSH_CONNECTION_LOST",
  );
});

test("a session that is closed before its request is answered may have run, and is not repeated", async () => {
  let requests = 0;
  const server = await startOddServer((session, client) =>
    session.on("exec", (accept) => {
      requests++;
      closeUnanswered(client, accept);
    }),
  );
  const error = await failure((await login(server)).exec("anything"));
  expect([error.code, error.message, requests]).toEqual([
    "SSH_CONNECTION_LOST",
    expect.stringContaining("may have run"),
    1,
  ]);
});

test("a server that cannot rename over a file still replaces it, with a warning", async () => {
  const server = await sshd({ config: ["ForceCommand internal-sftp -P posix-rename"] });
  const warnings: string[] = [];
  const host = await login({
    ...server.connection,
    onEvent: ({ level, message }) => level === "warning" && warnings.push(message),
  });
  const folder = plant({ file: "old" });
  await host.upload({ content: "new" }, join(folder, "file"));
  expect([read(folder, "file"), names(folder), warnings]).toEqual([
    "new",
    ["file"],
    [expect.stringContaining("missing for a moment")],
  ]);
});

test("a server that forces sftp-server on every session gets its files over SFTP", async () => {
  const host = await login((await sshd({ config: [`ForceCommand ${await sftpServer()}`] })).connection);
  const folder = scratch();
  await host.upload({ content: "new" }, join(folder, "file"));
  expect(read(folder, "file")).toBe("new");
});

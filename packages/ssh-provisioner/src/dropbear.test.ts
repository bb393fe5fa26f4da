import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { createStack, memoryState } from "@longshore/engine";
import { describe, expect, test } from "vitest";
import { noDropbear, startDropbear } from "../test/dropbear.js";
import { failure, login, loginWithoutTimeouts, scratch } from "../test/hosts.js";
import { startRelay } from "../test/relay.js";
import { names, plant, read, survey } from "../test/trees.js";
import { ssh } from "./index.js";

// `describe.for` ignores a chained `skipIf`.
describe.for(["root", "deploy"] as const)(
  "Dropbear with BusyBox, as %s,",
  { skip: Boolean(noDropbear) },
  (username) => {
    test("gets a tree with its modes, skips it the second time, and gives it back", async () => {
      const { connection, home } = await startDropbear(username);
      const host = await login(connection);
      const source = plant({
        "index.html": ["home", 0o644],
        "bin/run": ["#!/bin/sh", 0o755],
        "bin/setuid": ["", 0o4755],
        "shared/": ["", 0o2775],
        "shared/open": [randomBytes(300_000), 0o666],
        "spool/": ["", 0o1777],
        "fixed/": ["", 0o555],
        "fixed/key": ["key", 0o400],
        link: "-> index.html",
      });
      const [dest, back] = [join(home, "site"), scratch()];
      await host.upload(source, dest);
      expect(survey(dest)).toEqual(survey(source));
      expect((await host.upload(source, dest)).changed).toEqual([]);
      await host.download(dest, back);
      expect(names(back)).toEqual(names(source));
    });

    test("runs each of many overlapping commands and uploads exactly once", async () => {
      const { connection, home, port } = await startDropbear(username);
      // The latency widens the moment in which Dropbear closes a session that has no command yet.
      const host = await login({ ...connection, port: (await startRelay(port, { latency: 2 })).port });
      const ids = Array.from({ length: Number(process.env.LONGSHORE_SSH_RUNS ?? 25) }, (_, index) =>
        String(index),
      );
      await Promise.all(
        ids.flatMap((id) => [host.exec(`echo ${id} >>~/log`), host.upload({ content: id }, `~/files/${id}`)]),
      );
      expect(read(home, "log").trim().split("\n").sort()).toEqual(ids.toSorted());
      expect(ids.map((id) => read(home, "files", id))).toEqual(ids);
    });

    test("ends a command that times out", async () => {
      const host = await loginWithoutTimeouts((await startDropbear(username)).connection);
      const stop = new AbortController();
      const running = host.exec("echo up; sleep 60", { signal: stop.signal, onOutput: () => stop.abort() });
      expect((await failure(running)).message).toContain("It was killed");
    });

    test("has its resources created and destroyed", async () => {
      const { connection, home } = await startDropbear(username);
      const before = names(home);
      const stack = createStack({ name: "test", plugins: [ssh()], state: memoryState() });
      await stack.up(({ ssh }) =>
        Promise.all([
          ssh.file("file", { connection, dest: "etc/app/conf", content: "x" }),
          ssh.directory("site", { connection, dest: "~/srv/site", source: plant({ "a/b": "b" }) }),
        ]),
      );
      expect([read(home, "etc/app/conf"), read(home, "srv/site/a/b")]).toEqual(["x", "b"]);
      await stack.destroy();
      expect(names(home)).toEqual(before);
    });
  },
);

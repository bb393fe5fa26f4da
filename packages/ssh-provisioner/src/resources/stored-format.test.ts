import { join } from "node:path";
import type { Resource, ResourceContext } from "@longshore/core";
import { expect, test } from "vitest";
import { later, sshd } from "../../test/hosts.js";
import { names, plant, read } from "../../test/trees.js";
import { ssh } from "../index.js";

const server = await sshd();

test("what version 1 stored is unchanged, undrifted and deletable, and a newer version is refused untouched", async () => {
  const root = plant({
    config: `HostName 127.0.0.1\nPort ${server.port}\nIdentityFile ${server.privateKeyFile}\nUserKnownHostsFile ${server.knownHostsFile}\n`,
    "source/a/b": "b",
    "source/link": "-> a/b",
    "host/file": ["one", 0o640],
    "host/site/": ["", 0o755],
    "host/site/a/": ["", 0o755],
    "host/site/a/b": ["b", 0o644],
    "host/site/link": "-> a/b",
    "host/mark": "",
  });
  const fixture = read(import.meta.dirname, "../../fixtures/resources-v1.json").replaceAll("/ROOT", root);
  const stored = JSON.parse(fixture) as Record<"file", { declared: object; input: object; output: object }>;
  Object.assign(stored.file.output, { uid: process.getuid?.(), gid: process.getgid?.() });
  const plugin = ssh();
  later(() => plugin.close?.());
  const context: ResourceContext = {
    stack: "s",
    id: "it",
    signal: new AbortController().signal,
    interrupted: false,
    emit: () => undefined,
    extensions: () => [],
  };

  for (const [kind, { declared, ...prior }] of Object.entries(stored)) {
    const resource = plugin.resources?.[kind as "file"] as unknown as Required<
      Resource<object, object, object>
    >;
    const input = await (resource.check as (input: object) => Promise<object>)(declared);
    expect(await resource.diff(input, prior, context)).toMatchObject({ action: "same" });
    if (kind !== "exec") expect(await resource.read(prior, context)).toEqual(prior.output);
    const newer = { ...prior, input: { ...prior.input, version: 2 } };
    await expect(async () => resource.delete(newer, context)).rejects.toMatchObject({
      code: "STATE_TOO_NEW",
    });
    await resource.delete(prior, context);
  }
  expect(names(join(root, "host"))).toEqual([]);
});

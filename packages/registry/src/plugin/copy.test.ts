import { randomUUID } from "node:crypto";
import { createStack, memoryState } from "@longshore/engine";
import { checkResource, startRegistry, type TestRegistry } from "@longshore/testing";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { noDistribution } from "../../../../test/distribution.js";
import { artifact, blob, descriptor, image, index, layer, push } from "../../test/content.js";
import { fakeRegistry } from "../../test/fake-registry.js";
import { setUp } from "../../test/setup.js";
import { type CopyInput, registry } from "../index.js";

const [v1, v2] = [image([layer("1")]), image([layer("2")])];

describe.skipIf(noDistribution)("registry.copy", () => {
  let inner: TestRegistry;
  beforeAll(async () => void (inner = await startRegistry()));
  afterAll(() => inner.stop());

  const has = async (repository: string, digest: string) =>
    (
      await fetch(`${inner.url}/v2/${repository}/manifests/${digest}`, {
        method: "HEAD",
        headers: { accept: v1.mediaType },
      })
    ).ok;

  async function start() {
    const source = await fakeRegistry();
    const { client, settings, warnings } = setUp();
    const plugin = registry(settings);
    onTestFinished(() => plugin.close?.());
    const stack = createStack({ name: "shop", plugins: [plugin], state: memoryState() });
    const up = (copies: Record<string, CopyInput>) =>
      stack.up(({ registry }) =>
        Promise.all(Object.entries(copies).map(([id, input]) => registry.copy(id, input))),
      );
    const repository = randomUUID();
    const to = `${inner.host}/${repository}:1`;
    const tags = () => client.tags(to).catch(() => []);
    return { source, client, plugin, stack, up, warnings, repository, tags, from: source.put(v1), to };
  }

  test("keeps the contract of a resource", async () => {
    const { source, plugin, client, from, to, tags } = await start();
    const input = { from, to, deleteFromRegistry: true };
    await checkResource(plugin.resources!.copy, {
      input,
      changes: [
        { ...input, from: source.put(v2, "2") },
        { ...input, referrers: true },
      ],
      invalid: [{ from }, { from, to: "Nginx" }],
      observe: async () => Promise.all((await tags()).map(async () => (await client.resolve(to)).digest)),
    });
  });

  test("gives the pinned name, follows the source, repairs the target, and deletes nothing by default", async () => {
    const { source, client, stack, up, from, to, repository } = await start();
    const copies = { web: { from, to } };
    expect((await stack.preview(({ registry }) => registry.copy("web", copies.web))).changes).toHaveLength(1);
    expect((await up(copies)).outputs).toMatchObject([
      { pinned: `${inner.host}/${repository}@${v1.digest}` },
    ]);
    expect((await up(copies)).changes).toEqual([]);
    source.put(v2);
    expect((await up(copies)).changes).toMatchObject([{ action: "update", paths: ["digest"] }]);
    await push(inner, `${repository}:1`, v1);
    expect((await up(copies)).changes).toMatchObject([{ action: "update", paths: ["digest"] }]);
    await stack.destroy();
    expect((await client.resolve(to)).digest).toBe(v2.digest);
  });

  test("survives a rename, and is then deleted when asked", async () => {
    const { stack, up, from, to, tags } = await start();
    const input = { from, to, deleteFromRegistry: true };
    await up({ a: input });
    await up({ b: input });
    expect(await tags()).toEqual(["1"]);
    await stack.destroy();
    expect(await tags()).toEqual([]);
  });

  test.each([
    ["the same tag had it before", "1", "before"],
    ["another tag had it before", "stable", "before"],
    ["another tag points at it now", "stable", "after"],
  ])("a manifest is not deleted if %s", async (_, tag, when) => {
    const { stack, up, from, to, repository, tags } = await start();
    if (when === "before") await push(inner, `${repository}:${tag}`, v1);
    await up({ web: { from, to, deleteFromRegistry: true } });
    if (when === "after") await push(inner, `${repository}:${tag}`, v1);
    await stack.destroy();
    expect(await tags()).toContain(tag);
  });

  test("a manifest under a nested index stays", async () => {
    const { stack, up, from, to, repository } = await start();
    await up({ web: { from, to, deleteFromRegistry: true } });
    await push(inner, `${repository}:all`, index([index([v1])]));
    await stack.destroy();
    expect(await has(repository, v1.digest)).toBe(true);
  });

  test("a manifest stays, with a warning, if the tags cannot be listed", async () => {
    const { stack, up, from, repository } = await start();
    // Distribution answers 404 for the tags of a repository that never had one.
    await up({ web: { from, to: `${inner.host}/${repository}@${v1.digest}`, deleteFromRegistry: true } });
    const messages: string[] = [];
    await stack.destroy({ onEvent: ({ message }) => void messages.push(message) });
    expect(await has(repository, v1.digest)).toBe(true);
    expect(messages.join()).toContain("does not list the tags");
  });

  const note = (text: string) =>
    artifact(blob("{}", "application/vnd.example.note"), [layer(text)], { subject: descriptor(v1) });

  test("parallel referrers are all added to the fallback tag", async () => {
    const { source, client, up, to, repository } = await start();
    await push(inner, `${repository}:1`, v1);
    const tags = ["a", "b", "c", "d"];
    await up(
      Object.fromEntries(tags.map((tag) => [tag, { from: source.put(note(tag), tag), to: to + tag }])),
    );
    expect(await client.referrers(to)).toHaveLength(tags.length);
  });

  test("a fallback tag that is no index is not overwritten", async () => {
    const { source, client, up, to, repository } = await start();
    const taken = await push(inner, `${repository}:${v1.digest.replace(":", "-")}`, v2);
    await expect(up({ a: { from: source.put(note("a"), "a"), to } })).rejects.toThrow(
      "is not an image index",
    );
    expect((await client.resolve(taken)).digest).toBe(v2.digest);
  });

  test("a tag that someone has moved is not deleted, also after a refresh", async () => {
    const { client, stack, up, from, to, repository } = await start();
    await up({ web: { from, to, deleteFromRegistry: true } });
    await push(inner, `${repository}:1`, v2);
    expect((await stack.refresh()).drift).toMatchObject([{ paths: ["movedTo"] }]);
    await stack.destroy();
    expect((await client.resolve(to)).digest).toBe(v2.digest);
  });
});

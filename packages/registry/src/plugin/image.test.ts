import {
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { definePlugin, knownAfterApply } from "@longshore/core";
import { createStack, memoryState } from "@longshore/engine";
import { checkResource } from "@longshore/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { digestsOf, image, imageFor, index, layer } from "../../test/content.js";
import { basic, demand, fakeRegistry, withHeaders } from "../../test/fake-registry.js";
import { blobsIn, entriesIn, failure, pathIn, scratch, setUp } from "../../test/setup.js";
import { type ImageInput, registry, registryCredentials } from "../index.js";
import { removeFromLayout } from "../store/layout.js";
import { LAYOUT_MARKER } from "../store/layout-index.js";

const base = layer("base");
const web = image([base, layer("web")]);
const api = image([base, layer("api")]);

async function start() {
  const server = await fakeRegistry();
  const context = setUp();
  const plugin = registry(context.settings);
  onTestFinished(() => plugin.close?.());
  const stack = createStack({ name: "shop", plugins: [plugin], state: memoryState() });
  const program =
    (images: Record<string, ImageInput>) =>
    (scope: { registry: { image(id: string, input: ImageInput): Promise<{ digest: string }> } }) =>
      Promise.all(
        Object.entries(images).map(async ([id, input]) => (await scope.registry.image(id, input)).digest),
      );
  const up = (images: Record<string, ImageInput>) => stack.up(program(images));
  return { ...context, server, plugin, stack, up, name: server.put(web) };
}

test.each(["layout", "app.tar"])("it keeps the contract of a resource, as %s", async (file) => {
  const { server, plugin, name } = await start();
  const dir = scratch();
  const to = join(dir, file);
  const other = server.put(index([api, imageFor("linux/s390x")]), "2");
  await checkResource(plugin.resources!.image, {
    input: { name, to },
    changes: [
      { name: other, to },
      { name: other, to, platform: "linux/s390x" },
      { name: other, to, platform: "all" },
      { name: other, to, format: file === "layout" ? "tar" : "layout" },
      { name: other },
      { name, to: join(dir, `moved-${file}`) },
    ],
    invalid: [{}, { name: "Nginx" }, { name, platform: "arm64" }, { name, format: "tar" }],
    observe: () => readdirSync(dir, { recursive: true }).sort(),
    tamper: ({ local }) => rmSync(local!.path, { recursive: true }),
  });
});

test("check reports a missing or bad name, with every other validation error", async () => {
  const { up } = await start();
  expect((await failure(up({ web: {} as ImageInput }))).message).toContain("name: is required");
  const { message } = await failure(up({ web: { name: "Nginx:1", platfrom: "all" } as ImageInput }));
  expect(message).toContain('Write "nginx"');
  expect(message).toContain("did you mean platform?");
});

test("without `to` it pins, and with it a preview knows the digest, and neither fetches a layer", async () => {
  const { server, stack, name, layout } = await start();
  const { outputs } = await stack.up(({ registry }) => registry.image("web", { name }));
  expect(outputs).toMatchObject({
    pinned: `${server.host}/app@${web.digest}`,
    imageId: web.parts[0]?.digest,
  });
  let planned: string | undefined;
  await stack.preview(
    async ({ registry }) =>
      (planned = (await registry.image("api", { name: server.put(api), to: layout })).digest),
  );
  expect(planned).toBe(api.digest);
  expect(server.requestsFor(base)).toEqual([]);
  expect(existsSync(layout)).toBe(false);
});

test("it is the same while the digest is, at the cost of one HEAD, and follows a tag that moves", async () => {
  const { server, up, name, layout } = await start();
  const images = { web: { name, to: layout } };
  await up(images);
  server.requests.length = 0;
  expect((await up(images)).changes).toEqual([]);
  expect(server.requests).toMatchObject([{ method: "HEAD" }]);

  server.put(api);
  expect(await up(images)).toMatchObject({ outputs: [api.digest], changes: [{ action: "update" }] });
  expect(blobsIn(layout)).toEqual(digestsOf(api));
});

test("a wrong digest header is not taken for a move", async () => {
  const { server, up, name } = await start();
  server.quirk((_, usual) => withHeaders(usual, { "docker-content-digest": `sha256:${"0".repeat(64)}` }));
  await up({ web: { name } });
  expect((await up({ web: { name } })).changes).toEqual([]);
});

test.each([
  ["a layer of a layout is gone", "layout", (to: string) => rmSync(pathIn(to, base))],
  ["a tar is cut short", "app.tar", (to: string) => truncateSync(to, 2048)],
])("a refresh notices that %s, and the next run pulls again", async (_, file, damage) => {
  const { stack, up, name, home } = await start();
  const to = join(home, file);
  await up({ web: { name, to } });
  expect((await stack.refresh()).drift).toEqual([]);
  damage(to);
  expect((await stack.refresh()).drift).toHaveLength(1);
  await up({ web: { name, to } });
  expect((await stack.refresh()).drift).toEqual([]);
  await stack.destroy();
  expect(existsSync(to)).toBe(false);
});

describe("delete", () => {
  test("removes only what no other image uses, and the layout with its last image", async () => {
    const { server, up, name, layout } = await start();
    const same = { name, to: layout };
    await up({ web: same, twin: same, api: { name: server.put(api, "api"), to: layout } });
    expect(blobsIn(layout)).toEqual(digestsOf(web, api));
    await up({ twin: same });
    expect(blobsIn(layout)).toEqual(digestsOf(web));
    await up({});
    expect(existsSync(layout)).toBe(false);
  });

  test("leaves an image that a plain pull also put there", async () => {
    const { client, up, name, layout } = await start();
    await client.pull(name, { to: layout });
    await up({ web: { name, to: layout } });
    await up({});
    expect(blobsIn(layout)).toEqual(digestsOf(web));
  });

  test("leaves a file that has taken the tar's place", async () => {
    const { up, name, home } = await start();
    const to = join(home, "app.tar");
    await up({ web: { name, to } });
    writeFileSync(to, "someone else's");
    await up({});
    expect(readFileSync(to, "utf8")).toBe("someone else's");
  });

  test("reads the owners that version 1 recorded", async () => {
    const layout = scratch();
    cpSync(join(import.meta.dirname, "../../fixtures/layout-v1"), layout, { recursive: true });
    await removeFromLayout(layout, "shop/registry/web");
    expect(entriesIn(layout)).toHaveLength(1);
    await removeFromLayout(layout, "shop/registry/twin");
    expect(readdirSync(layout)).toEqual([]);
  });
});

test("another plugin can contribute credentials", async () => {
  const { server, settings, name } = await start();
  server.quirk(demand(basic("robot", "key")));
  const source = { name: "the vault", get: () => ({ username: "robot", password: "key" }) };
  const vault = definePlugin({ name: "vault", contributes: [registryCredentials.contribute(source)] });
  const stack = createStack({
    name: "shop",
    plugins: [registry({ ...settings, name: "images" }), vault],
    state: memoryState(),
  });
  expect((await stack.up(({ images }) => images.image("web", { name }))).outputs).toMatchObject({
    digest: web.digest,
  });
});

test.each(["layout", "app.tar"])("%s is kept when `to` comes to name it through a link", async (file) => {
  const { up, name, home } = await start();
  const dir = scratch();
  symlinkSync(dir, join(home, "link"));
  await up({ web: { name, to: join(dir, file) } });
  await up({ web: { name, to: join(home, "link", file) } });
  expect(readdirSync(dir)).toEqual([file]);
});

test("a file that was at the tar's path first is neither replaced nor deleted", async () => {
  const { up, name, home } = await start();
  const to = join(home, "app.tar");
  writeFileSync(to, "mine");
  expect((await failure(up({ web: { name, to } }))).message).toContain("already exists");
  await up({});
  expect(readFileSync(to, "utf8")).toBe("mine");
});

describe.each(["layout", "app.tar"])("a copy as %s", (file) => {
  const tree = (dir: string) => readdirSync(dir, { recursive: true }).sort();

  test("that is missing is pulled again without a refresh", async () => {
    const { up, name, home } = await start();
    const to = join(home, file);
    await up({ web: { name, to } });
    rmSync(to, { recursive: true });
    expect((await up({ web: { name, to } })).changes).toMatchObject([{ action: "update", paths: ["local"] }]);
    expect(existsSync(to)).toBe(true);
  });

  test("survives a rename and its undoing, and then goes with the directories that were made for it", async () => {
    const { stack, up, name } = await start();
    const dir = scratch();
    const input = { name, to: join(dir, "new", "folders", file) };
    await up({ a: input });
    const made = tree(dir);
    await up({ b: input });
    await stack.up(({ registry }) => registry.image("c", input, { formerId: "b" }));
    await up({ b: input });
    await up({ a: input });
    expect([tree(dir), (await stack.refresh()).drift]).toEqual([made, []]);
    await stack.destroy();
    expect(tree(dir)).toEqual([]);
  });

  test("that was retained is not deleted by a later resource with the same id", async () => {
    const { stack, up, name } = await start();
    const dir = scratch();
    const input = { name, to: join(dir, file) };
    await stack.up(({ registry }) => registry.image("web", input, { retainOnDelete: true }));
    await stack.destroy();
    const retained = tree(dir);
    await up({ web: input });
    await stack.destroy();
    expect(tree(dir)).toEqual(retained);
  });

  test("is deleted where it was written, after a link on its path has moved", async () => {
    const { stack, up, name, home } = await start();
    const [first, second, link] = [scratch(), scratch(), join(home, "link")];
    symlinkSync(first, link);
    await up({ web: { name, to: join(link, file) } });
    cpSync(first, second, { recursive: true });
    rmSync(link);
    symlinkSync(second, link);
    await stack.destroy();
    expect([tree(first), readdirSync(second)]).toEqual([[], [file]]);
  });

  test("of an image that does not exist leaves nothing, on disk or in state", async () => {
    const { stack, up, name } = await start();
    const dir = scratch();
    await failure(up({ web: { name: `${name}-typo`, to: join(dir, "new", file) } }));
    expect([tree(dir), await stack.resources()]).toEqual([[], []]);
  });
});

test.each([
  ["another name", "api"],
  ["a tag that has moved", "1"],
])("a retained image stays in its layout when the same id pulls %s", async (_, tag) => {
  const { server, stack, up, name, layout } = await start();
  await stack.up(({ registry }) => registry.image("web", { name, to: layout }, { retainOnDelete: true }));
  await stack.destroy();
  await up({ web: { name: server.put(api, tag), to: layout } });
  expect(blobsIn(layout)).toEqual(digestsOf(web, api));
  await stack.destroy();
  expect(blobsIn(layout)).toEqual(tag === "1" ? digestsOf(web, api) : digestsOf(web));
});

test("a directory that existed before the layout stays, whichever image goes last", async () => {
  const { server, up, name } = await start();
  const to = scratch();
  const second = { name: server.put(api, "api"), to };
  await up({ web: { name, to } });
  await up({ web: { name, to }, second });
  await up({ second });
  await up({});
  expect(readdirSync(to)).toEqual([]);
});

test.each([
  ["directory", {}],
  ["layout", { "index.json": '{"schemaVersion":2,"manifests":[]}', "oci-layout": LAYOUT_MARKER }],
])("an empty %s that existed stays after a creation that ended before it wrote", async (_, files) => {
  const { plugin, name } = await start();
  const to = scratch();
  for (const [file, text] of Object.entries(files)) writeFileSync(join(to, file), text);
  const stop = new AbortController();
  const create = () => (stop.abort(), Promise.reject(stop.signal.reason));
  const plugins = [
    definePlugin({ name: "registry", resources: { image: { ...plugin.resources!.image, create } } }),
  ];
  const stack = createStack({ name: "shop", plugins, state: memoryState() });
  await failure(stack.up(({ registry }) => registry.image("web", { name, to }), { signal: stop.signal }));
  expect((await stack.destroy()).changes).toMatchObject([{ action: "delete", reason: "interrupted" }]);
  expect(readdirSync(to).sort()).toEqual(Object.keys(files));
});

test("`adopt` replaces a file at the tar's path, which is then the stack's", async () => {
  const { stack, name, home } = await start();
  const to = join(home, "app.tar");
  writeFileSync(to, "old");
  await stack.up(({ registry }) => registry.image("web", { name, to }, { adopt: true }));
  expect(readFileSync(to).includes(web.bytes)).toBe(true);
  await stack.destroy();
  expect(existsSync(to)).toBe(false);
});

test("a preview goes on past a name that is known only after apply", async () => {
  const { stack, layout } = await start();
  let pinned: string | undefined;
  const { changes } = await stack.preview(async ({ registry }) => {
    ({ pinned } = await registry.image("web", { name: `${knownAfterApply()}/app:1`, to: layout }));
  });
  expect([changes.length, pinned]).toEqual([1, knownAfterApply()]);
});

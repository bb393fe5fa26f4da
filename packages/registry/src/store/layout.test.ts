import {
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { digestOf, digestsOf, image, layer } from "../../test/content.js";
import { fakeRegistry } from "../../test/fake-registry.js";
import { blobsIn, entriesIn, failure, pathIn, scratch, setUp, tool } from "../../test/setup.js";
import { fileHeader } from "./tar.js";

const base = layer("base");
const app = image([base]);

async function start() {
  const registry = await fakeRegistry();
  return { registry, name: registry.put(app), ...setUp() };
}

const refNames = (layout: string) =>
  entriesIn(layout).map(({ annotations }) => annotations["org.opencontainers.image.ref.name"]);

test("images that are pulled into one layout at once are all listed, and nothing else is left", async () => {
  const { registry, client, layout } = await start();
  const images = ["a", "b", "c", "d", "e"].map((tag) => ({ tag, content: image([base, layer(tag)]) }));
  await Promise.all(
    images.map(({ tag, content }) => client.pull(registry.put(content, tag), { to: layout })),
  );
  expect(refNames(layout).sort()).toEqual(images.map(({ tag }) => tag));
  expect(blobsIn(layout)).toEqual(digestsOf(...images.map(({ content }) => content)));
  expect(readdirSync(layout).sort()).toEqual(["blobs", "index.json", "oci-layout"]);
});

test("a tag that another repository has taken goes by its full name, pull after pull", async () => {
  const { registry, name, client, layout } = await start();
  const other = `${registry.host}/other:1`;
  for (const one of [name, other, other]) await client.pull(one, { to: layout });
  expect(refNames(layout)).toEqual(["1", other]);
});

test("what skopeo put there stays, with the layer that it shares with a replaced image", async () => {
  const { registry, name, client, layout, home } = await start();
  await client.pull(name, { to: join(home, "source") });
  await tool("skopeo", ["--insecure-policy", "copy", `oci:${home}/source:1`, `oci:${layout}:theirs`]);
  await client.pull(registry.put(image([base, layer("old")])), { to: layout });
  const newer = image([layer("new")]);
  await client.pull(registry.put(newer), { to: layout });
  expect(refNames(layout)).toEqual(["theirs", "1"]);
  expect(blobsIn(layout)).toEqual(digestsOf(app, newer));
});

test("a layer that the layout has is not fetched, unless it is corrupt", async () => {
  const { registry, name, client, layout, cache } = await start();
  await client.pull(name, { to: layout });
  rmSync(cache, { recursive: true });
  await client.pull(name, { to: layout });
  expect(registry.requestsFor(base)).toHaveLength(1);
  writeFileSync(pathIn(layout, base), "corrupt");
  await client.pull(name, { to: layout });
  expect(blobsIn(layout)).toEqual(digestsOf(app));
});

const newerOwners = { digest: app.digest, annotations: { "longshore.dev/owners": '{"version":2}' } };

test.each([
  ["index.json", '{"name":"a web site"}'],
  ["oci-layout", '{"imageLayoutVersion":"2.0.0"}'],
  ["index.json", JSON.stringify({ schemaVersion: 2, manifests: [newerOwners] })],
])("a directory whose %s is %s is refused untouched, before a layer is fetched", async (file, text) => {
  const { registry, name, client, layout } = await start();
  mkdirSync(layout);
  writeFileSync(join(layout, file), text);
  expect(await failure(client.pull(name, { to: layout }))).toMatchObject({ code: "REGISTRY_INVALID_LAYOUT" });
  expect(readdirSync(layout)).toEqual([file]);
  expect(readFileSync(join(layout, file), "utf8")).toBe(text);
  expect(registry.requestsFor(base)).toEqual([]);
});

test.each([
  ["a tar where a directory is", "app.tar", (to: string) => mkdirSync(to), "INVALID_INPUT"],
  ["a tar where a link is", "app.tar", (to: string) => symlinkSync("elsewhere", to), "INVALID_INPUT"],
  ["a layout where a file is", "app", (to: string) => writeFileSync(to, ""), "REGISTRY_DISK_FAILED"],
  [
    "a layout behind a broken link",
    "app",
    (to: string) => symlinkSync("nowhere", to),
    "REGISTRY_DISK_FAILED",
  ],
])("%s is refused, and leaves nothing behind", async (_, file, obstruct, code) => {
  const { name, client } = await start();
  const dir = scratch();
  obstruct(join(dir, file));
  expect(await failure(client.pull(name, { to: join(dir, file) }))).toMatchObject({ code });
  expect(readdirSync(dir)).toEqual([file]);
});

test("tar reads a name as long as sha512's, and a size over 8 GiB", async () => {
  const { home } = setUp();
  const [file, name, size] = [
    join(home, "sparse.tar"),
    `blobs/${digestOf(base.bytes, "sha512").replace(":", "/")}`,
    9 * 2 ** 30,
  ];
  const header = fileHeader(name, size);
  writeFileSync(file, header);
  truncateSync(file, header.length + size + 1024);
  expect(await tool("tar", ["-tvf", file])).toMatch(new RegExp(` ${size} .* ${name}$`));
});

test("a tag that is no valid ref.name gets one that skopeo takes, and keeps its image name", async () => {
  const registry = await fakeRegistry();
  const { client, layout } = setUp();
  const app = image([]);
  const names = ["main__abc", "main-abc", "fix-", "_a"].map((tag) => registry.put(app, tag));
  for (const name of names) await client.pull(name, { to: layout });
  const annotations = (key: string) => entriesIn(layout).map((entry) => entry.annotations[key]);
  expect(annotations("io.containerd.image.name")).toEqual(names);
  for (const ref of annotations("org.opencontainers.image.ref.name"))
    expect(await tool("skopeo", ["inspect", "--raw", `oci:${layout}:${ref}`])).toBe(app.bytes.toString());
});

import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { describe, expect, test, vi } from "vitest";
import { blob, digestsOf, image, index, noise, types } from "../../test/content.js";
import { fakeRegistry, only } from "../../test/fake-registry.js";
import { blobsIn, failure, pathIn, scratch, setUp } from "../../test/setup.js";
import type { RegistryClientOptions } from "../index.js";

const base = noise(100_000);
const app = image([base]);

async function start(options?: RegistryClientOptions) {
  const registry = await fakeRegistry();
  return { registry, name: registry.put(index([app])), ...setUp(options) };
}

test("a pull of what is cached takes one HEAD, in another client too", async () => {
  const { registry, name, client, cache, layout } = await start();
  await client.pull(name);
  registry.requests.length = 0;
  await setUp({ cache: { dir: cache } }).client.pull(name, { to: layout });
  expect(registry.requests).toMatchObject([{ method: "HEAD" }]);
  expect(blobsIn(layout)).toEqual(digestsOf(app));
});

test("a layer that two images want at once is fetched once", async () => {
  const { registry, name, client, events } = await start();
  const someoneWaits = () =>
    events.some((event) => event.type === "registry.layer" && event.state === "waiting");
  registry.quirk(only(base, () => vi.waitUntil(someoneWaits, 30_000).then(() => undefined)));
  await Promise.all([client.pull(name), client.pull(registry.put(image([base, noise(10, 1)]), "other"))]);
  expect(registry.requestsFor(base)).toHaveLength(1);
});

test.each([
  ["layer", base],
  ["manifest", app],
])("a corrupt %s is noticed and fetched again", async (_, content) => {
  const { name, client, cache, layout, warnings } = await start();
  await client.pull(name);
  writeFileSync(pathIn(cache, content), Buffer.alloc(content.size));
  await client.pull(name, { to: layout });
  expect(warnings()).toEqual([expect.stringContaining(`${content.digest} is corrupt`)]);
  expect(blobsIn(layout)).toEqual(digestsOf(app));
  expect(blobsIn(cache)).toContain(content.digest);
});

test("a corrupt start of an unfinished download does not corrupt the blob", async () => {
  const { name, client, cache } = await start();
  const folder = join(cache, "partial", base.digest.replace(":", "-"));
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "idle.500"), Buffer.alloc(500));
  await client.pull(name);
  expect(blobsIn(cache)).toContain(base.digest);
});

test("only its owner may read it", async () => {
  const { name, client, cache } = await start();
  await client.pull(name);
  expect(statSync(cache).mode & 0o777).toBe(0o700);
});

test("where no cache can be made, a name is still pinned, and a pull says what to change", async () => {
  const file = join(scratch(), "file");
  writeFileSync(file, "");
  const { registry, client } = await start({ cache: { dir: join(file, "cache") } });
  const name = registry.put(app);
  expect(await client.inspect(name)).toMatchObject({ digest: app.digest });
  expect(await failure(client.pull(name))).toMatchObject({
    code: "REGISTRY_DISK_FAILED",
    message: expect.stringContaining("cache.dir"),
  });
});

describe("eviction", () => {
  test("takes what was used longest ago, until the rest fits", async () => {
    const { registry, client, cache } = await start({ cache: { maxSize: 2500 } });
    const [a, b, c] = [noise(1000, 1), noise(1000, 2), noise(1000, 3)];
    for (const [time, one] of [a, b].entries()) {
      await client.readBlob(registry.put(one), one);
      utimesSync(pathIn(cache, one), time, time);
    }
    for (const one of [a, c]) await client.readBlob(registry.put(one), one);
    expect(blobsIn(cache)).toEqual(digestsOf(a, c));
  });

  test("takes unfinished downloads too", async () => {
    const { registry, name, client, cache } = await start({ cache: { maxSize: 0 } });
    registry.quirk(({ headers }, usual) =>
      headers.range ? { status: 404 } : { ...usual, stop: { after: 500, how: "cut" } },
    );
    await failure(client.readBlob(name, base));
    expect(readdirSync(join(cache, "partial"))).toEqual([]);
  });

  test("takes what a download adds after another call has ended", async () => {
    const { registry, name, client, cache } = await start({ cache: { maxSize: 0 } });
    registry.quirk(only(base, () => client.resolve(name).then(() => undefined)));
    await client.readBlob(name, base);
    expect(blobsIn(cache)).toEqual([]);
  });

  test("takes nothing that the cache did not put there", async () => {
    const { name, client, cache } = await start({ cache: { maxSize: 0 } });
    const files = ["blobs", "partial"].map((folder) => join(cache, folder, "photos", "cat.jpg"));
    for (const file of files) {
      mkdirSync(join(file, ".."), { recursive: true });
      writeFileSync(file, "mine");
    }
    await client.pull(name);
    expect(files.filter(existsSync)).toEqual(files);
  });

  test("breaks no pull, even if the cache may keep nothing", async () => {
    const { name, client, cache, home } = await start({ cache: { maxSize: 0 } });
    const layouts = ["a", "b", "c", "d"].map((folder) => join(home, folder));
    const [{ stream }] = await Promise.all([
      client.streamTar(name),
      ...layouts.map((to) => client.pull(name, { to })),
    ]);
    for (const layout of layouts) expect(blobsIn(layout)).toEqual(digestsOf(app));
    expect(blobsIn(cache)).toEqual([]);
    expect((await buffer(stream)).includes(base.bytes)).toBe(true);
  });
});

describe("versions", () => {
  test("a cache of version 1 serves its blob, and resumes its download", async () => {
    const { registry, client, cache } = await start();
    cpSync(join(import.meta.dirname, "../../fixtures/cache-v1"), cache, { recursive: true });
    for (const one of [blob("a finished blob"), blob("an unfinished blob")])
      await client.readBlob(registry.put(one), one);
    expect(registry.requests.map(({ headers }) => headers.range)).toEqual(["bytes=13-17"]);
  });

  test("a newer one is refused untouched", async () => {
    const { name, client, cache } = await start();
    mkdirSync(cache);
    writeFileSync(join(cache, "cache.json"), '{"version":2}');
    expect(await failure(client.pull(name))).toMatchObject({ code: "REGISTRY_CACHE_TOO_NEW" });
    expect(readdirSync(cache)).toEqual(["cache.json"]);
  });
});

test("an index that lists an OCI manifest as Docker's gives the same image from the cache", async () => {
  const { registry, client } = await start();
  const name = registry.put(index([{ ...app, mediaType: types.dockerManifest }]));
  registry.put(app, "as it is served");
  const first = await client.pull(name);
  expect(await client.pull(name)).toEqual(first);
});

test("a cache whose blobs are a link to nowhere fails a pull, and does not hang it", async () => {
  const { name, client, cache, home } = await start();
  mkdirSync(cache);
  symlinkSync(join(home, "unmounted"), join(cache, "blobs"));
  expect(await failure(client.pull(name))).toMatchObject({ code: "REGISTRY_DISK_FAILED" });
});

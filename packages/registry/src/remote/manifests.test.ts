import { existsSync } from "node:fs";
import { describe, expect, test } from "vitest";
import {
  artifact,
  blob,
  descriptor,
  digestOf,
  digestsOf,
  document,
  image,
  index,
  layer,
  MiB,
  types,
} from "../../test/content.js";
import { fakeRegistry, only, withHeaders } from "../../test/fake-registry.js";
import { blobsIn, failure, setUp } from "../../test/setup.js";

const app = image([layer("first")]);
const HEADER = "docker-content-digest";

async function start(content = app) {
  const registry = await fakeRegistry();
  return {
    registry,
    name: registry.put(content),
    methods: () => registry.requests.map(({ method }) => method),
    ...setUp(),
  };
}

describe("resolving a tag", () => {
  test("takes one HEAD, and touches no disk", async () => {
    const { client, name, methods, cache } = await start();
    expect(await client.resolve(name)).toMatchObject({ digest: app.digest });
    expect(methods()).toEqual(["HEAD"]);
    expect(existsSync(cache)).toBe(false);
  });

  test("every request accepts all four types, without which GHCR answers 404", async () => {
    const { client, registry, name } = await start(index([app]));
    await client.pull(name);
    for (const { headers } of registry.requests.filter(({ kind }) => kind === "manifests")) {
      expect(headers.accept?.split(", ").sort()).toEqual([
        types.dockerList,
        types.dockerManifest,
        types.index,
        types.manifest,
      ]);
    }
  });

  test.each([
    ["no digest header, as from ECR", undefined],
    ["a header that is a path", "sha256:../../../escape"],
    ["a header in an unknown algorithm", `blake3:${"a".repeat(64)}`],
  ])("with %s, the raw bytes are hashed", async (_, header) => {
    const spaced = { ...blob(`${app.bytes.toString()}\n\n`, types.manifest), parts: app.parts };
    const { client, registry, name, methods } = await start(spaced);
    registry.quirk((_, usual) => withHeaders(usual, { [HEADER]: header }));
    expect(await client.resolve(name)).toMatchObject({ digest: spaced.digest });
    expect(methods()).toEqual(["HEAD", "GET"]);
  });

  test("a header that is wrong does not decide a pull", async () => {
    const { client, registry, name } = await start();
    registry.quirk((_, usual) => withHeaders(usual, { [HEADER]: blob("other").digest }));
    expect(await client.pull(name)).toMatchObject({ digest: app.digest });
  });

  test.each([403, 405])(
    "a HEAD that draws %i, as from object storage, is made again as a GET",
    async (status) => {
      const { client, registry, name } = await start();
      registry.quirk(({ method }) => (method === "HEAD" ? { status } : undefined));
      expect(await client.resolve(name)).toMatchObject({ digest: app.digest });
    },
  );

  test("a HEAD may give another length than GET, as Harbor's does", async () => {
    const { client, registry, name } = await start();
    registry.quirk(({ method }, usual) =>
      method === "HEAD" ? withHeaders(usual, { "content-length": 7 }) : undefined,
    );
    expect(await client.pull(name)).toMatchObject({ digest: app.digest });
  });

  test.each([
    '{"errors":[{"code":"NOT_FOUND","message":"artifact not found"}]}',
    '{"errors":[{"code":404}]}',
    "<html>Not found</html>",
    "",
  ])("a 404 with the body %j is not found", async (body) => {
    const { client, registry, name } = await start();
    registry.quirk(() => ({ status: 404, body }));
    expect(await failure(client.resolve(name))).toMatchObject({ code: "REGISTRY_NOT_FOUND" });
  });
});

describe("reading a manifest", () => {
  test("other bytes than a digest names are refused, whatever the header says", async () => {
    const { client, registry, name, cache } = await start();
    registry.quirk(only(app, (_, usual) => ({ ...usual, body: image([]).bytes })));
    expect(await failure(client.pull(`${name}@${app.digest}`))).toMatchObject({
      code: "REGISTRY_DIGEST_MISMATCH",
    });
    expect(blobsIn(cache)).toEqual([]);
  });

  test.each([`${types.manifest}; charset=utf-8`, "text/plain", undefined])(
    "the type may be given as %s",
    async (type) => {
      const { client, registry, name } = await start();
      registry.quirk((_, usual) => withHeaders(usual, { "content-type": type }));
      expect(await client.manifest(name)).toMatchObject({ kind: "manifest", mediaType: types.manifest });
    },
  );

  test("sha512 serves for manifests and layers alike", async () => {
    const usual = image([blob("layer", types.layer, "sha512")]);
    const long = { ...usual, digest: digestOf(usual.bytes, "sha512") };
    const { client, name, layout } = await start(long);
    expect(await client.pull(name, { to: layout })).toMatchObject({ digest: long.digest });
    expect(blobsIn(layout)).toEqual(digestsOf(long));
  });

  const config = descriptor(blob("{}", "application/x.config"));
  const withLayer = (change: object) =>
    document(types.manifest, { config, layers: [{ ...config, ...change }] });

  test.each([
    [
      "a type that is not its label",
      { ...app, mediaType: types.dockerManifest },
      "INVALID_MANIFEST",
      "is labelled",
    ],
    [
      "both manifests and layers",
      document(types.index, { manifests: [], layers: [] }),
      "INVALID_MANIFEST",
      "both",
    ],
    ["a portal's page", blob("<html>", "text/html"), "INVALID_MANIFEST", "not a JSON object"],
    [
      "a digest that is a path",
      withLayer({ digest: "sha256:../../escape" }),
      "INVALID_MANIFEST",
      "layers[0] has no valid digest",
    ],
    ["a negative size", withLayer({ size: -1 }), "INVALID_MANIFEST", "layers[0] has no valid size"],
    [
      "a digest in blake3",
      withLayer({ digest: `blake3:${"a".repeat(64)}` }),
      "UNSUPPORTED",
      "sha256, sha384 or sha512",
    ],
    ["schema 1", blob('{"schemaVersion":1,"fsLayers":[]}', "application/json"), "UNSUPPORTED", "schema 1"],
    [
      "an entry of the wrong size",
      index([{ ...app, size: app.size + 1 }]),
      "INVALID_MANIFEST",
      "its index says",
    ],
  ])("one with %s is refused", async (_, content, code, message) => {
    const { client, registry, name, layout } = await start(content);
    registry.put(blob("{}"), "config");
    const error = await failure(client.pull(name, { to: layout }));
    expect(error).toMatchObject({ code: `REGISTRY_${code}`, message: expect.stringContaining(message) });
    expect(existsSync(layout)).toBe(false);
  });
});

describe("limits", () => {
  const padded = (size: number) =>
    artifact(blob("{}", "application/x.config"), [], { annotations: { pad: "x".repeat(size) } });
  const exceeded = (limit: string) => ({ code: "REGISTRY_LIMIT_EXCEEDED", details: { limit } });

  test("a manifest of 4 MB is read", async () => {
    const { client, name } = await start(padded(4_000_000));
    expect((await client.manifest(name)).size).toBeGreaterThan(4_000_000);
  });

  test.each([
    ["by its length, before it comes", {}, 0],
    ["as it comes, if it has no length", { "content-length": undefined }, Infinity],
  ])("a larger one is refused %s", async (_, headers, after) => {
    const { client, registry, name } = await start(padded(4 * MiB));
    registry.quirk(({ method }, usual) =>
      method === "GET" ? { ...withHeaders(usual, headers), stop: { after, how: "stall" } } : undefined,
    );
    expect(await failure(client.manifest(name))).toMatchObject(exceeded("manifestBytes"));
  });

  test.each([undefined, "all"])(
    "indexes nest 8 deep and no deeper, for the platform %s",
    async (platform) => {
      const nest = (depth: number): typeof app => (depth === 0 ? app : index([nest(depth - 1)]));
      const { client, registry, name } = await start(nest(8));
      await client.inspect(name, { platform });
      expect(await failure(client.inspect(registry.put(nest(9)), { platform }))).toMatchObject(
        exceeded("indexDepth"),
      );
    },
  );

  test("an index of over 1000 manifests is refused before any is fetched", async () => {
    const { client, name, methods } = await start(index(Array.from({ length: 1001 }, () => app)));
    expect(await failure(client.pull(name, { platform: "all" }))).toMatchObject(exceeded("manifests"));
    expect(methods()).toEqual(["HEAD", "GET"]);
  });

  test("a blob too large for memory is refused, whether or not its size is known", async () => {
    const large = blob("x".repeat(1000));
    const { client, name } = await start(image([large]));
    for (const wanted of [large, large.digest]) {
      expect(await failure(client.readBlob(name, wanted, { maxSize: 999 }))).toMatchObject(
        exceeded("bufferedBytes"),
      );
    }
  });
});

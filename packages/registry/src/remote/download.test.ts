import { existsSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import {
  blob,
  type Content,
  digestOf,
  digestsOf,
  image,
  layer,
  MiB,
  noise,
  types,
} from "../../test/content.js";
import {
  basic,
  demand,
  fakeRegistry,
  only,
  type Quirk,
  type Reply,
  withHeaders,
} from "../../test/fake-registry.js";
import { blobsIn, failure, setUp } from "../../test/setup.js";
import type { RegistryClientOptions } from "../index.js";

const small = noise(100_000);
/** Three ranges. */
const large = noise(24 * MiB + 5);

async function start(content: Content, options?: RegistryClientOptions) {
  const registry = await fakeRegistry();
  const name = registry.put(image([content]));
  const context = setUp(options);
  return {
    ...context,
    registry,
    name,
    ranges: () => registry.requestsFor(content).map(({ headers }) => headers.range),
    quirk: (quirk: Quirk, times?: number) => registry.quirk(only(content, quirk, times)),
    async expectPull() {
      await context.client.pull(name, { to: context.layout });
      expect(blobsIn(context.layout)).toContain(content.digest);
    },
  };
}

const cutAfter =
  (after: number): Quirk =>
  (_, usual) => ({ ...usual, stop: { after, how: "cut" } });

function flipped(reply: Reply, at = 0): Reply {
  const body = Buffer.from(reply.body ?? "");
  body[at % body.length]! ^= 1;
  return { ...reply, body };
}

describe("a broken download", () => {
  test("resumes where it broke, however often, as long as it gets further", async () => {
    const { quirk, ranges, expectPull } = await start(small, { retry: { attempts: 1 } });
    quirk(cutAfter(30_000));
    await expectPull();
    expect(ranges()).toEqual([undefined, "bytes=30000-99999", "bytes=60000-99999", "bytes=90000-99999"]);
  });

  test("resumes in the next run", async () => {
    const { client, name, cache, quirk, ranges } = await start(small);
    quirk(cutAfter(30_000), 1);
    const heal = quirk(({ headers }) => (headers.range ? { status: 503 } : undefined));
    expect(await failure(client.pull(name))).toMatchObject({ code: "REGISTRY_UNAVAILABLE", retryable: true });
    expect(blobsIn(cache)).not.toContain(small.digest);
    heal();
    await setUp({ cache: { dir: cache } }).client.pull(name);
    expect(ranges().at(-1)).toBe("bytes=30000-99999");
    expect(blobsIn(cache)).toContain(small.digest);
  });

  test("resumes though its size is not known", async () => {
    const { client, name, quirk, ranges } = await start(small);
    quirk(cutAfter(30_000), 1);
    expect(digestOf(await buffer(await client.streamBlob(name, small.digest)))).toBe(small.digest);
    expect(ranges()).toEqual([undefined, "bytes=30000-"]);
  });

  test("is given up when it gets no further", async () => {
    const { client, name, quirk, ranges } = await start(small);
    quirk(cutAfter(0));
    expect(await failure(client.pull(name))).toMatchObject({ code: "REGISTRY_UNREACHABLE" });
    expect(ranges()).toHaveLength(6);
  });

  test("starts again if the server answers a range with everything, as Artifactory has", async () => {
    const { quirk, expectPull, warnings } = await start(small);
    quirk(() => ({ status: 200, headers: { "accept-ranges": "bytes" }, body: small.bytes }));
    quirk(cutAfter(30_000), 1);
    await expectPull();
    expect(warnings()).toEqual([]);
  });

  test("resumes though Content-Range has no unit, as Nexus's once had", async () => {
    const { quirk, ranges, expectPull } = await start(small);
    quirk(({ headers }, usual) =>
      headers.range ? withHeaders(usual, { "content-range": "30000-99999/100000" }) : undefined,
    );
    quirk(cutAfter(30_000), 1);
    await expectPull();
    expect(ranges()).toHaveLength(2);
  });

  test("does not take a range that starts elsewhere", async () => {
    const { quirk, expectPull, warnings } = await start(small);
    quirk(({ headers }, usual) =>
      headers.range ? withHeaders(usual, { "content-range": "bytes 0-69999/100000" }) : undefined,
    );
    quirk(cutAfter(30_000), 1);
    await expectPull();
    expect(warnings()).toEqual([expect.stringContaining("different byte range")]);
  });

  test("that stalls times out, and resumes", async () => {
    const { quirk, ranges, expectPull } = await start(small, { stallTimeout: 500 });
    // Not only the first request, which on a slow machine may time out before its response starts.
    quirk(({ headers }, usual) =>
      headers.range ? usual : { ...usual, stop: { after: 30_000, how: "stall" } },
    );
    await expectPull();
    expect(ranges().at(-1)).toBe("bytes=30000-99999");
  });

  test("cancels the other layers of its pull", async () => {
    const { client, registry, quirk } = await start(small);
    const missing = layer("missing");
    quirk(() => new Promise(() => undefined));
    registry.quirk(only(missing, () => ({ status: 404 })));
    expect(await failure(client.pull(registry.put(image([small, missing]))))).toMatchObject({
      code: "REGISTRY_NOT_FOUND",
    });
  });
});

describe("wrong content", () => {
  test.each<[string, (reply: Reply) => Reply]>([
    ["a flipped bit", flipped],
    ["a byte too few", () => ({ status: 200, body: small.bytes.subarray(1) })],
    [
      "too many bytes, with no length",
      () => ({
        status: 200,
        headers: { "content-length": undefined },
        body: Buffer.concat([small.bytes, small.bytes]),
      }),
    ],
  ])("with %s never gets a final name, and the next run completes", async (_, spoil) => {
    const { client, name, cache, layout, quirk, expectPull } = await start(small);
    const heal = quirk((_, usual) => spoil(usual));
    expect(await failure(client.pull(name, { to: layout }))).toMatchObject({
      code: "REGISTRY_DIGEST_MISMATCH",
    });
    expect(blobsIn(cache)).not.toContain(small.digest);
    expect(existsSync(layout)).toBe(false);
    heal();
    await expectPull();
  });

  test("the right bytes under a wrong size are refused, from the cache too", async () => {
    const { client, name } = await start(small);
    const read = () => failure(client.readBlob(name, { digest: small.digest, size: small.size - 1 }));
    expect(await read()).toMatchObject({ code: "REGISTRY_DIGEST_MISMATCH" });
    await client.pull(name);
    expect(await read()).toMatchObject({ code: "REGISTRY_DIGEST_MISMATCH" });
  });
});

describe("a large layer", () => {
  test("whose descriptor states 8 PiB is refused without filling the memory", async () => {
    const { client, name, registry } = await start({ ...small, size: Number.MAX_SAFE_INTEGER });
    registry.put(small, "as it is");
    expect(await failure(client.pull(name))).toMatchObject({ code: "REGISTRY_DIGEST_MISMATCH" });
  });

  test.each([
    ["with no length, up to the connection's end", { "transfer-encoding": "identity", connection: "close" }],
    ["in chunks", {}],
  ])("may come %s", async (_, headers) => {
    const { quirk, ranges, expectPull } = await start(large);
    quirk((_, usual) => withHeaders(usual, { ...headers, "content-length": undefined }));
    await expectPull();
    expect(ranges()).toHaveLength(3);
  });

  test("is fetched as ranges side by side, which may come in any order", async () => {
    const { quirk, ranges, expectPull } = await start(large);
    let lastIsAsked = () => {};
    const last = new Promise<void>((resolve) => (lastIsAsked = resolve));
    quirk(async ({ headers: { range = "" } }) => {
      if (range.endsWith(`-${large.size - 1}`)) lastIsAsked();
      else if (!range.startsWith("bytes=0-")) await last;
      return undefined;
    });
    await expectPull();
    expect(ranges()).toHaveLength(3);
  });

  test.each<[string, Quirk, number]>([
    ["ignores them", () => ({ status: 200, body: large.bytes }), 1],
    ["refuses them", ({ headers }) => (headers.range ? { status: 416 } : undefined), 2],
    ["gets them wrong", ({ headers }, usual) => (headers.range ? flipped(usual) : undefined), 4],
  ])("comes in one piece from a server that %s", async (_, habit, requests) => {
    const { quirk, ranges, expectPull } = await start(large);
    quirk(habit);
    await expectPull();
    expect(ranges()).toHaveLength(requests);
  });
});

test("under cuts at random offsets, resets, wrong bytes, 429 and 5xx, no bad blob has a name and a run completes", async () => {
  const fault = fc.record({
    kind: fc.constantFrom(...(["none", "cut", "cut", "reset", "flip", 429, 500, 503] as const)),
    share: fc.nat(999),
  });
  const app = image([noise(16 * MiB + 1), noise(MiB, 1), small]);
  const property = fc.asyncProperty(
    fc.array(fault, { minLength: 10, maxLength: 40, size: "max" }),
    async (faults) => {
      const registry = await fakeRegistry();
      const name = registry.put(app);
      const script = [...faults];
      const heal = registry.quirk(({ method }, usual) => {
        const { kind = "none", share = 0 } = script.shift() ?? {};
        const after = Math.floor(((usual.body?.length ?? 0) * share) / 1000);
        if (typeof kind === "number") return { status: kind };
        if (kind === "none" || method === "HEAD") return usual;
        return kind === "flip" ? flipped(usual, after) : { ...usual, stop: { after, how: kind } };
      });
      const { client, cache, layout } = setUp();
      await client
        .pull(name, { to: layout })
        .catch((error: unknown) => expect(error).toMatchObject({ retryable: true }));
      expect(digestsOf(app)).toEqual(expect.arrayContaining(blobsIn(cache)));
      heal();
      await setUp({ cache: { dir: cache } }).client.pull(name, { to: layout });
      expect(blobsIn(layout)).toEqual(digestsOf(app));
    },
  );
  await fc.assert(property, { seed: 3, numRuns: 5, endOnFailure: true });
});

describe("layers are stored as they are", () => {
  test("a gzip layer labelled as an encoding is not decoded", async () => {
    const { registry, quirk, expectPull } = await start(layer("gzip"));
    quirk((_, usual) => withHeaders(usual, { "content-encoding": "x-gzip" }));
    await expectPull();
    expect(registry.requests.at(-1)?.headers["accept-encoding"]).toBe("identity");
  });

  test.each([
    [
      "zstd under Docker's type for gzip",
      blob(Buffer.from("28b52ffd0458090000610a", "hex"), types.dockerLayer),
    ],
    ["plain tar", blob(Buffer.alloc(1024), "application/vnd.oci.image.layer.v1.tar")],
    ["nothing at all", blob("")],
  ])("%s", async (_, content) => {
    await (await start(content)).expectPull();
  });
});

test("a foreign layer is fetched only by choice, with no credentials, and is verified", async () => {
  const elsewhere = await fakeRegistry();
  const foreign = { ...small, extra: { urls: [`${elsewhere.url}/layer`] } };
  const { client, registry, name, quirk } = await start(foreign);
  quirk(() => ({ status: 404 }));
  expect(await failure(client.pull(name))).toMatchObject({ code: "REGISTRY_FOREIGN_LAYER" });
  expect(elsewhere.requests).toEqual([]);

  registry.quirk(demand(basic("u", "p")));
  const willing = setUp({
    foreignLayers: true,
    credentials: { [registry.host]: { username: "u", password: "p" } },
  });
  elsewhere.quirk(() => ({ status: 200, body: small.bytes }));
  const heal = elsewhere.quirk((_, usual) => flipped(usual));
  expect(await failure(willing.client.pull(name))).toMatchObject({ code: "REGISTRY_DIGEST_MISMATCH" });
  heal();
  await willing.client.pull(name);
  expect(blobsIn(willing.cache)).toContain(small.digest);
  expect(elsewhere.requests.filter(({ headers }) => headers.authorization)).toEqual([]);
});

test("each layer reports its progress, and ends as downloaded or cached", async () => {
  const { client, name, events } = await start(small);
  await client.pull(name);
  await client.pull(name);
  const own = events.filter((event) => event.type === "registry.layer" && event.digest === small.digest);
  expect(own[0]).toMatchObject({ state: "downloading", transfer: { done: 0, total: small.size } });
  expect(own.slice(-2)).toMatchObject(
    ["downloaded", "cached"].map((state) => ({ state, transfer: { done: small.size } })),
  );
});

test("concurrency bounds the downloads of all calls together", async () => {
  const { client, registry } = await start(small, { concurrency: 2 });
  const held: (() => void)[] = [];
  let most = 0;
  registry.quirk(
    () =>
      new Promise(
        (resolve) =>
          (most = Math.max(
            most,
            held.push(() => resolve(undefined)),
          )),
      ),
  );
  const blobs = [1, 2, 3, 4, 5, 6].map((seed) => noise(100, seed));
  const reads = Promise.all(blobs.map((one) => client.readBlob(registry.put(one), one)));
  for (let left = blobs.length; left > 0; left--) {
    await vi.waitUntil(() => held.length >= Math.min(left, 2), { timeout: 30_000, interval: 10 });
    held.shift()?.();
  }
  await reads;
  expect(most).toBe(2);
});

// What is particular to Secrets. The contract of all stores is tested with the engine.
import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import { sharedCluster } from "@longshore/testing";
import fc from "fast-check";
import { afterAll, describe, expect } from "vitest";
import { test } from "../../test/cluster-test.js";
import { drop, dropResponse, refuse } from "../../test/front.js";
import { acquireLease, connectCluster, secretState } from "../index.js";
import { secretDocument } from "./secret-layers.js";

const testCluster = sharedCluster();
const cluster = await connectCluster({ kubeconfig: testCluster.kubeconfig });
afterAll(() => cluster.close());

const SECRET = { apiVersion: "v1", kind: "Secret" };
const noise = (bytes) => randomBytes(bytes).toString("base64");
const base64 = (value) => Buffer.from(JSON.stringify(value)).toString("base64");

async function rig() {
  const namespace = await testCluster.createNamespace("state");
  const store = secretState({ cluster, namespace });
  async function write(changes, through = store, stack = "shop") {
    const held = await through.lock(stack, { holder: "test" });
    await held.write(new Map(Object.entries(changes))).finally(() => held.release());
  }
  return {
    namespace,
    store,
    write,
    read: async (stack = "shop") => Object.fromEntries(await store.read(stack)),
    secrets: () => cluster.list({ ...SECRET, namespace }, { metadataOnly: true }),
    head: { ...SECRET, namespace, name: "longshore.state.shop" },
  };
}

describe.concurrent("secretState", () => {
  test("splits what one Secret cannot hold, rewrites none of it for a small change, and leaves nothing when empty", async () => {
    const { write, read, secrets } = await rig();
    const big = noise(1_200_000);
    await write({ big });
    const [, ...parts] = await secrets();
    expect(parts).toHaveLength(2);

    await write({ small: 1 });
    expect((await secrets()).slice(1)).toEqual(parts);
    expect(await read()).toEqual({ big, small: 1 });
    await write({ big: undefined, small: undefined });
    expect(await secrets()).toEqual([]);
  });

  test("a write that dies before the switch leaves the old state, and its parts are deleted later", async () => {
    const { namespace, write, read, secrets } = await rig();
    await write({ a: noise(70_000) });
    const before = await read();
    const dying = { ...cluster, replace: () => Promise.reject(new Error("Killed.")) };
    await expect(write({ a: noise(70_000) }, secretState({ cluster: dying, namespace }))).rejects.toThrow(
      "Killed.",
    );
    expect([await read(), (await secrets()).length]).toEqual([before, 3]);

    await write({ a: noise(70_000) });
    expect(await secrets()).toHaveLength(2);
  });

  test.for([
    ["before", drop],
    ["after", dropResponse],
  ])("survives a cut connection %s each write is stored", async ([, fault], { fronted, front }) => {
    const { namespace, write, read, secrets } = await rig();
    const store = secretState({ cluster: fronted, namespace });
    let writes = 0;
    front.inject(
      ({ method, path }) => method !== "GET" && path.includes("/secrets") && writes++ % 2 === 0,
      fault,
    );
    for (const a of [noise(70_000), noise(70_000)]) {
      await write({ a }, store);
      expect([await read(), (await secrets()).length]).toEqual([{ a }, 2]);
    }
    await write({ a: undefined }, store);
    expect(await secrets()).toEqual([]);
  });

  test.for(["create", "update"])(
    "goes on after a %s that was stored but reported as failed",
    async (verb, { fronted, front }) => {
      const { namespace, write, read, secrets } = await rig();
      if (verb === "update") await write({ a: 1 });
      const held = await secretState({ cluster: fronted, namespace }).lock("shop", { holder: "test" });
      async function failingWrite() {
        const isHead = ({ path }) => path.includes("/secrets");
        front.inject(
          isHead,
          (response, pass) => {
            const stored = (seen) => seen.verb === "get" && isHead(seen);
            front.inject(stored, refuse(403), 1);
            dropResponse(response, pass);
          },
          1,
        );
        await expect(held.write(new Map([["b", 1]]))).rejects.toMatchObject({ code: "KUBE_FORBIDDEN" });
        expect(await read()).toMatchObject({ b: 1 });
      }
      await failingWrite();
      await held.write(new Map([["a", 2]]));
      expect(await read()).toEqual({ a: 2 });

      await held.write(new Map([["a", undefined]]));
      await failingWrite();
      await held.release();
      expect(await secrets()).toEqual([]);
    },
  );

  test("leaves nothing after a destroy, wherever the run before it stopped", async () => {
    const { namespace, store, write, secrets } = await rig();
    for (let limit = 1, finished = false; !finished; limit++) {
      let left = limit;
      const dying = { ...cluster };
      for (const verb of ["create", "replace", "delete"])
        dying[verb] = (...args) =>
          left-- > 0 ? cluster[verb](...args) : Promise.reject(new Error("Killed."));
      const run = async () => {
        for (const a of [noise(70_000), undefined])
          await write({ a }, secretState({ cluster: dying, namespace }));
      };
      await run().catch((error) => expect(error.message).toBe("Killed."));
      finished = left >= 0;

      const held = await store.lock("shop", { holder: "destroy" });
      if (held.entries.size > 0) await held.write(new Map([["a", undefined]]));
      await held.release();
      const leases = await cluster.list({ apiVersion: "coordination.k8s.io/v1", kind: "Lease", namespace });
      expect([limit, await secrets(), leases]).toEqual([limit, [], []]);
    }
  });

  test("reads back any series of writes", async () => {
    const { store, read } = await rig();
    const value = fc.constantFrom(
      undefined,
      null,
      1,
      "a".repeat(30_000),
      "b".repeat(70_000),
      "c".repeat(200_000),
    );
    const writes = fc.sample(fc.dictionary(fc.constantFrom(..."abcdef"), value, { maxKeys: 2 }), {
      seed: 7,
      numRuns: 30,
    });
    const held = await store.lock("shop", { holder: "test" });
    const model = {};
    for (const changes of writes) {
      await held.write(new Map(Object.entries(changes)));
      expect(await read()).toEqual(Object.assign(model, changes));
    }
    await held.release();
  });

  test("keeps apart stacks whose names read alike", async () => {
    const { store, write, read } = await rig();
    const names = ["a/b", "a-b", "A-B", "é", "x".repeat(300)];
    for (const name of names) await write({ name }, store, name);
    for (const name of names) expect(await read(name)).toEqual({ name });
  });

  test.for([
    ["STATE_TOO_NEW", { index: base64({ version: 2 }) }],
    ["STATE_CORRUPT", { index: null }],
    ["STATE_CORRUPT", { content: base64("not gzip") }],
    ["STATE_CORRUPT", { index: base64({ version: 1, sealed: [["missing"]] }) }],
  ])("refuses with %s, untouched, after the edit %j", async ([code, data]) => {
    const { write, read, head } = await rig();
    await write({ a: 1 });
    const edited = await cluster.patch(head, { data });
    await expect(read()).rejects.toMatchObject({ code });
    await expect(write({ a: 2 })).rejects.toMatchObject({ code });
    expect(await cluster.get(head)).toEqual(edited);
  });

  test("opens version 1", async () => {
    const { namespace, read } = await rig();
    const stored = JSON.parse(
      await readFile(new URL("../../fixtures/secret-state-v1.json", import.meta.url), "utf8"),
    );
    for (const secret of stored)
      await cluster.create({ ...secret, metadata: { ...secret.metadata, namespace } });
    expect(await read()).toEqual({ long: "a".repeat(70_000), kept: { n: 2 } });
  });

  test.for(["its own", "a shared"])("creates its namespace only if asked, with %s lease", async (whose) => {
    const { namespace: home, write } = await rig();
    const lease =
      whose === "its own"
        ? undefined
        : await acquireLease(cluster, { name: "all", namespace: home, holder: "me" });
    const options = { cluster, namespace: `${home}-new`, lease };
    await expect(write({ a: 1 }, secretState(options))).rejects.toThrow("Create the namespace first");
    const store = secretState({ ...options, createNamespace: true });
    expect((await store.read("shop")).size).toBe(0);
    await write({ a: 1 }, store);
    expect([...(await store.read("shop"))]).toEqual([["a", 1]]);
    await lease?.release();
  });

  test("refuses a misspelt option", () => {
    expect(() => secretState({ cluster, namespce: "a" })).toThrow("did you mean namespace?");
  });
});

test("a document is not overwritten by a writer that has not seen the latest", async () => {
  const { namespace } = await rig();
  const [first, second] = [1, 2].map(() => secretDocument(cluster, { name: "record", namespace }));
  await first.write({ n: 1 });
  await second.read();
  await first.write({ n: 2 });
  await expect(second.write({ n: 3 })).rejects.toMatchObject({ code: "KUBE_CONFLICT" });
  expect(await second.read()).toEqual({ n: 2 });
});

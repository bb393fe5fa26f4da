import type { Json, StateStore } from "@longshore/core";
import { expect, onTestFinished, test, vi } from "vitest";

export interface StoreUnderTest {
  store: StateStore;
  /** Makes the lock of a stack look as if its holder had long been silent. Absent where locks cannot expire. */
  expire?: (stack: string) => Promise<void>;
  /** The names of all that the store keeps. */
  leftovers?: () => Promise<string[]>;
}

const changes = (entries: Record<string, Json | undefined>) => new Map(Object.entries(entries));
const holder = { holder: "the test" };

/** What every store must do. */
export function testStoreContract(open: () => Promise<StoreUnderTest>, { expiring = true } = {}): void {
  const read = async (store: StateStore, stack = "shop") => Object.fromEntries(await store.read(stack));
  async function put(store: StateStore, entries: Record<string, Json | undefined>, stack = "shop") {
    const held = await store.lock(stack, holder);
    await held.write(changes(entries));
    await held.release();
  }

  test("a stack that was never stored is empty, and reading it writes nothing", async () => {
    const { store, leftovers } = await open();
    expect(await read(store)).toEqual({});
    expect((await leftovers?.()) ?? []).toEqual([]);
  });

  test("a write sets and removes keys, and shows before the lock is released", async () => {
    const { store } = await open();
    await put(store, { a: 1, b: 2, c: 3 });
    const held = await store.lock("shop", holder);
    await held.write(changes({ a: null, b: undefined, never: undefined }));
    await held.write(changes({ d: [] }));
    expect(await read(store)).toEqual({ a: null, c: 3, d: [] });
    expect(Object.fromEntries(held.entries)).toEqual({ a: 1, b: 2, c: 3 });
    await held.release();
    expect(await read(store)).toEqual({ a: null, c: 3, d: [] });
  });

  test("any key and any JSON come back as they were", async () => {
    const { store } = await open();
    const odd = JSON.parse(
      '{"__proto__":{"x":[0.1,-1e300,false]},"":"\\ud800","a\\nb ü😀":"\\u0000\\n\\u2028"}',
    );
    await put(store, odd);
    expect(await store.read("shop")).toEqual(changes(odd));
  });

  test("megabytes that do not compress come back as they were", async () => {
    const { store } = await open();
    const noise = () => Buffer.from(crypto.getRandomValues(new Uint8Array(65_536))).toString("base64");
    const large = Object.fromEntries(Array.from({ length: 40 }, (_, index) => [`k${index}`, noise()]));
    await put(store, large);
    await put(store, { k0: "small" });
    expect(await read(store)).toEqual({ ...large, k0: "small" });
  });

  test("stacks are apart, whatever their names", async () => {
    const { store } = await open();
    const names = ["a-b", "a/b", "a%2Fb", "../a b", "ü"];
    await Promise.all(names.map((name) => put(store, { name }, name)));
    for (const name of names) expect(await read(store, name)).toEqual({ name });
  });

  test("a second run is refused with the holder's name until the first lets go", async () => {
    const { store } = await open();
    const held = await store.lock("shop", { holder: "job 41" });
    await expect(store.lock("shop", holder)).rejects.toMatchObject({
      code: "STATE_LOCKED",
      retryable: true,
      message: expect.stringContaining("job 41"),
      details: { holder: "job 41" },
    });
    await held.release();
    await put(store, { a: 1 });
  });

  test("of many runs at once, one gets the lock", async () => {
    const { store } = await open();
    const tries = await Promise.allSettled(Array.from({ length: 8 }, () => store.lock("shop", holder)));
    const refusals = tries.flatMap((tried) => (tried.status === "rejected" ? [tried.reason.code] : []));
    expect(refusals).toEqual(Array(7).fill("STATE_LOCKED"));
    for (const tried of tries) if (tried.status === "fulfilled") await tried.value.release();
  });

  test("a lock that was released cannot write, and releasing it again frees nobody else's", async () => {
    const { store } = await open();
    const first = await store.lock("shop", holder);
    await first.write(changes({ a: 1 }));
    await first.release();
    const second = await store.lock("shop", holder);
    await expect(first.write(changes({ a: 2 }))).rejects.toMatchObject({ code: "STATE_LOCK_LOST" });
    await first.release();
    await expect(store.lock("shop", holder)).rejects.toMatchObject({ code: "STATE_LOCKED" });
    await second.release();
    expect(await read(store)).toEqual({ a: 1 });
  });

  test("an emptied state leaves nothing behind", async () => {
    const { store, leftovers } = await open();
    await put(store, { a: 1 });
    await put(store, { a: undefined });
    expect(await read(store)).toEqual({});
    expect((await leftovers?.()) ?? []).toEqual([]);
  });

  test("a signal that has fired stops a read and a lock", async () => {
    const { store } = await open();
    const signal = AbortSignal.abort();
    await expect(store.read("shop", { signal })).rejects.toMatchObject({ code: "ABORTED" });
    await expect(store.lock("shop", { ...holder, signal })).rejects.toMatchObject({ code: "ABORTED" });
    await put(store, { a: 1 });
  });

  if (!expiring) return;
  test("a silent holder's lock is taken over, after which it can change nothing", async () => {
    const { store, expire } = await open();
    // This silences the heartbeat of a file lock.
    vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
    onTestFinished(() => void vi.useRealTimers());
    const silent = await store.lock("shop", holder);
    await silent.write(changes({ a: 1 }));
    await expire?.("shop");
    const next = await store.lock("shop", { holder: "the next" });
    expect(Object.fromEntries(next.entries)).toEqual({ a: 1 });
    await next.write(changes({ b: 2 }));

    await expect(silent.write(changes({ a: undefined }))).rejects.toMatchObject({ code: "STATE_LOCK_LOST" });
    expect(silent.lost.reason).toMatchObject({ code: "STATE_LOCK_LOST" });
    await silent.release();
    await expect(store.lock("shop", holder)).rejects.toThrow("the next");
    await next.release();
    expect(await read(store)).toEqual({ a: 1, b: 2 });
  });
}

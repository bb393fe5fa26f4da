import { manualClock } from "@longshore/waiter";
import { describe, expect } from "vitest";
import { CONFIG_MAP, configMap, eventually, recorder, test } from "../../test/cluster-test.js";
import { drop, type Fault, refuse, statusObject } from "../../test/front.js";
import type { Cluster, ClusterEvent, WatchOptions } from "../index.js";

const labels = { watched: "yes" };
const put = (cluster: Cluster, name: string, data = {}) => cluster.apply(configMap(name, data, { labels }));
const remove = (cluster: Cluster, name: string) => cluster.delete({ ...CONFIG_MAP, name });
const selectorIn = ({ namespace }: Cluster) => ({ ...CONFIG_MAP, namespace, labels });

/** Watches until the cluster is closed. `saw` waits for as many more events as it is given, and compares. */
function follow(cluster: Cluster, options: WatchOptions = {}) {
  const { onEvent, ...heard } = recorder<ClusterEvent>();
  const seen: string[] = [];
  const ended = (async () => {
    for await (const event of cluster.watch(selectorIn(cluster), { onEvent, ...options }))
      seen.push(event.type === "synced" ? "synced" : `${event.type} ${event.object.metadata.name}`);
  })();
  async function saw(...expected: string[]) {
    await Promise.race([eventually(() => seen.length >= expected.length), ended]);
    expect(seen.splice(0, expected.length)).toEqual(expected);
  }
  return { ...heard, seen, saw, ended };
}

const inStream =
  (object: object): Fault =>
  (response) =>
    response.end(`${JSON.stringify({ type: "ERROR", object })}\n`);

describe.concurrent("a watch", () => {
  test("reports what is there, then each change, and ends with its signal", async ({ cluster }) => {
    await put(cluster, "a");
    const stop = new AbortController();
    const { saw, ended } = follow(cluster, { signal: stop.signal });
    await saw("added a", "synced");
    await put(cluster, "b", { big: "é".repeat(200_000) });
    await put(cluster, "a", { x: "1" });
    await remove(cluster, "b");
    await cluster.apply(configMap("a"));
    await saw("added b", "modified a", "deleted b", "deleted a");
    stop.abort();
    await ended;
  });

  test("goes on from a snapshot", async ({ fronted, front }) => {
    await put(fronted, "a");
    const { resourceVersion } = await fronted.snapshot(selectorIn(fronted));
    await put(fronted, "b");
    await follow(fronted, { resourceVersion, metadataOnly: true }).saw("added b");
    expect(front.seen("list")).toHaveLength(1);
  });

  test("passes on what its consumer throws, and lets go of its connection", async ({ fronted, front }) => {
    const consume = async () => {
      for await (const { type } of fronted.watch(selectorIn(fronted))) {
        if (type === "added") throw new Error("mine");
        await put(fronted, "a");
      }
    };
    await expect(consume()).rejects.toThrow("mine");
    await eventually(() => front.seen("watch").every(({ open }) => !open));
  });

  test("resumes after a cut with no list, and misses and repeats nothing", async ({
    cluster,
    fronted,
    front,
  }) => {
    const { saw, heard } = follow(fronted);
    await saw("synced");
    await put(cluster, "a");
    await saw("added a");
    front.mute();
    await put(cluster, "b");
    await remove(cluster, "b");
    front.cut();
    await saw("added b", "deleted b");
    await heard("kube.resumed");
    await put(cluster, "c");
    await saw("added c");
    expect(front.seen("list")).toHaveLength(1);
  });

  test("drops half a line that a cut leaves", async ({ cluster, fronted, front }) => {
    front.inject("watch", (response) => response.write('{"type":"ADDED","obj', () => response.destroy()), 1);
    const { saw } = follow(fronted);
    await saw("synced");
    await put(cluster, "a");
    await saw("added a");
  });

  test.for([
    ["a 410", refuse(410)],
    ["a 410 within the stream", inStream(statusObject(410))],
    [
      "a restore from a backup",
      inStream(statusObject(504, { details: { causes: [{ reason: "ResourceVersionTooLarge" }] } })),
    ],
  ] as const)(
    "lists again after %s, and reports the difference",
    async ([, fault], { cluster, fronted, front }) => {
      for (const name of ["changed", "removed", "replaced", "same"]) await put(cluster, name);
      const { saw } = follow(fronted);
      await saw("added changed", "added removed", "added replaced", "added same", "synced");
      await eventually(() => front.watching);
      front.mute();
      await put(cluster, "changed", { x: "1" });
      for (const name of ["removed", "replaced"]) await remove(cluster, name);
      await put(cluster, "replaced");
      front.inject("watch", fault, 1);
      front.cut();
      await saw("deleted removed", "deleted replaced", "modified changed", "added replaced", "synced");
    },
  );

  test("notices an idle connection, and holds one connection at a time", async ({
    cluster,
    connect,
    front,
    namespace,
  }) => {
    const { saw, of } = follow(
      await connect({ kubeconfig: front.kubeconfig, namespace, watchTimeout: "2s" }),
    );
    front.inject("watch", (response) => response.flushHeaders(), 1);
    await saw("synced");
    await put(cluster, "a");
    await saw("added a");
    expect(of("kube.retry")[0]?.message).toMatch(/timeout/i);
    await eventually(() => front.seen("watch")[0]?.open === false);
  });

  test("asks the server to end it before the idle timeout", async ({ connect, front, namespace }) => {
    follow(await connect({ kubeconfig: front.kubeconfig, namespace }));
    const { query } = (await eventually(() => front.seen("watch")[0])) ?? {};
    expect(Number(query?.timeoutSeconds)).toBeLessThan(45);
    expect(query?.allowWatchBookmarks).toBe("true");
  });

  test.for<[string, Fault]>([
    ["refuses", refuse(503)],
    ["hangs up", drop],
    ["ends each watch at once", (response) => response.end()],
  ])("backs off from a server that %s", async ([, fault], { connect, front, namespace }) => {
    const clock = manualClock();
    front.inject("watch", fault);
    follow(
      await connect({ kubeconfig: front.kubeconfig, namespace, clock, retry: { backoff: { jitter: 0 } } }),
    );
    for (const [index, pause] of [200, 400, 800, 1600, 3200, 5000, 5000].entries()) {
      await eventually(() => clock.sleepers === 1);
      expect(front.seen("watch")).toHaveLength(index + 1);
      await clock.advance(pause - 1);
      expect(clock.sleepers).toBe(1);
      await clock.advance(1);
    }
  });

  test("polls where it may only list, and says so once", async ({ cluster, restricted }) => {
    const lister = await restricted([{ apiGroups: [""], resources: ["configmaps"], verbs: ["list"] }], {
      pollInterval: 20,
    });
    const { seen, of, heard } = follow(lister);
    await heard("kube.polling");
    await put(cluster, "a");
    await eventually(() => seen.includes("added a"));
    await remove(cluster, "a");
    await eventually(() => seen.includes("deleted a"));
    expect(seen.filter((event) => event !== "synced")).toEqual(["added a", "deleted a"]);
    expect(of("kube.polling")).toMatchObject([
      { message: expect.stringContaining('Grant the verb "watch"') },
    ]);
  });

  test("fails where it may not even list, or on a selector that the server refuses", async ({
    cluster,
    restricted,
  }) => {
    await expect(follow(await restricted([])).ended).rejects.toMatchObject({ code: "KUBE_FORBIDDEN" });
    const events = cluster.watch({ ...selectorIn(cluster), fields: "no.such=field" })[Symbol.asyncIterator]();
    await expect(events.next()).rejects.toMatchObject({ code: "KUBE_INVALID" });
  });
});

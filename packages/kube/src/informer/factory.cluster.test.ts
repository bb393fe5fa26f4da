import { describe, expect, vi } from "vitest";
import { CONFIG_MAP, configMap, eventually, test, useWidgets } from "../../test/cluster-test.js";
import { once, startWait } from "../../test/waits.js";
import { waitFor } from "../index.js";

const widgets = useWidgets();
const names = (count: number) => Array.from({ length: count }, (_, index) => `a${index}`);
const ref = (name: string) => ({ ...CONFIG_MAP, name });

describe.concurrent("watches", () => {
  test("are of the one object, where one is waited for", async ({ fronted, front }) => {
    await startWait(fronted, ref("a")).heard("kube.pending");
    expect(front.seen("list")).toMatchObject([{ query: { fieldSelector: "metadata.name=a" } }]);
  });

  test("are not opened for what is ready already", async ({ fronted, front }) => {
    await waitFor(fronted, await fronted.apply(configMap("a")));
    await waitFor(fronted, ref("b"), { until: "absent" });
    expect(front.requests.map(({ verb }) => verb)).toEqual(["discover", "patch", "list", "list"]);
  });

  test.for(["one wait", "a wait each"])(
    "are one for many objects in %s, and end with the last",
    async (form, { cluster, fronted, front }) => {
      const targets = names(30).map(ref);
      const waits = (form === "one wait" ? [targets] : targets).map((target) => startWait(fronted, target));
      await eventually(() => front.watching);
      // In turn, since the server ends a watch that falls behind a burst of changes.
      for (const name of names(30)) await cluster.apply(configMap(name));
      for (const { outcome } of waits) expect((await outcome).status).toBe("ready");
      expect([front.seen("list").length, front.seen("watch").length, front.seen("get").length]).toEqual([
        1, 1, 0,
      ]);
      await eventually(() => front.requests.every(({ open }) => !open));
    },
  );

  test("are one for many namespaces", async ({ fronted, front }) => {
    await once(
      fronted,
      names(20).map((namespace) => ({ ...widgets.ref("a"), namespace })),
    );
    expect(front.seen("list").map(({ path }) => path)).toEqual([`/apis/${widgets.kind.apiVersion}/widgets`]);
  });

  test("outlive a wait that is cancelled, and a listener that throws", async ({
    cluster,
    fronted,
    front,
    onTestFinished,
  }) => {
    const warn = vi.spyOn(process, "emitWarning").mockReturnValue();
    onTestFinished(() => warn.mockRestore());
    const stop = new AbortController();
    const cancelled = startWait(fronted, ref("a"), { signal: stop.signal });
    const throwing = startWait(fronted, ref("a"), {
      onEvent() {
        throw new Error("mine");
      },
    });
    await eventually(() => warn.mock.calls.length);
    stop.abort();
    await expect(cancelled.outcome).rejects.toMatchObject({ code: "ABORTED" });
    await cluster.apply(configMap("a"));
    expect((await throwing.outcome).status).toBe("ready");
    expect(front.seen("watch")).toHaveLength(1);
  });

  test("that lag never show a later wait what has since changed", async ({ cluster, fronted, front }) => {
    await widgets.apply(cluster, "a");
    await widgets.setReady(cluster, "a");
    startWait(fronted, widgets.ref("a"), { until: "absent" });
    await eventually(() => front.watching);
    front.mute();
    await widgets.setReady(cluster, "a", "False");
    await widgets.setReady(cluster, "a");
    await widgets.setReady(cluster, "a", "False");

    const late = startWait(fronted, widgets.ref("a"));
    await late.heard("kube.pending");
    expect(front.seen("watch", "widgets")).toHaveLength(1);
    // The watch now replays a moment of readiness that was over before the later wait began.
    front.cut();
    await late.heard("kube.resumed");
    expect(late.of("kube.ready")).toEqual([]);
    await widgets.setReady(cluster, "a");
    expect((await late.outcome).status).toBe("ready");
  });
});

describe.concurrent("a role is enough that allows only", () => {
  test.for([
    ["list and watch on the names", ["list", "watch"], names(5)],
    ["list", ["list"], undefined],
    ["get on the names", ["get"], names(5)],
  ] as const)("%s", async ([, verbs, resourceNames], { cluster, restricted }) => {
    const reader = await restricted([{ apiGroups: [""], resources: ["configmaps"], verbs, resourceNames }], {
      pollInterval: 50,
    });
    const wait = startWait(reader, names(5).map(ref));
    await wait.heard("kube.pending", 5);
    for (const name of names(5)) await cluster.apply(configMap(name));
    expect((await wait.outcome).status).toBe("ready");
    await cluster.delete(ref("a0"));
    await waitFor(reader, ref("a0"), { until: "absent" });
  });
});

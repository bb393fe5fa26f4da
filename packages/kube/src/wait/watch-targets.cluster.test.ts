import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { manualClock } from "@longshore/waiter";
import { describe, expect } from "vitest";
import {
  CONFIG_MAP,
  configMap,
  eventually,
  install,
  newKind,
  shared,
  test,
  useWidgets,
} from "../../test/cluster-test.js";
import { drop, type Front, refuse, statusObject } from "../../test/front.js";
import { once, startWait } from "../../test/waits.js";
import { deployment } from "../../test/workloads.js";
import type { LiveObject } from "../index.js";

const widgets = useWidgets();
const A = { ...CONFIG_MAP, name: "a" };

describe.concurrent("a wait", () => {
  test.for(["ready", "absent"] as const)(
    "for %s rides out errors from its very first request",
    async (until, { cluster, fronted, front }) => {
      if (until === "ready") await cluster.apply(configMap("a"));
      for (const verb of ["discover", "list"])
        for (const fault of [drop, refuse(429), refuse(500)]) front.inject(verb, fault, 2);
      expect((await startWait(fronted, A, { until }).outcome).status).toBe("ready");
      expect(front.seen("list")).toHaveLength(7);
    },
  );

  test.for(["discover", "list"])(
    "that cannot %s takes nothing for absent, and says why it timed out",
    async (verb, { fronted, front }) => {
      const clock = manualClock();
      front.inject(verb, drop);
      const wait = startWait(fronted, A, { until: "absent", clock });
      await wait.heard("kube.retry");
      await clock.advance("5m");
      expect((await wait.outcome).error?.message).toContain(`no answer from ${front.url}`);
      expect(await once(fronted, A, { until: "absent" })).toEqual(["timeout", "NotChecked"]);
    },
  );

  test("survives a cut connection, and sees what happened meanwhile", async ({ cluster, fronted, front }) => {
    await widgets.apply(cluster, "a");
    const wait = startWait(fronted, widgets.ref("a"));
    await eventually(() => front.watching);
    const restore = front.inject(() => true, drop);
    front.cut();
    await wait.heard("kube.retry", 3);
    await widgets.setReady(cluster, "a");
    restore();
    expect((await wait.outcome).status).toBe("ready");
  });

  /** Breaks the watches of widgets. When mended, the server accepts one and only then says that it has expired. */
  async function breakWidgets(front: Front, wait: ReturnType<typeof startWait>) {
    await eventually(() => front.seen("watch", "widgets").length);
    const restore = front.inject(({ path }) => path.endsWith("widgets"), drop);
    front.cut();
    await eventually(() => wait.of("kube.retry").some(({ subject }) => subject?.startsWith("Widget")));
    return () => {
      const expired = `${JSON.stringify({ type: "ERROR", object: statusObject(410) })}\n`;
      front.inject(
        ({ verb, path }) => verb === "watch" && path.endsWith("widgets"),
        (response) => response.write("\n", () => setTimeout(() => response.end(expired), 50)),
        1,
      );
      restore();
    };
  }

  test("does not succeed on what it read before an outage", async ({ cluster, fronted, front }) => {
    await widgets.apply(cluster, "a");
    await widgets.setReady(cluster, "a");
    const wait = startWait(fronted, [widgets.ref("a"), A]);
    await eventually(() => front.seen("watch", "configmaps").length);
    const restore = await breakWidgets(front, wait);
    await widgets.setReady(cluster, "a", "False");
    await cluster.apply(configMap("a"));
    await wait.heard("kube.ready", 2);
    await eventually(() => wait.of("kube.resumed").some(({ subject }) => subject?.startsWith("ConfigMap")));
    restore();
    await Promise.race([wait.pendingFor("Tested"), wait.outcome]);
    expect(wait.settled).toBe(false);
  });

  test("does not give up on an object that healed during an outage", async ({ cluster, fronted, front }) => {
    const clock = manualClock();
    const until = ({ status }: LiveObject) =>
      status ? true : ({ status: "stuck", reason: "Broken", message: "broken" } as const);
    const wait = startWait(fronted, await widgets.apply(cluster, "a"), { clock, until });
    const restore = await breakWidgets(front, wait);
    await widgets.setReady(cluster, "a");
    await clock.advance("2m");
    restore();
    expect((await wait.outcome).status).toBe("ready");
  });

  test("notices that its kind has been removed", async ({ cluster }) => {
    const kind = newKind();
    const uninstall = await install(cluster, kind);
    const wait = startWait(cluster, { ...kind, name: "a" }, { gracePeriod: 0 });
    await wait.pendingFor("NotFound");
    await uninstall();
    expect((await wait.outcome).error?.message).toContain("the cluster does not serve Widget");
  });
});

test.concurrent("a script exits by itself once it has closed the cluster, whatever was in flight", async ({
  namespace,
}) => {
  const script = `
    import { connectCluster, tryWaitFor, waitFor } from "@longshore/kube";
    const cluster = await connectCluster({ namespace: "${namespace}" });
    await waitFor(cluster, await cluster.apply(${JSON.stringify(deployment("good"))}));
    const bad = await cluster.apply(${JSON.stringify(deployment("bad", { image: "web:missing" }))});
    let resolve;
    const diagnosed = new Promise((settle) => (resolve = settle));
    const waiting = tryWaitFor(cluster, bad, { onEvent: ({ type }) => type === "kube.cause" && resolve() }).catch(({ code }) => code);
    const watching = (async () => { for await (const _ of cluster.watch({ apiVersion: "v1", kind: "Node" })); return "ended"; })();
    await diagnosed;
    await cluster.close();
    console.log(await waiting, await watching);
    // Sockets close in the turn after they are destroyed.
    for (let turn = 0; turn < 5; turn++) await new Promise(setImmediate);
    console.log(process.getActiveResourcesInfo().filter((name) => /Timeout|TCP|TLS/.test(name)));`;
  const options = { cwd: import.meta.dirname, env: { KUBECONFIG: shared.kubeconfig } };
  expect(await promisify(execFile)(process.execPath, ["--input-type=module", "-e", script], options)).toEqual(
    {
      stdout: "KUBE_CLOSED ended\n[]\n",
      stderr: "",
    },
  );
});

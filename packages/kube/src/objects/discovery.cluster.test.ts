import { describe, expect } from "vitest";
import {
  CONFIG_MAP,
  DEPLOYMENT,
  eventually,
  install,
  newKind,
  shared,
  test,
} from "../../test/cluster-test.js";

describe.concurrent("discovery", () => {
  test("tells a kind's plural, scope and status", async ({ cluster }) => {
    expect(await cluster.discover(DEPLOYMENT)).toEqual({
      ...DEPLOYMENT,
      group: "apps",
      plural: "deployments",
      namespaced: true,
      hasStatus: true,
    });
    expect(await cluster.discover(CONFIG_MAP)).toMatchObject({ group: "", hasStatus: false });
    expect(await cluster.discover({ apiVersion: "v1", kind: "Node" })).toMatchObject({ namespaced: false });
  });

  test("asks once for each API version that is used, and for no other", async ({ fronted, front }) => {
    for (const kind of [DEPLOYMENT, { ...DEPLOYMENT, kind: "DaemonSet" }, CONFIG_MAP, DEPLOYMENT])
      await fronted.get({ ...kind, name: "a" });
    expect(front.seen("discover").map(({ path }) => path)).toEqual(["/apis/apps/v1", "/api/v1"]);
  });

  test("is shared by calls that start together", async ({ fronted, front }) => {
    await Promise.all(Array.from({ length: 50 }, () => fronted.discover(DEPLOYMENT)));
    expect(front.requests).toHaveLength(1);
  });

  test("lists the kinds that kubectl lists, in two requests", async ({ fronted, front }) => {
    const ours = (await fronted.resources())
      .filter(({ group }) => group === "apps")
      .map(({ plural }) => `${plural}.apps`);
    // kubectl fails while any group is stale, as that of another test's new or removed CRD is for a moment.
    const theirs = await eventually(() =>
      shared.kubectl(["api-resources", "--api-group=apps", "-o", "name"]).catch(() => ""),
    );
    expect(ours.sort()).toEqual(theirs.trim().split("\n").sort());
    await fronted.resources();
    await fronted.discover(CONFIG_MAP);
    expect(front.requests).toHaveLength(2);
  });

  test("lists the same kinds on a server without aggregated discovery", async ({
    cluster,
    fronted,
    front,
  }) => {
    front.inject(
      (seen) => {
        seen.headers.accept = "application/json";
        return false;
      },
      () => undefined,
    );
    const builtIn = async (from: typeof cluster) =>
      new Set((await from.resources()).filter(({ group }) => !group.includes(".")));
    expect(await builtIn(fronted)).toEqual(await builtIn(cluster));
    expect(front.seen("discover", "/apis/apps/v1")).toHaveLength(1);
  });

  test("finds a kind that is new, and forgets one that is gone", async ({ cluster, connect }) => {
    const kind = newKind();
    await expect(cluster.list(kind)).rejects.toMatchObject({ code: "KUBE_UNKNOWN_KIND" });
    expect(await cluster.resources()).not.toContainEqual(expect.objectContaining(kind));

    const uninstall = await install(await connect(), kind);
    expect(await cluster.list(kind)).toEqual([]);
    await eventually(async () =>
      (await cluster.resources({ refresh: true })).some(({ apiVersion }) => apiVersion === kind.apiVersion),
    );

    await uninstall();
    await eventually(() =>
      cluster.list(kind).then(
        () => false,
        ({ code }) => code === "KUBE_UNKNOWN_KIND",
      ),
    );
    expect(await cluster.discover(kind)).toBeUndefined();
  });

  test.for(["deployment", "deployments"])("suggests the kind for %s", async (kind, { cluster }) => {
    await expect(cluster.get({ ...DEPLOYMENT, kind, name: "a" })).rejects.toThrow("Did you mean Deployment?");
  });

  test("does not take a server that is not Kubernetes for one with no kinds", async ({ fronted, front }) => {
    front.inject("discover", (response) => response.writeHead(404).end("<h1>Not here</h1>"));
    await expect(fronted.get({ ...CONFIG_MAP, name: "a" })).rejects.toMatchObject({
      code: "KUBE_REQUEST_FAILED",
      message: expect.stringContaining("is a Kubernetes API server"),
    });
  });
});

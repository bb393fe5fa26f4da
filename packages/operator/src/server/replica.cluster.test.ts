import { createServer } from "node:net";
import { once } from "node:events";
import { definePlugin, LongshoreError } from "@longshore/core";
import { operatorFor } from "@longshore/operator";
import { sharedCluster, startCluster } from "@longshore/testing";
import { afterAll, describe, expect, test, vi } from "vitest";
import { skippingClock } from "../../test/clock.js";
import { shopKind, shopOperator } from "../../test/shop.js";
import { eventually, fetchLocal, installShops } from "../../test/site.ts";

const shops = await installShops(sharedCluster());
const { admin, group } = shops;
afterAll(shops.close);

const leasesIn = ({ namespace }) =>
  admin.list({ apiVersion: "coordination.k8s.io/v1", kind: "Lease", namespace });

describe.concurrent("kill -9", () => {
  const spec = { pages: { a: "1", b: "2", c: "3" } };

  test("in mid-reconcile, then an edit: the page that was in doubt is pruned", async (context) => {
    const site = await shops.site(context);
    await site.put("books", spec);
    expect(await site.spawn({ dieAt: "site.page:b" }).ended).toMatchObject({ signal: "SIGKILL" });
    expect([await site.page("books-b"), await site.page("books-c")]).toEqual(["2", undefined]);

    await site.put("books", { pages: { c: "3" } });
    site.start();
    await site.when("books");
    expect((await site.leftovers()).filter((name) => name.startsWith("books"))).toEqual(["books-c"]);
  });

  test("in mid-reconcile, then a deletion, and again in mid-destroy: nothing is orphaned", async (context) => {
    const site = await shops.site(context);
    await site.put("books", spec);
    await site.spawn({ dieAt: "site.page:c" }).ended;
    await admin.delete(site.ref("books"));
    await site.spawn({ dieAt: "site.page:b" }).ended;
    expect(await site.page("books-a")).toBe("1");

    await site.start().next("destroyed");
    expect([await site.get("books"), await site.leftovers()]).toEqual([undefined, []]);
  });
});

describe.concurrent("replicas", () => {
  test("a standby takes over from a killed leader, and runs nothing before", async (context) => {
    const site = await shops.site(context);
    const leader = site.spawn({ holder: "one" });
    await leader.next("started");
    const standby = site.start();
    expect(await standby.next("standby")).toMatchObject({ leader: "one" });
    await site.put("books", { pages: { a: "1", b: "2" }, waitFor: "gate" });
    await site.when("books", "Reconciling");
    expect(standby.events).toHaveLength(1);

    leader.child.kill("SIGKILL");
    await site.open("gate");
    await site.when("books");
    await site.remove("books");
    expect(await site.leftovers()).toEqual([]);
  });

  test("one that cannot reach its Lease says so, and leads when it can", async (context) => {
    const site = await shops.site(context);
    const create = vi
      .fn(site.cluster.create)
      .mockRejectedValueOnce(new LongshoreError("KUBE_UNREACHABLE", "No route.", { retryable: true }));
    const operator = site.start(shopOperator({ ...site.cluster, create }, group));
    await operator.next("started");
    expect(operator.all("warning")).toMatchObject([{ message: expect.stringContaining("No route.") }]);
  });

  test("a refusal ends one that has never been heard, and is waited out by a standby", async (context) => {
    const site = await shops.site(context);
    const refusal = new LongshoreError("KUBE_FORBIDDEN", "No roles yet.");
    const held = new LongshoreError("KUBE_LEASE_HELD", "Held.", {
      retryable: true,
      details: { holder: "one" },
    });
    const start = (create) => site.start(shopOperator({ ...site.cluster, create }, group));

    await expect(start(vi.fn().mockRejectedValue(refusal)).ended).rejects.toBe(refusal);
    const standby = start(
      vi.fn(site.cluster.create).mockRejectedValueOnce(held).mockRejectedValueOnce(refusal),
    );
    await standby.next("started");
    expect(standby.all("warning")).toMatchObject([{ message: expect.stringContaining("No roles yet.") }]);
  });

  test("a leader that was frozen past its lease does nothing more when it wakes", async (context) => {
    const site = await shops.site(context);
    const leader = site.spawn({ freezeAt: "site.page:a" });
    await site.put("books", { pages: { a: "1", b: "old" } });
    await leader.next("frozen");
    // The server's time cannot be skipped, so the Lease is shortened instead.
    const [lease] = await leasesIn(site);
    await admin.patch({ ...lease, ...lease.metadata }, { spec: { leaseDurationSeconds: 1 } });

    await site.put("books", { pages: { a: "1", b: "new" } });
    site.start();
    await site.when("books");
    leader.child.stdin.end();

    expect(await leader.ended).toMatchObject({ code: 1, stderr: expect.stringContaining("KUBE_LEASE_LOST") });
    expect(await site.page("books-b")).toBe("new");
    expect(await leasesIn(site)).toHaveLength(1);
  });

  test("a leader whose lease is taken cancels its runs at once", async (context) => {
    const clock = skippingClock();
    const site = await shops.site(context, { clock, leaseDuration: "10m", shutdownGrace: "1h" });
    const leader = site.start();
    await site.put("books", { pages: { a: "1" }, waitFor: "gate" });
    await eventually(() => site.page("books-a"));
    const [lease] = await leasesIn(site);
    await admin.delete({ ...lease, ...lease.metadata });
    // Past the first renewal, and well before the Lease would expire.
    await clock.skip("3m");

    await expect(leader.ended).rejects.toMatchObject({
      code: "KUBE_LEASE_LOST",
      message: expect.stringContaining("it was deleted"),
    });
    expect(leader.all("cancelled")).toHaveLength(1);
  });
});

describe.concurrent("stopping", () => {
  test("SIGTERM lets the run in flight end, frees the lease, and exits with 0", async (context) => {
    const site = await shops.site(context, { shutdownGrace: "1h" });
    const replica = site.spawn();
    await site.put("books", { pages: { a: "1", b: "2" }, waitFor: "gate" });
    await eventually(() => site.page("books-a"));
    replica.child.kill("SIGTERM");
    expect((await replica.next("stopping")).message).toContain("SIGTERM");
    await site.put("late", {});
    await site.open("gate");

    // Its own events are all that it prints.
    expect(await replica.ended).toEqual({ code: 0, signal: null, stderr: "" });
    expect(replica.events.filter(({ type }) => !type?.startsWith("operator."))).toEqual([]);
    await site.when("books");
    expect([(await site.get("late")).status, await leasesIn(site)]).toEqual([undefined, []]);
  });

  test("a run that outlasts the grace period is cancelled, and then the plugins are closed once", async (context) => {
    const site = await shops.site(context, { shutdownGrace: 10 });
    const close = vi.fn(async () => {});
    const program = vi.fn((_scope, { spec }) => spec.waitFor && new Promise(() => {}));
    const operator = site.start(
      operatorFor(site.cluster)
        .for(shopKind(group))
        .withPlugins(definePlugin({ name: "pool", close }))
        .withProgram(program),
    );
    await site.put("quick", {});
    await operator.next("reconciled");
    await site.put("slow", { waitFor: "ever" });
    await eventually(() => program.mock.calls.length === 2);
    expect(close).not.toHaveBeenCalled();

    await operator.stop();
    expect(operator.all("cancelled")).toHaveLength(1);
    expect(close).toHaveBeenCalledOnce();
  });
});

describe.concurrent("endpoints", () => {
  test("serve health, readiness and controller-runtime's metrics, on a standby too", async (context) => {
    const site = await shops.site(context, { name: "shops", endpoints: { port: 0, host: "127.0.0.1" } });
    const leader = site.start();
    await site.put("good", {});
    await site.put("bad", { fail: "terminal" });
    await Promise.all([leader.next("reconciled"), leader.next("failed")]);
    const standby = site.start();
    const get = async (replica, path) => fetchLocal((await replica.next("listening")).port, path);

    for (const replica of [leader, standby]) {
      const answers = await Promise.all(["/healthz", "/readyz", "/other"].map((path) => get(replica, path)));
      expect(answers.map(({ status }) => status)).toEqual([200, 200, 404]);
    }
    expect((await (await get(leader, "/metrics")).text()).split("\n")).toEqual(
      expect.arrayContaining([
        'controller_runtime_reconcile_total{controller="shops",result="success"} 1',
        'controller_runtime_reconcile_total{controller="shops",result="error"} 1',
        'controller_runtime_terminal_reconcile_errors_total{controller="shops"} 1',
        'controller_runtime_reconcile_time_seconds_count{controller="shops"} 2',
        'workqueue_depth{controller="shops",name="shops"} 0',
        'leader_election_master_status{name="shops"} 1',
      ]),
    );
    expect(await (await get(standby, "/metrics")).text()).toContain(
      'leader_election_master_status{name="shops"} 0',
    );
  });

  test("a port that is taken is named", async (context) => {
    const server = createServer().listen(0, "127.0.0.1");
    await once(server, "listening");
    context.onTestFinished(() => void server.close());
    const site = await shops.site(context, { endpoints: { port: server.address().port, host: "127.0.0.1" } });
    await expect(site.start().ended).rejects.toMatchObject({ code: "OPERATOR_LISTEN_FAILED" });
  });
});

test.concurrent("work goes on through a restart of the API server", async (context) => {
  const own = await startCluster();
  context.onTestFinished(() => own.stop());
  const ownShops = await installShops(own);
  context.onTestFinished(ownShops.close);
  const site = await ownShops.site(context);
  const operator = site.start();
  await site.put("books", { pages: { a: "1", b: "2" }, waitFor: "gate" });
  await eventually(() => site.page("books-a"));

  await own.restartApiServer();
  await site.open("gate");
  await site.put("later", { pages: { a: "1" } });
  await Promise.all([site.when("books"), site.when("later")]);
  await Promise.all([site.remove("books"), site.remove("later")]);
  expect([await site.leftovers(), operator.all("stopping")]).toEqual([[], []]);
});

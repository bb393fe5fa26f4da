import { once } from "node:events";
import { sharedCluster } from "@longshore/testing";
import { manualClock, retry, waitUntil } from "@longshore/waiter";
import { afterAll, describe, expect } from "vitest";
import { eventually, test } from "../../test/cluster-test.js";
import { drop, dropResponse, refuse } from "../../test/front.js";
import { acquireLease, connectCluster } from "../index.js";

const testCluster = sharedCluster();
const cluster = await connectCluster({ kubeconfig: testCluster.kubeconfig });
const namespace = await testCluster.createNamespace("lease");
afterAll(() => cluster.close());

const ref = (name) => ({ apiVersion: "coordination.k8s.io/v1", kind: "Lease", namespace, name });
const take = (name, holder, more = {}) => acquireLease(cluster, { name, namespace, holder, ...more });

describe.concurrent("a lease", () => {
  test("goes to one of many who ask at once, and the others are told its name", async () => {
    const outcomes = await Promise.allSettled([..."abcdef"].map((holder) => take("race", holder)));
    const winner = "abcdef"[outcomes.findIndex(({ status }) => status === "fulfilled")];
    const refusals = outcomes
      .filter(({ status }) => status === "rejected")
      .map(({ reason }) => [reason.code, reason.details.holder]);
    expect(refusals).toEqual(Array(5).fill(["KUBE_LEASE_HELD", winner]));

    await outcomes.find(({ value }) => value).value.release();
    expect(await cluster.get(ref("race"))).toBeUndefined();
  });

  test("is refused to a second caller under the same name", async () => {
    const lease = await take("twice", "me");
    await expect(take("twice", "me")).rejects.toMatchObject({ code: "KUBE_LEASE_HELD", retryable: true });
    await lease.release();
  });

  test("renews itself", async () => {
    const clock = manualClock();
    const lease = await take("renewed", "me", { clock, duration: "40s" });
    const first = (await cluster.get(ref("renewed"))).spec;
    await clock.advance("10s");
    const { value } = await waitUntil(() => cluster.get(ref("renewed")), {
      until: ({ spec }) => spec.renewTime > first.renewTime,
      interval: 20,
    });
    expect(value.spec).toMatchObject({
      holderIdentity: "me",
      acquireTime: first.acquireTime,
      leaseDurationSeconds: 40,
    });
    await lease.release();
  });

  test("outlives a renewal that is never answered", async () => {
    const clock = manualClock();
    let renewals = 0;
    const replace = async (lease, options) => {
      if (++renewals > 1) return cluster.replace(lease, options);
      await once(options.signal, "abort");
      throw options.signal.reason;
    };
    const lease = await acquireLease(
      { ...cluster, replace, get: async () => taken },
      { name: "hung", namespace, holder: "me", clock },
    );
    const taken = await cluster.get(ref("hung"));
    await clock.advance("17s");
    expect([renewals, lease.lost.aborted]).toEqual([2, false]);
    await lease.release();
  });

  test("of a holder that stops renewing expires, and that holder can neither confirm nor remove its successor's", async () => {
    const silent = await take("expired", "silent", { clock: manualClock(), duration: "1s" });
    const next = await retry(() => take("expired", "next"), {
      timeout: "30s",
      backoff: { initial: 100, max: 100 },
    });

    await expect(silent.confirm({ askServer: true })).rejects.toThrow("was lost: next took it");
    expect(silent.lost.aborted).toBe(true);
    await silent.release();
    expect((await cluster.get(ref("expired"))).spec).toMatchObject({
      holderIdentity: "next",
      leaseTransitions: 1,
    });
    await next.release();
  });

  test("that cannot be renewed is given up before another could take it", async () => {
    const clock = manualClock();
    const cut = await connectCluster({ kubeconfig: testCluster.kubeconfig });
    const lease = await acquireLease(cut, { name: "cut", namespace, holder: "me", clock, duration: "30s" });
    await cut.close();
    const started = clock.now();
    await clock.run(once(lease.lost, "abort"));
    expect(clock.now() - started).toBe(24_000);
    expect(lease.lost.reason).toMatchObject({
      code: "KUBE_LEASE_LOST",
      message: expect.stringContaining("could not be renewed in time"),
    });
  });

  test.for([
    [{ duration: 10 }, "duration"],
    [{ holder: "" }, "holder"],
    [{ ttl: "1m" }, "ttl: unknown option"],
  ])("refuses the options %j", async ([options, message]) => {
    await expect(take("bad", "me", options)).rejects.toThrow(message);
  });
});

describe.concurrent("when a response is lost", () => {
  const options = (name) => ({ name, namespace, holder: "me" });

  test("to the create, the lease is acquired", async ({ fronted, front }) => {
    front.inject("create", dropResponse, 1);
    const lease = await acquireLease(fronted, options("lost-create"));
    await lease.confirm({ askServer: true });
    await lease.release();
    expect(await cluster.get(ref("lost-create"))).toBeUndefined();
  });

  test("to a takeover, the lease is acquired", async ({ fronted, front }) => {
    await cluster.create({
      ...ref("lost-takeover"),
      name: undefined,
      namespace: undefined,
      metadata: { name: "lost-takeover", namespace },
    });
    front.inject("update", dropResponse, 1);
    const lease = await acquireLease(fronted, options("lost-takeover"));
    expect((await cluster.get(ref("lost-takeover"))).spec).toMatchObject({
      holderIdentity: "me",
      leaseTransitions: 1,
    });
    await lease.release();
  });

  test("to every renewal, the lease is kept", async ({ fronted, front }) => {
    const clock = manualClock();
    const sleeps = [];
    const sleep = (delay, more) => (sleeps.push(delay), clock.sleep(delay, more));
    const lease = await acquireLease(fronted, {
      ...options("lost-renewal"),
      duration: "400s",
      clock: { now: clock.now, sleep },
    });
    front.inject("update", dropResponse);
    // Each round sleeps for the interval, and for the timeouts of the renewal and the read.
    for (let round = 1; round <= 4; round++) {
      await clock.advance("100s");
      await eventually(() => sleeps.filter((delay) => delay === 100_000).length > 3 * round);
    }
    expect(lease.lost.aborted).toBe(false);
    await lease.release();
  });

  test.for([
    ["before", drop],
    ["after", dropResponse],
  ])("%s the delete is stored, the Lease is removed", async ([when, fault], { fronted, front }) => {
    const lease = await acquireLease(fronted, options(`lost-${when}`));
    front.inject("delete", fault, 2);
    await lease.release();
    expect(await cluster.get(ref(`lost-${when}`))).toBeUndefined();
  });

  test("because the caller aborted, the Lease is removed", async ({ fronted, front }) => {
    const stop = new AbortController();
    front.inject("create", (response, pass) => {
      response.writeHead = () => (stop.abort(), response);
      pass();
    });
    const acquiring = acquireLease(fronted, { ...options("aborted"), signal: stop.signal });
    await expect(acquiring).rejects.toMatchObject({ code: "ABORTED" });
    expect(await cluster.get(ref("aborted"))).toBeUndefined();
  });

  test("and nothing can be read back, this process takes the Lease over later", async ({
    fronted,
    front,
  }) => {
    front.inject("create", dropResponse, 1);
    front.inject("get", refuse(403));
    await expect(acquireLease(fronted, options("left"))).rejects.toMatchObject({ code: "KUBE_FORBIDDEN" });
    expect(await cluster.get(ref("left"))).toBeDefined();
    await (await take("left", "me")).release();
    expect(await cluster.get(ref("left"))).toBeUndefined();
  });
});

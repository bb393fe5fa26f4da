import { chmodSync, copyFileSync, linkSync, mkdirSync, readdirSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect } from "vitest";
import { bundleInto, startOwner } from "../../test/owner.js";
import { isReady, podsIn } from "../../test/pods.js";
import { failure, test } from "../../test/scratch.js";
import { findProgram, sharedCluster, startCluster } from "../index.js";

const NOBODY = 65_534;
const PROGRAMS = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"];

describe.concurrent("a dedicated cluster", () => {
  test("needs no root, listens on loopback alone, and leaves nothing after Ctrl-C", async ({
    folder,
    own,
  }) => {
    const [bin, temporary] = [join(folder, "bin"), join(folder, "tmp")];
    for (const path of [bin, temporary]) mkdirSync(path);
    for (const path of [folder, temporary]) chmodSync(path, 0o777);
    // Where they are, only root may be able to reach them.
    for (const name of PROGRAMS) linkOrCopy(realpathSync(await findProgram(name)), join(bin, name));
    const body = `
      if (process.getuid() === 0) for (const set of ["setgid", "setuid"]) process[set](${NOBODY});
      const cluster = await testing.startCluster();
      return { servers: [cluster], told: cluster };`;
    const build = await bundleInto(folder);
    const owner = await own(startOwner<{ server: string }>(temporary, body, { LONGSHORE_BIN: bin }, build));

    const uid = process.getuid?.() || NOBODY;
    expect(owner.traces().processes).toEqual(
      expect.arrayContaining(PROGRAMS.map((name) => `${name.slice(0, 15)} ${uid}`)),
    );
    expect(owner.listeners()).toEqual([new URL(owner.told.server).host]);
    await owner.end("Ctrl-C");
  });

  test("takes flags, keeps its objects and its node through a restart, and stops", async ({ own }) => {
    const cluster = await own(startCluster({ apiServerFlags: ["--runtime-config=autoscaling/v1=false"] }));
    const pods = await podsIn(cluster);
    expect(await pods.api.get("/apis/autoscaling/v1")).toBeUndefined();
    await pods.create("before");
    await pods.until("before", isReady);

    let down: unknown;
    await cluster.restartApiServer({ whileDown: async () => (down = await failure(pods.status("before"))) });
    expect(down).toMatchObject({ code: "ECONNREFUSED" });
    expect(isReady(await pods.status("before"))).toBe(true);
    await pods.create("after", { nodeName: cluster.nodeName });
    await pods.until("after", isReady);

    await Promise.all([cluster.stop(), cluster.stop()]);
    expect(() => readdirSync(cluster.directory)).toThrow("ENOENT");
    expect(await failure(pods.status("before"))).toMatchObject({ code: "ECONNREFUSED" });
    expect(await failure(cluster.restartApiServer())).toMatchObject({ code: "TESTING_START_FAILED" });
  });

  test("fails with the log of a component that exits", async () => {
    expect(await failure(startCluster({ apiServerFlags: ["--no-such-flag"] }))).toMatchObject({
      code: "TESTING_START_FAILED",
      message: expect.stringMatching(/^kube-apiserver exited \(1\)[^]*unknown flag: --no-such-flag/),
    });
  });

  test("leaves nothing when its start is cancelled", async ({ folder, own }) => {
    const body = `
      const { readdirSync } = await import("node:fs");
      const cancel = new AbortController();
      const started = () => readdirSync(".").some((name) => readdirSync(name).includes("kube-apiserver.log"));
      const timer = setInterval(() => started() && (clearInterval(timer), cancel.abort()), 10);
      return { servers: [], told: await testing.startCluster({ signal: cancel.signal }).catch(({ code }) => code) };`;
    const owner = await own(startOwner(folder, body));
    expect(owner.told).toBe("ABORTED");
    expect(Object.values(owner.traces()).flat()).toEqual([]);
    await owner.end("stop");
  });
});

describe.concurrent("kubeconfigFor", async () => {
  const cluster = sharedCluster();
  const { namespace, remove } = await podsIn(cluster);
  afterAll(remove);
  const rules = [{ apiGroups: [""], resources: ["configmaps"], verbs: ["list"] }];

  test.for([
    [{ serviceAccount: "app" }, `system:serviceaccount:${namespace}:app `],
    [{ user: "ada", groups: ["crew"] }, 'ada ["crew",'],
  ] as const)("logs %o in, with only its rules", async ([who, known]) => {
    const kubeconfig = await cluster.kubeconfigFor({ ...who, namespace, rules });
    const kubectl = (...args: string[]) => cluster.kubectl(["--kubeconfig", kubeconfig, ...args]);
    const whoami = "--output=jsonpath={.status.userInfo.username} {.status.userInfo.groups}";
    expect(await kubectl("auth", "whoami", whoami)).toContain(known);
    await kubectl("get", "configmaps");
    expect((await failure(kubectl("get", "configmaps", "--all-namespaces"))).message).toContain("Forbidden");
  });

  test("refuses rules with no namespace", async () => {
    expect((await failure(cluster.kubeconfigFor({ user: "ada", rules }))).message).toContain("namespace");
  });
});

function linkOrCopy(from: string, to: string): void {
  try {
    linkSync(from, to);
  } catch {
    copyFileSync(from, to);
  }
}

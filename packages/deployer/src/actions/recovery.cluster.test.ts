import { LongshoreError } from "@longshore/core";
import type { Cluster } from "@longshore/kube";
import { describe, type TestContext } from "vitest";
import { killAt } from "../../test/child.js";
import { chartFiles, configMap, hookOn, secretOf } from "../../test/objects.js";
import { openSite, type Site, test } from "../../test/release.js";
import { scratchFolder } from "../../test/scratch-files.js";
import type { Deployer, ReleaseSpec } from "../index.js";

const hook = configMap(
  "hook",
  {},
  hookOn("pre-install,pre-upgrade,post-upgrade,pre-delete,post-delete", {
    "helm.sh/hook-delete-policy": "hook-succeeded",
  }),
);
const shared = { apiVersion: "v1", kind: "ConfigMap", name: "shared" };

/** Two revisions, between which an object is updated, one recreated, one added and one pruned. */
async function revisions(
  { ref }: Site,
  context: Pick<TestContext, "onTestFinished">,
): Promise<[ReleaseSpec, ReleaseSpec]> {
  const specOf = async (word: string): Promise<ReleaseSpec> => ({
    ...ref,
    chart: await scratchFolder(
      chartFiles([
        hook,
        configMap("shared", { word }),
        { ...secretOf("fixed", { word }), immutable: true },
        configMap(word),
      ]),
      context,
    ),
    labels: { word },
    recreate: true,
    historyLimit: 1,
    overrides: [{ match: { name: "shared" }, patchAfterDeployment: { data: { patched: word } } }],
    readiness: { checks: [{ name: "there", objects: [shared] }] },
    exports: { word: { from: shared, path: ".data.word" } },
  });
  return [await specOf("old"), await specOf("new")];
}

async function expectConverged(site: Site, spec: ReleaseSpec, expect: TestContext["expect"]) {
  const { deployer } = site;
  const { word = "" } = spec.labels ?? {};
  const { exports, revision } = await deployer.reconcile(spec);
  expect(exports).toEqual({ word });
  expect(await site.names("ConfigMap")).toEqual([word, "shared"]);
  expect((await site.get("ConfigMap", "shared"))?.data).toEqual({ word, patched: word });
  expect((await site.get("Secret", "fixed"))?.data).toEqual({ word: btoa(word) });
  expect((await site.get("Secret", `sh.helm.release.v1.app.v${revision}`))?.metadata.labels).toMatchObject({
    status: "deployed",
  });
  expect(await deployer.status(spec)).toMatchObject({
    phase: "Succeeded",
    history: [{ status: "deployed" }],
  });
}

async function expectNoOrphan(site: Site, expect: TestContext["expect"]) {
  await site.deployer.delete(site.ref);
  expect(await Promise.all([site.names("ConfigMap"), site.names("Secret"), site.names("Lease")])).toEqual([
    [],
    [],
    [],
  ]);
}

const UPGRADE = [
  "start",
  "lock",
  "load",
  "render",
  "plan",
  "record",
  "pre-upgrade hooks",
  "apply configuration",
  "readiness",
  "post-upgrade hooks",
  "check there",
  "export word",
  "patch",
  "prune",
  "prune group 1",
  "finish",
];
const DELETE = [
  "start",
  "lock",
  "record",
  "pre-delete hooks",
  "plan",
  "delete group 1",
  "post-delete hooks",
  "erase",
];

describe.concurrent("after kill -9", () => {
  test("the checkpoints below are all that there are", async ({ site, expect, onTestFinished }) => {
    const [old, next] = await revisions(site, { onTestFinished });
    const { deployer } = site;
    const passed = () => [
      ...new Set(site.events.splice(0).flatMap((event) => ("checkpoint" in event ? event.checkpoint : []))),
    ];
    await deployer.reconcile(old).then(passed);
    expect(await deployer.reconcile(next).then(passed)).toEqual(UPGRADE);
    expect(await deployer.delete(site.ref).then(passed)).toEqual(DELETE);
  });

  test("at each of them, the next run converges and a delete leaves no orphan", async ({
    site: { server },
    expect,
    onTestFinished,
  }) => {
    const deaths = [
      ...UPGRADE.map((dieAt) => ({ verb: "reconcile" as const, dieAt })),
      ...DELETE.map((dieAt) => ({ verb: "delete" as const, dieAt })),
    ];
    const cases = await Promise.all(
      deaths.map(async (death) => {
        const site = await openSite();
        const [old, next] = await revisions(site, { onTestFinished });
        await site.deployer.reconcile(old, { skipHelmHooks: true });
        return { ...death, site, spec: death.verb === "delete" ? site.ref : next };
      }),
    );
    const calls = cases.map(({ verb, spec, dieAt }) => ({ verb, spec, dieAt }));
    expect(await killAt(server.kubeconfig, calls)).toBe("SIGKILL");

    await Promise.all(
      cases.map(async ({ verb, dieAt, site, spec }) => {
        try {
          expect(await site.names("Lease")).toHaveLength(dieAt === "start" || dieAt === "lock" ? 0 : 1);
          if (verb === "reconcile") await expectConverged(site, spec, expect);
          await expectNoOrphan(site, expect);
        } catch (cause) {
          throw new Error(`A ${verb} that was killed at "${dieAt}" was not recovered.`, { cause });
        }
      }),
    );
  });
});

/** A connection whose answer to one write is lost, and that is dead from then on but for giving up the Lease. */
function dyingAfter(cluster: Cluster, writes: number): Cluster {
  let left = writes;
  const dead = () => new LongshoreError("KUBE_DEAD", "The process is dead.");
  const verbs = (["create", "replace", "apply", "patch", "delete"] as const).map((verb) => [
    verb,
    async (...args: [{ kind: string }]) => {
      const send = () => Reflect.apply(cluster[verb].bind(cluster), undefined, args) as Promise<unknown>;
      if (args[0].kind === "Lease") return send();
      if (--left > 0) return send();
      if (left === 0) await send();
      throw dead();
    },
  ]);
  return { ...cluster, ...(Object.fromEntries(verbs) as Partial<Cluster>) };
}

describe.concurrent("after a crash at each single write", () => {
  /** Lets `call` die one write later each time, until it lives. Returns how often it died. */
  async function eachDeath(
    site: Site,
    call: (doomed: Deployer) => Promise<unknown>,
    then: () => Promise<unknown>,
  ): Promise<number> {
    for (let writes = 1; ; writes++) {
      const doomed = site.deployerWith({ cluster: dyingAfter(site.cluster, writes) });
      if (
        await call(doomed).then(
          () => true,
          () => false,
        )
      )
        return writes - 1;
      await then();
    }
  }

  test("an upgrade converges", async ({ site, expect, onTestFinished }) => {
    const specs = await revisions(site, { onTestFinished });
    const { deployer } = site;
    await deployer.reconcile(specs[0]);
    const deaths = await eachDeath(
      site,
      (doomed) => doomed.reconcile(specs[1]),
      async () => {
        await expectConverged(site, specs[1], expect);
        specs.reverse();
      },
    );
    expect(deaths).toBeGreaterThan(15);
    await expectNoOrphan(site, expect);
  });

  test.for(["an upgrade", "a delete"])(
    "a delete leaves no orphan of %s",
    async (what, { site, expect, onTestFinished }) => {
      const [old, next] = await revisions(site, { onTestFinished });
      const { deployer } = site;
      const install = () => deployer.reconcile(old, { skipHelmHooks: true });
      await install();
      const deaths = await eachDeath(
        site,
        (doomed) =>
          what === "a delete" ? doomed.delete(site.ref) : doomed.reconcile(next, { skipHelmHooks: true }),
        () => expectNoOrphan(site, expect).then(install),
      );
      expect(deaths).toBeGreaterThan(10);
    },
  );
});

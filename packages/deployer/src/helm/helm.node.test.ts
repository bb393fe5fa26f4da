import { join } from "node:path";
import { sharedCluster } from "@longshore/testing";
import { describe, expect, it, type TestContext } from "vitest";
import { chartYaml, helms } from "../../test/helm.js";
import { cluster, helmSite } from "../../test/helm-site.js";

const { image } = sharedCluster({ node: "real" });

async function siteOf(
  context: TestContext,
  ...rest: Parameters<typeof helmSite> extends [unknown, ...infer Rest] ? Rest : never
) {
  const site = await helmSite(context, ...rest);
  context.onTestFinished(
    async () => void (await cluster.delete({ apiVersion: "v1", kind: "Namespace", name: site.namespace })),
  );
  return site;
}

const migration = () => ({
  "Chart.yaml": chartYaml("shop"),
  "templates/app.yaml":
    'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: app}\ndata: {schema: "{{ .Values.schema }}"}',
  "templates/hooks.yaml": `
apiVersion: v1
kind: ConfigMap
metadata:
  name: script
  annotations: {helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-weight: "-1", helm.sh/hook-delete-policy: hook-succeeded}
data: {SCHEMA: "{{ .Values.schema }}"}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-output-log-policy: hook-succeeded, helm.sh/hook-delete-policy: hook-failed}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: migrate
          image: ${image}
          envFrom: [{configMapRef: {name: script}}]
          command: [sh, -c, 'if [ $SCHEMA = 1 ]; then echo migrated to 1; else echo no way to $SCHEMA; exit 3; fi']
`,
});

describe.concurrent("on a real node", () => {
  it("a hook's Job runs to its end, and its failure keeps the upgrade from being applied", async (context) => {
    const site = await siteOf(context, migration);
    await site.deploy({ values: { schema: 1 } });
    expect(site.events.map(({ message }) => message)).toContainEqual(
      expect.stringContaining("migrated to 1"),
    );
    expect(await site.get("ConfigMap", "script")).toBeUndefined();

    await expect(site.deploy({ values: { schema: 2 } })).rejects.toMatchObject({
      code: "RELEASE_HOOK_FAILED",
      message: expect.stringContaining("no way to 2"),
    });
    expect((await site.get("ConfigMap", "app"))?.data).toEqual({ schema: "1" });
    expect((await site.history.list()).map(({ status }) => status)).toEqual(["deployed", "failed"]);
  });

  it.for(helms)(
    "the chart of Helm $major's `helm create` becomes ready unmodified",
    async (helm, context) => {
      const site = await siteOf(context, () => ({}), helm);
      const chart = join(site.chart, "web");
      await helm.run(["create", chart]);
      const [, repository, tag] = /^(.*):(.*)$/.exec(image) ?? [];
      // The image is a busybox, which serves no page to probe.
      const probe = { httpGet: null, exec: { command: ["true"] }, periodSeconds: 1 };
      const values = { image: { repository, tag }, livenessProbe: null, readinessProbe: probe };

      const { notes } = await site.deploy({ chart, values });
      expect((await site.get("Deployment", "shop-web"))?.status).toMatchObject({ readyReplicas: 1 });
      expect(notes).toContain(`--namespace ${site.namespace}`);
      expect(await site.get("Pod", "shop-web-test-connection")).toBeUndefined();
      expect((await site.deploy({ chart, values })).outcome).toBe("unchanged");
    },
  );
});

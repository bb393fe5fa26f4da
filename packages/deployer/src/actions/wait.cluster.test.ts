import type { Manifest } from "@longshore/kube";
import { simulate } from "@longshore/testing";
import { describe } from "vitest";
import {
  chartFiles,
  configMap,
  deployment,
  hookOn,
  job,
  service,
  webhookIn,
  widgets,
} from "../../test/objects.js";
import { eventually, failureOf, type Site, test, timeoutOf, untilRefused } from "../../test/release.js";
import { scratchFolder } from "../../test/scratch-files.js";
import type { ReleaseSpec } from "../index.js";

const warnings = ({ events }: Site) =>
  events.filter(({ type }) => type === "kube.warning").map(({ message }) => message);

const ingress = (ingressClassName: string): Manifest => ({
  apiVersion: "networking.k8s.io/v1",
  kind: "Ingress",
  metadata: { name: "web" },
  spec: { ingressClassName, defaultBackend: { service: { name: "web", port: { number: 80 } } } },
});

/** Reads settings as a user would paste them from a message. */
const pasted = (text: string) => JSON.parse(`{${text.replace(/\b(overrides|readiness): /g, '"$1": ')}}`);

/** A reconcile on the site's clock, which the test can advance. */
const start = (site: Site, spec: ReleaseSpec, signal?: AbortSignal) =>
  site.deployerWith({ clock: site.clock }).reconcile(spec, { signal });

/** The message of a reconcile that times out after this event. */
const timeoutMessage = async (site: Site, spec: ReleaseSpec, event: RegExp) =>
  (await timeoutOf(site, start(site, spec), event)).message;

const webhookFor = ({ namespace }: Site, rules: object[] = []) => webhookIn(namespace, { rules });

describe.concurrent("a timeout", () => {
  test("of a hook says how to leave it out", async ({ site, expect, onTestFinished }) => {
    const hook = job("migrate", {
      metadata: hookOn("pre-install"),
      annotations: simulate({ fault: "hang" }),
    });
    const spec = {
      ...site.ref,
      chart: await scratchFolder(chartFiles([hook, configMap("web")]), { onTestFinished }),
    };
    expect(await timeoutMessage(site, spec, /^kube.pending Job/)).toMatch(
      /To skip this wait, leave the hook out with a transform, or pass skipHelmHooks: true/s,
    );
    await site.deployer.reconcile({
      ...spec,
      transform: (objects) => objects.filter(({ kind }) => kind !== "Job"),
    });
  });

  test("of an export names the export to remove", async ({ site, expect }) => {
    const from = { apiVersion: "v1", kind: "ConfigMap", name: "web" };
    const spec = {
      ...site.ref,
      manifests: [configMap("web")],
      exports: { url: { from, path: ".data.url" } },
    };
    expect(await timeoutMessage(site, spec, /^release.checkpoint .*export/)).toMatch(
      /To skip this wait, remove "url" from exports/s,
    );
  });

  test("of an object that a webhook refuses gives the setting that leaves it out", async ({
    site,
    expect,
  }) => {
    const { namespace, ref } = site;
    const webhook = webhookFor(site, [
      { apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["configmaps"] },
    ]);
    await site.deployer.reconcile({ ...ref, manifests: [webhook] });
    const refused = configMap("web", {}, { namespace });
    await untilRefused(site, refused);
    const spec = { ...ref, manifests: [webhook, refused] };
    const message = await timeoutMessage(site, spec, /^release.checkpoint .*deferred/);
    const [, setting = ""] = /To skip this wait, set (.*), which/s.exec(message) ?? [];
    expect(setting).toContain('"name":"web"');
    await site.deployer.reconcile({ ...spec, ...pasted(setting) });
  });
});

describe.concurrent("a release", () => {
  test("warns and goes on where the cluster lacks what an object waits for", async ({ site, expect }) => {
    const autoscaler = {
      apiVersion: "autoscaling/v2",
      kind: "HorizontalPodAutoscaler",
      metadata: { name: "web" },
      spec: { maxReplicas: 2, scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" } },
    };
    await site.deployer.reconcile({
      ...site.ref,
      manifests: [deployment("web"), ingress("absent"), autoscaler],
    });
    expect(warnings(site).sort()).toEqual([
      expect.stringMatching(/HorizontalPodAutoscaler .* no metrics API metrics.k8s.io/),
      expect.stringMatching(/Ingress .* no IngressClass absent/),
    ]);
  });

  test("that times out gives the setting that skips the wait", async ({ site, expect }) => {
    const { namespace, ref } = site;
    const ingressClass = {
      apiVersion: "networking.k8s.io/v1",
      kind: "IngressClass",
      metadata: { name: namespace },
      spec: { controller: "example.com/none" },
    };
    const spec = { ...ref, manifests: [ingressClass, ingress(namespace)], timeout: "10m" };
    const message = await timeoutMessage(site, spec, /no external address/);
    const [, setting = ""] = /To skip this wait, set (.*), or readiness: false/.exec(message) ?? [];
    expect(setting).toContain('"kind":"Ingress"');
    await site.deployer.reconcile({ ...spec, ...pasted(setting) });
  });

  test("gives the check for an object whose status stays missing", async ({ site, expect }) => {
    const { crd, widget } = widgets(site.namespace);
    Object.assign(crd.spec.versions[0], { subresources: { status: {} } });
    const spec = { ...site.ref, manifests: [crd, widget("a")] };
    const stop = new AbortController();
    const run = failureOf(start(site, spec, stop.signal));
    await site.reported(/has not reported/);
    site.clock.skip("5s");
    const setting = await eventually(() => /In a release: (.*)/.exec(warnings(site).join())?.[1]);
    stop.abort();
    await run;
    expect(await site.deployer.reconcile({ ...spec, ...pasted(setting) })).toHaveProperty("revision");
  });

  test("with readiness: false does not wait for the pods behind a webhook", async ({ site, expect }) => {
    const { namespace, ref } = site;
    const manifests = [deployment("hook", { image: "hook:missing" }), service("hook"), webhookFor(site)];
    await site.deployer.reconcile({ ...ref, manifests, readiness: false });
    expect(site.objectWrites()).toContain(`apply ValidatingWebhookConfiguration ${namespace}`);
  });

  test("that is unchanged waits only for containers that have yet to stay up", async ({ site, expect }) => {
    const { ref, clock, events } = site;
    const spec = { ...ref, manifests: [deployment("web")] };
    await site.deployer.reconcile(spec);
    events.length = 0;
    await site.deployer.reconcile(spec);
    expect(events.filter(({ type }) => type.startsWith("kube."))).toEqual([]);

    // The shared node reports its containers as a minute old.
    const run = start(site, { ...spec, readiness: { stableFor: "5m" } });
    await site.reported(/must stay up for 5m/);
    clock.skip("5m");
    await run;
  });
});

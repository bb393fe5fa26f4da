import { rm, writeFile } from "node:fs/promises";
import { devNull } from "node:os";
import { join } from "node:path";
import { isLongshoreError, LongshoreError } from "@longshore/core";
import { packChart } from "@longshore/helm/internal";
import { type ClusterView, serveClusterView } from "./cluster-view.js";
import { lostWhiteSpace, paddingFor, probesFor, readProbed } from "./helm-probes.js";
import { helmMajor, runHelm } from "./helm-program.js";
import { clusterReads } from "./cluster-reads.js";
import type { ChartRenderer, RenderRequest, RenderResult } from "./renderer.js";
import { createTempFolder } from "./temp-folder.js";

/** Renders with `helm template`. */
export function helmTemplate(command: string): ChartRenderer {
  let major: number | undefined;

  async function serverFlags(signal?: AbortSignal): Promise<string[]> {
    major ??= await helmMajor(command, signal);
    // Helm 3 asks for the capabilities only with --validate, which Helm 4 refuses beside --dry-run.
    return major === 3 ? ["--dry-run=server", "--validate"] : ["--dry-run=server"];
  }

  return {
    async render(request) {
      const reads = clusterReads(request.files, request.values);
      const online = reads.capabilities || reads.lookup;
      const flags = online
        ? await serverFlags(request.signal)
        : [`--kube-version=${request.capabilities.version.gitVersion}`];
      const folder = await createTempFolder();
      let view: ClusterView | undefined;
      try {
        if (online) view = await serveClusterView(request);
        return await template({ command, flags, folder, view }, request);
      } finally {
        view?.close();
        await rm(folder, { recursive: true, force: true });
      }
    },
  };
}

const SCHEMA = /^(charts\/[^/]+\/)*values\.schema\.json$/;

async function template(
  invocation: { command: string; flags: string[]; folder: string; view?: ClusterView },
  request: RenderRequest,
  padded = false,
): Promise<RenderResult> {
  const { command, flags, folder, view } = invocation;
  const { files, values, release, skipSchemaValidation, signal } = request;
  const chart = join(folder, "chart.tgz");
  const kubeconfig = join(folder, "kubeconfig");
  // Helm has a flag for this only from 3.16 on.
  const given = [...files].filter(([path]) => !(skipSchemaValidation && SCHEMA.test(path)));
  await Promise.all([
    writeFile(
      chart,
      await packChart(
        new Map([...given, ...probesFor(files, release.revision), ...(padded ? paddingFor(files) : [])]),
      ),
    ),
    writeFile(kubeconfig, JSON.stringify(view ? kubeconfigFor(view.url) : {}), { mode: 0o600 }),
  ]);

  const args = [
    "template",
    "--debug",
    "--skip-crds",
    "--values=-",
    `--namespace=${release.namespace}`,
    ...flags,
  ];
  if (release.isUpgrade) args.push("--is-upgrade");
  const { stdout, stderr } = await runHelm(command, [...args, "--", release.name, chart], {
    input: asYamlSafeJson(values),
    env: {
      KUBECONFIG: kubeconfig,
      KUBECACHEDIR: devNull,
      HELM_PLUGINS: join(folder, "plugins"),
      HELM_QPS: "10000",
      HELM_BURST_LIMIT: "10000",
    },
    signal,
  });

  const result = readProbed(stdout);
  if (result) return lostWhiteSpace(stdout) ? template(invocation, request, true) : result;
  // An old helm fails on our flags, or on the probes, in words that would not help.
  await helmMajor(command, signal);
  throw renderError(view ? stderr.replaceAll(view.url, "/") : stderr, view?.failure);
}

function kubeconfigFor(server: string): unknown {
  const name = "longshore";
  return {
    "current-context": name,
    clusters: [{ name, cluster: { server } }],
    contexts: [{ name, context: { cluster: name } }],
  };
}

/** JSON is YAML, except for characters that go-yaml refuses or takes for line breaks. */
function asYamlSafeJson(value: unknown): string {
  const escape = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value).replace(/[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g, escape);
}

function renderError(stderr: string, refusal: unknown): LongshoreError {
  // Debug lines come before the error, and Helm 3 repeats it afterwards with a stack trace.
  const said = (/^Error: ([^]*?)(?=^helm\.go:\d+: |^level=|$(?![^]))/m.exec(stderr)?.[1] ?? stderr).trim();
  if (said.includes("values don't meet the specifications")) {
    return new LongshoreError("CHART_VALUES_INVALID", said);
  }
  const advice =
    said.includes("missing in charts/ directory") && !said.includes("helm dependency build")
      ? " Run `helm dependency build` on it."
      : "";
  const retryable = isLongshoreError(refusal) && refusal.retryable;
  return new LongshoreError("CHART_RENDER_FAILED", (said || "helm printed nothing.") + advice, { retryable });
}

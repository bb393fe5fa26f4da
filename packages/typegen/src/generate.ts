import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { type CommandResult, isLongshoreError, LongshoreError, messageOf } from "@longshore/core";
import { codeOf, ignoreCodes, plural } from "@longshore/core/internal";
import { loadManifests } from "@longshore/deployer/internal/manifests";
import type { ChartSource } from "@longshore/helm";
import { inspectChart } from "@longshore/helm/internal/inspect";
import { connectCluster, type Manifest } from "@longshore/kube";
import { CRD, customKinds } from "./custom-resources.js";
import { BANNER, printKinds, printValues, typeName } from "./print.js";
import { valuesShape } from "./values.js";

interface OutputOptions {
  name?: string;
  out?: string;
}

interface ChartOptions extends OutputOptions {
  repo?: string;
  chartVersion?: string;
}

interface CrdOptions extends OutputOptions {
  cluster?: boolean;
  context?: string;
  group?: string[];
}

const usageError = (message: string, cause?: unknown) => new LongshoreError("CLI_USAGE", message, { cause });

/** `longshore types chart`. */
export async function generateValues(
  reference: string,
  { name = "Values", out, ...options }: ChartOptions,
  signal?: AbortSignal,
): Promise<CommandResult> {
  checkName(name);
  const inspected = await inspectChart(chartSource(reference, options), { signal }).catch(
    (error: unknown) => {
      if (!isLongshoreError(error) || error.subject !== reference || codeOf(error.cause) !== "ENOENT")
        throw error;
      // The library's advice is for a program, and names no flag.
      const message = `There is no chart at ${resolve(reference)}. For a chart in a repository, add --repo URL.`;
      throw new LongshoreError("CHART_NOT_FOUND", message, { subject: reference, cause: error.cause });
    },
  );
  const { metadata } = inspected.chart;
  const subject = `the chart ${metadata.name} ${metadata.version}`;
  const shape = { ...valuesShape(inspected), description: `The values of ${subject}.` };
  return deliver(await printValues(name, shape), out, `${name}, for the values of ${subject},`);
}

/** `longshore types crds`. */
export async function generateCrds(
  sources: readonly string[],
  { name = "CustomResource", out, context, cluster = context !== undefined, group: groups }: CrdOptions,
  signal?: AbortSignal,
): Promise<CommandResult> {
  checkName(name);
  if (sources.length === 0 && !cluster)
    throw usageError("Name the files that hold the CRDs, or pass --cluster.");
  const objects = [
    ...(cluster ? await listCrds(context, signal) : []),
    ...(await loadManifests(sources, { signal })).map(({ object }) => object),
  ];
  const kinds = customKinds(objects, groups);
  if (kinds.length === 0) {
    const subject = [...(cluster ? ["the cluster"] : []), ...sources].join(", ");
    const which = groups ? ` of the group ${groups.join(" or ")}` : "";
    const message = `There is no CustomResourceDefinition${which} with a served version in ${subject}. Only ${CRD.apiVersion} is read.`;
    throw new LongshoreError("MANIFEST_EMPTY", message, { subject });
  }
  return deliver(await printKinds(name, kinds), out, `${name}, a union of ${plural(kinds.length, "type")},`);
}

function checkName(name: string): void {
  if (name === "" || typeName(name) !== name)
    throw usageError("--name takes letters and digits in PascalCase, such as WebValues.");
}

function chartSource(reference: string, { repo, chartVersion: version }: ChartOptions): ChartSource {
  if (repo !== undefined) return { repository: repo, name: reference, version };
  if (version === undefined) return reference;
  if (reference.includes("://")) return { url: reference, version };
  const [, repository, name] = /^([^/.][^/]*)\/([^/]+)$/.exec(reference) ?? [];
  if (repository && name && !existsSync(reference)) return { repository, name, version };
  throw usageError(
    `--chart-version is for a chart in a repository, and ${reference} is a path. Add --repo, or drop it.`,
  );
}

async function listCrds(context: string | undefined, signal?: AbortSignal): Promise<Manifest[]> {
  const cluster = await connectCluster({ context });
  try {
    return await cluster.list(CRD, { signal });
  } finally {
    await cluster.close();
  }
}

async function deliver(code: string, file: string | undefined, what: string): Promise<CommandResult> {
  if (file === undefined) return { text: code };
  const cannotWrite = (error: unknown) => {
    throw usageError(`Cannot write ${file}: ${messageOf(error)}`, error);
  };
  const earlier = await readFile(file, "utf8").catch(ignoreCodes("ENOENT")).catch(cannotWrite);
  if (earlier && !earlier.includes(BANNER))
    throw usageError(
      `${file} was not written by longshore types, so it is left as it is. Choose another --out, or delete it.`,
    );
  await mkdir(dirname(file), { recursive: true })
    .then(() => writeFile(file, code))
    .catch(cannotWrite);
  return { text: `Wrote ${what} to ${file}.`, data: { file } };
}

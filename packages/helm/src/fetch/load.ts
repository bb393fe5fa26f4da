import { createReadStream, existsSync } from "node:fs";
import { stat } from "node:fs/promises";
import { resolve } from "node:path";
import { invalidInput, is, isLongshoreError, LongshoreError, messageOf } from "@longshore/core";
import { codeOf, mapConcurrent, throwIfAborted } from "@longshore/core/internal";
import { unpackChart } from "../chart/archive.js";
import { type LoadedChart, openChart } from "../chart/files.js";
import { readFolder } from "../chart/folder.js";
import { type Budget, createBudget, invalidChart, MAX_CHART_BYTES, tooLarge } from "../chart/limits.js";
import type { ChartFiles } from "../chart/types.js";
import { checkVersion, type MissingDependency, missingDependencies } from "./dependencies.js";
import { findRepository, type HelmRepository } from "./helm-config.js";
import { withoutLogin } from "./login.js";
import {
  type ChartSource,
  chartSourceIssues,
  type FetchOptions,
  type RemoteChart,
  type RepositoryChart,
  SCHEME,
} from "./source.js";

const DOWNLOADS = 4;

/** Reads a chart into memory, with the dependencies that its `charts/` lacks. Nothing is written. */
export async function loadChart(source: ChartSource, options: FetchOptions = {}): Promise<LoadedChart> {
  is.throwIfInvalid("a chart", chartSourceIssues(source));
  return load(source, createBudget(describe(source)), options, []);
}

/** `dependents` are the directories that led to this one through `file://`. */
async function load(
  source: ChartSource,
  budget: Budget,
  options: FetchOptions,
  dependents: readonly string[],
): Promise<LoadedChart> {
  let content: Uint8Array | ChartFiles;
  try {
    content = await fetchChart(withoutLogin(source), budget, options);
  } catch (error) {
    throwIfAborted(options.signal);
    throw fetchError(budget.subject, error);
  }
  // `helm package` puts every dependency in. A downloaded archive is not trusted to name servers or directories.
  if (content instanceof Uint8Array) return openChart(await unpackChart(content, budget), budget);

  const chart = await openChart(content, budget);
  const folder = typeof source === "string" && !SCHEME.test(source) ? resolve(source) : undefined;

  async function loadDependency(dependency: MissingDependency): Promise<[string, Uint8Array][]> {
    const { name, version, repository } = dependency;
    let from: ChartSource = { repository, name, version };
    if (repository.startsWith("file://")) {
      if (folder === undefined)
        throw invalidChart(
          budget.subject,
          `its dependency ${name} is at a file:// path, which only a local directory may name.`,
        );
      from = resolve(folder, repository.slice("file://".length));
      if (from === folder || dependents.includes(from))
        throw invalidChart(budget.subject, `its dependency ${name} leads back to it through file:// paths.`);
    }
    const subject = `${describe(from)} (a dependency of ${chart.metadata.name})`;
    is.throwIfInvalid(`the chart ${subject}`, chartSourceIssues(from));
    const { files, metadata } = await load(from, { ...budget, subject }, options, [
      ...dependents,
      folder ?? "",
    ]);
    checkVersion(dependency, metadata, subject);
    return [...files].map(([path, data]) => [`charts/${name}-${metadata.version}.tgz.d/${path}`, data]);
  }

  const missing = missingDependencies(chart, budget.subject);
  if (missing.length === 0) return chart;
  const added = await mapConcurrent(missing, DOWNLOADS, loadDependency);
  return openChart(new Map([...chart.files, ...added.flat()]), budget);
}

async function fetchChart(
  source: ChartSource,
  budget: Budget,
  options: FetchOptions,
): Promise<Uint8Array | ChartFiles> {
  if (source instanceof Uint8Array) return source;
  if (typeof source !== "string") return fetchRemote(source, budget.subject, options);
  if (SCHEME.test(source)) return fetchRemote({ url: source }, budget.subject, options);

  // As for helm, a path that exists wins over a repository of that name.
  const [, repository, name] = /^([^/.][^/]*)\/([^/]+)$/.exec(source) ?? [];
  if (repository && name && !existsSync(source) && (await findRepository(repository)))
    return fetchRemote({ repository, name }, budget.subject, options);
  return readPath(source, budget, options.signal);
}

async function fetchRemote(
  given: RemoteChart | RepositoryChart,
  subject: string,
  options: FetchOptions,
): Promise<Uint8Array | ChartFiles> {
  let remote = given;
  let added: HelmRepository | undefined;
  if ("repository" in given && !SCHEME.test(given.repository)) {
    added = await findRepository(given.repository);
    const message = `expected a URL, or the name of a repository from \`helm repo add\`. There is none named ${given.repository}`;
    if (!added) throw invalidInput(`the chart ${subject}`, [{ path: "chart.repository", message }]);
    remote = withoutLogin({ ...given, repository: added.url }) as RepositoryChart;
  }

  const { version, credentials, ca } = remote;
  const url = "url" in remote ? remote.url : `${remote.repository.replace(/\/+$/, "")}/${remote.name}`;
  const chart = { url, version, credentials, ca };
  const scheme = SCHEME.exec(url)?.[1]?.toLowerCase();
  const provider = options.chartProviders?.find((candidate) => candidate.scheme === scheme);
  if (provider) return provider.fetch(chart, { signal: options.signal });
  if (scheme === "oci") return (await import("./oci.js")).pullChart(chart, options);
  if (scheme === "http" || scheme === "https") {
    added ??= await findRepository(url);
    return (await import("./repository.js")).downloadChart(remote, added, options);
  }
  const message = `nothing fetches ${scheme ?? ""}:// URLs. Use oci:// or https://, or add one of chartProviders`;
  throw invalidInput(`the chart ${subject}`, [{ path: "", message }]);
}

async function readPath(
  path: string,
  budget: Budget,
  signal?: AbortSignal,
): Promise<Uint8Array | ChartFiles> {
  if ((await stat(path)).isDirectory()) return readFolder(path, budget, signal);
  const chunks = (await createReadStream(path, { signal, end: MAX_CHART_BYTES }).toArray()) as Buffer[];
  const archive = Buffer.concat(chunks);
  if (archive.length > MAX_CHART_BYTES) throw tooLarge(path);
  return archive;
}

/** A source for errors, without the password or the signed query that a URL may hold. */
function describe(source: ChartSource): string {
  if (source instanceof Uint8Array) return "given as bytes";
  if (typeof source !== "string")
    return "url" in source ? describe(source.url) : `${source.name} in ${describe(source.repository)}`;
  return SCHEME.test(source) ? source.replace(/\/\/[^/]*@/, "//").replace(/\?.*/, "") : source;
}

function fetchError(subject: string, cause: unknown): unknown {
  if (isLongshoreError(cause) && !cause.code.startsWith("REGISTRY_")) return cause;
  if (codeOf(cause) === "ENOENT") {
    const message = `The chart ${subject} was not found: ${messageOf(cause)}. A relative path starts at ${process.cwd()}. For a chart in a repository, give { repository, name }, or add the repository with \`helm repo add\`.`;
    return new LongshoreError("CHART_NOT_FOUND", message, { subject, cause });
  }
  const code = codeOf(cause) === "REGISTRY_NOT_FOUND" ? "CHART_NOT_FOUND" : "CHART_FETCH_FAILED";
  const retryable = isLongshoreError(cause) && cause.retryable;
  return new LongshoreError(code, `Cannot fetch the chart ${subject}: ${messageOf(cause)}`, {
    subject,
    retryable,
    cause,
  });
}

import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { invalidInput, is, isLongshoreError, LongshoreError, messageOf } from "@longshore/core";
import { codeOf, throwIfAborted } from "@longshore/core/internal";
import type { CredentialsOption, RegistryClient, RegistryEvent } from "@longshore/registry";
import { unpackChart } from "./archive.js";
import { type Chart, openChart } from "./chart.js";
import { readFolder } from "./folder.js";
import { type Budget, createBudget, MAX_CHART_BYTES, tooLarge } from "./limits.js";
import { withoutLogin } from "./login.js";
import type { ChartFiles } from "./renderer.js";
import { type ChartProvider, type ChartSource, chartSourceIssues, SCHEME } from "./source.js";

/** Who fetches charts. */
export interface SourceOptions {
  /** For `oci://`. Default: a client with the default options and the shared cache, closed after each fetch. */
  registry?: RegistryClient;
  /** For `oci://`, ahead of the client's own. */
  registryCredentials?: CredentialsOption;
  /** The first whose scheme fits is asked. */
  chartProviders?: readonly ChartProvider[];
}

/** What each way of fetching takes. */
export interface FetchOptions extends SourceOptions {
  signal?: AbortSignal;
  onEvent?: (event: RegistryEvent) => void;
}

/** Reads a chart into memory. */
export async function loadChart(source: ChartSource, options: FetchOptions = {}): Promise<Chart> {
  is.throwIfInvalid("a chart", chartSourceIssues(source));
  const budget = createBudget(describe(source));
  let content: Uint8Array | ChartFiles;
  try {
    content = await fetchChart(withoutLogin(source), budget, options);
  } catch (error) {
    throwIfAborted(options.signal);
    throw fetchError(budget.subject, error);
  }
  return openChart(content instanceof Uint8Array ? await unpackChart(content, budget) : content, budget);
}

async function fetchChart(
  source: ChartSource,
  budget: Budget,
  options: FetchOptions,
): Promise<Uint8Array | ChartFiles> {
  if (source instanceof Uint8Array) return source;
  if (typeof source === "string" && !SCHEME.test(source)) return readPath(source, budget, options.signal);

  const remote = typeof source === "string" ? { url: source } : source;
  const { version, credentials, ca } = remote;
  const url = "url" in remote ? remote.url : `${remote.repository.replace(/\/+$/, "")}/${remote.name}`;
  const chart = { url, version, credentials, ca };
  const scheme = SCHEME.exec(url)?.[1]?.toLowerCase();
  const provider = options.chartProviders?.find((candidate) => candidate.scheme === scheme);
  if (provider) return provider.fetch(chart, { signal: options.signal });
  if (scheme === "oci") return (await import("./oci.js")).pullChart(chart, options);
  if (scheme === "http" || scheme === "https")
    return (await import("./repository.js")).downloadChart(remote, options);
  const message = `nothing fetches ${scheme ?? ""}:// URLs. Use oci:// or https://, or add one of chartProviders`;
  throw invalidInput(`the chart ${budget.subject}`, [{ path: "", message }]);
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
    const message = `The chart ${subject} was not found: ${messageOf(cause)}. A relative path starts at ${process.cwd()}. For a chart in a repository, give { repository, name }.`;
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

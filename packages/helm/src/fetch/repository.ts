import { invalidInput, isLongshoreError, LongshoreError } from "@longshore/core";
import { isRecord, sha256 } from "@longshore/core/internal";
import { createHttpClient } from "@longshore/net";
import { parseDocuments } from "@longshore/yaml";
import { MAX_CHART_BYTES } from "../chart/limits.js";
import { type HelmRepository, tlsOptions } from "./helm-config.js";
import { pullChart } from "./oci.js";
import type { ChartAccess, FetchOptions, RemoteChart, RepositoryChart } from "./source.js";
import { pickVersion } from "./versions.js";

interface IndexEntry {
  version: string;
  url: string;
  digest: unknown;
}

/**
 * The archive of a chart at a URL, or in a Helm repository, whose index is read anew each time. `added` is what
 * `helm repo add` stored for it, which fills in for what the caller left out.
 */
export async function downloadChart(
  given: RemoteChart | RepositoryChart,
  added: HelmRepository | undefined,
  options: FetchOptions,
): Promise<Uint8Array> {
  const { signal, onEvent } = options;
  const chart = { ...given, credentials: given.credentials ?? added?.credentials };
  const passCredentials =
    ("repository" in given ? given.passCredentials : undefined) ??
    (!given.credentials && added?.passCredentials);
  const http = createHttpClient({ ca: chart.ca, hosts: added && (await tlsOptions(added)) });
  const get = async (url: URL | string, credentials: ChartAccess["credentials"]) =>
    (await http.get(url, { credentials, maxSize: MAX_CHART_BYTES, signal, onEvent })).body;

  try {
    if ("url" in chart) {
      if (chart.version === undefined) return await get(chart.url, chart.credentials);
      const message = "an archive has one version. For a repository, give { repository, name, version }";
      throw invalidInput("a chart", [{ path: "chart.version", message }]);
    }

    const index = new URL(chart.repository);
    index.pathname = index.pathname.replace(/(\/+(index\.yaml)?)?$/, "/index.yaml");
    const subject = `${chart.name} in ${index.origin}${index.pathname}`;
    const entries = entriesOf((await get(index, chart.credentials)).toString(), chart.name, subject);
    const version = pickVersion(
      entries.map((entry) => entry.version),
      chart.version,
      subject,
    );
    const entry = entries.find((candidate) => candidate.version === version) as IndexEntry;

    if (entry.url.startsWith("oci://")) {
      return await pullChart(
        { url: entry.url, credentials: passCredentials ? chart.credentials : undefined },
        options,
      );
    }
    const url = http.resolveTarget(index, entry.url);
    const sameServer = url.origin === index.origin;
    // As in Helm, a repository's query, which is often a token, goes along to what it names by a relative URL.
    if (!URL.canParse(entry.url) && sameServer) url.search ||= index.search;
    const trusted = sameServer || passCredentials;
    return verified(await get(url, trusted ? chart.credentials : undefined), entry, subject);
  } finally {
    await http.close();
  }
}

function verified(archive: Buffer, { digest, version }: IndexEntry, subject: string): Buffer {
  const expected = typeof digest === "string" ? /^(?:sha256:)?([\da-f]{64})$/i.exec(digest)?.[1] : undefined;
  if (!expected || sha256(archive) === expected.toLowerCase()) return archive;
  const message = `Version ${version} of the chart ${subject} does not have the digest that the index gives. It was altered, or replaced without \`helm repo index\`.`;
  throw new LongshoreError("CHART_DIGEST_MISMATCH", message, { subject });
}

function entriesOf(index: string, name: string, subject: string): IndexEntry[] {
  const charts = parseIndex(excerpt(index, name)) ?? parseIndex(index);
  if (!charts) {
    const message = `Cannot fetch the chart ${subject}: that is not the index of a Helm repository. Check the repository's URL.`;
    throw new LongshoreError("CHART_FETCH_FAILED", message, { subject });
  }
  const entries = Object.hasOwn(charts, name) ? charts[name] : undefined;
  if (!Array.isArray(entries)) {
    const names = Object.keys(charts);
    const others = names.length > 0 && names.length <= 20 ? ` It has ${names.join(", ")}.` : "";
    throw new LongshoreError("CHART_NOT_FOUND", `There is no chart ${subject}.${others}`, { subject });
  }
  return entries.filter(isRecord).flatMap(({ version, urls, digest }) => {
    const url: unknown = Array.isArray(urls) ? urls[0] : undefined;
    return typeof url === "string" ? [{ version: String(version), url, digest }] : [];
  });
}

/** One chart's part of an index as helm writes it. A large repository's whole index takes seconds to parse. */
function excerpt(index: string, name: string): string {
  const start = index.indexOf(`\n  ${name}:\n`);
  if (start === -1) return "";
  const rest = index.slice(start + 1);
  const end = rest.search(/\n(?: {2})?[^\s#-]/);
  return `entries:\n${end === -1 ? rest : rest.slice(0, end)}`;
}

function parseIndex(text: string): Record<string, unknown> | undefined {
  try {
    const index = parseDocuments(text, "index.yaml", { round: true, lenient: true })[0]?.value;
    return isRecord(index) && isRecord(index.entries) ? index.entries : undefined;
  } catch (error) {
    if (isLongshoreError(error)) return undefined;
    throw error;
  }
}

import {
  defineExtensionPoint,
  type ExtensionPoint,
  type InputIssue,
  is,
  type MaybeSecret,
} from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import type { CredentialsOption, RegistryClient, RegistryEvent } from "@longshore/registry";
import type { ChartFiles } from "../chart/types.js";

/** How to get at a server of charts. */
export interface ChartAccess {
  /** They are sent to this server alone. For `oci://` the default is the registry client's, and then Docker's. */
  credentials?: { username: MaybeSecret; password: MaybeSecret } | { token: MaybeSecret };
  /** A certificate authority to trust too, in PEM. For `oci://`, set it on the registry client. */
  ca?: string;
}

/** A chart at a URL: `oci://`, an archive over HTTP, or the scheme of a {@link ChartProvider}. */
export interface RemoteChart extends ChartAccess {
  url: string;
  /** A version or a range, where the URL names none. Default: the newest that is not a pre-release. */
  version?: string;
}

/** A chart in a Helm repository, or under an `oci://` path. */
export interface RepositoryChart extends ChartAccess {
  /** A URL, or the name that `helm repo add` gave it. */
  repository: string;
  name: string;
  /** A version or a range. Default: the newest that is not a pre-release. */
  version?: string;
  /** Sends the credentials also to another server that the repository's index names. */
  passCredentials?: boolean;
}

/**
 * Where a chart comes from. A string is a URL, the path of a directory or an archive, or else `repository/chart` for a
 * repository from `helm repo add`. Bytes are an archive.
 */
export type ChartSource = string | Uint8Array | RemoteChart | RepositoryChart;

/** Fetches charts from somewhere that Longshore does not know. */
export interface ChartProvider {
  /** Of the URLs that it takes: `s3` for `s3://bucket/web`. It may be one of the built-in ones. */
  readonly scheme: string;
  /** Gives a packaged chart, or the files of one. */
  fetch(chart: RemoteChart, options: { signal?: AbortSignal }): Promise<Uint8Array | ChartFiles>;
}

/** Where a plugin offers a source of charts to the `kubernetes()` plugins of its stack. */
export const chartProviders: ExtensionPoint<ChartProvider> = /* @__PURE__ */ defineExtensionPoint(
  "longshore.deployer.chartProviders",
);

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

/** How a URL starts. One letter would be a drive on Windows. */
export const SCHEME = /^([a-z][a-z\d+.-]+):\/\//i;

const url = is.rule(
  (value) => typeof value === "string" && SCHEME.test(value),
  "a URL, such as https://… or oci://…",
);
const login = is.object({ username: is.stringOrSecret, password: is.stringOrSecret }, "username", "password");
const bearer = is.object({ token: is.stringOrSecret }, "token");

const access: is.Validators<ChartAccess> = {
  credentials: (value, path) => (isRecord(value) && "token" in value ? bearer : login)(value, path),
  ca: is.nonEmptyString,
};
const remote = is.object(
  { ...access, url, version: is.nonEmptyString } satisfies is.Validators<RemoteChart>,
  "url",
);
const inRepository = is.object(
  {
    ...access,
    repository: is.nonEmptyString,
    name: is.nonEmptyString,
    version: is.nonEmptyString,
    passCredentials: is.boolean,
  } satisfies is.Validators<RepositoryChart>,
  "repository",
  "name",
);

/** What is wrong with the shape of a source. It reads nothing. */
export function chartSourceIssues(source: unknown, path = "chart"): InputIssue[] {
  if (source instanceof Uint8Array) return [];
  const address = isRecord(source) ? (source.url ?? source.repository) : source;
  // The parser's own error would quote it, password and all.
  if (typeof address === "string" && /^(https?|oci):\/\//i.test(address) && !URL.canParse(address))
    return [{ path, message: "is not a valid URL. If it has a password, give that as credentials" }];
  if (typeof source === "string" && source !== "") return [];
  if (!isRecord(source) || !("url" in source || "repository" in source)) {
    return [{ path, message: "expected a path, a URL, bytes, { url } or { repository, name }" }];
  }
  const issues = ("url" in source ? remote : inRepository)(source, path);
  if (source.ca !== undefined && /^oci:/i.test(String(address))) {
    const message = "for oci://, give it to createRegistryClient, and that client as `registry`";
    issues.push({ path: `${path}.ca`, message });
  }
  return issues;
}

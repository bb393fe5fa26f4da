// Shared between Longshore's own packages, which pin each other's exact version. Not a public API.
export {
  authorizationOf,
  createHttpClient,
  type HttpClient,
  type HttpContext,
  type HttpCredentials,
  type HttpDocument,
  type HttpEvent,
  type HttpGetOptions,
  readBody,
  type RegistryRetryEvent,
  type RegistryWarningEvent,
} from "./client.js";
export { type Connector, type ConnectorOptions, createConnector, type TlsOptions } from "./connector.js";
export {
  badResponse,
  isNotTls,
  limitExceeded,
  parseJson,
  quoteServer,
  type ResponseError,
  responseDetails,
  statusError,
} from "./errors.js";
export { canonicalHost, hostOptions, isLoopback, showUrl } from "./hosts.js";
export { type HttpRequest, type HttpResponse, parseRetryAfter, parseWarnings } from "./message.js";
export type { Environment, HostOptions, NetworkOptions } from "./options.js";
export { ProxyError, proxyFor } from "./proxy.js";
export { classifyTlsError, createTlsContext, type TlsContextOptions } from "./tls.js";

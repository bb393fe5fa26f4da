import { existsSync, readdirSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import tls from "node:tls";
import { messageOf } from "@longshore/core";
import { codeOf } from "@longshore/core/internal";
import type { Environment } from "./options.js";

type Pem = string | Uint8Array;

export interface TlsContextOptions {
  /** The only certificates to trust, as with a kubeconfig's `certificate-authority`. Default: the system's. */
  ca?: Pem;
  /** Certificates to trust in addition. */
  extraCa?: readonly Pem[];
  /** A client certificate. */
  cert?: Pem;
  key?: Pem;
  /** Where `SSL_CERT_FILE` and `SSL_CERT_DIR` are read. Default: `process.env`. */
  env?: Environment;
}

/** By the certificates that they trust. Parsing a system's store takes longer than a small pull. */
const contexts = new Map<string, tls.SecureContext>();
const MAX_CONTEXTS = 8;

/**
 * A context that trusts what Go would: any given certificate is a trust anchor, whether it is a root, an
 * intermediate or the server's own. Throws Node's error if the client certificate or key is unusable.
 */
export function createTlsContext(options: TlsContextOptions = {}): tls.SecureContext {
  const { ca, extraCa = [], cert, key, env = process.env } = options;
  const anchors = [...(ca?.length ? [ca] : systemRoots(env)), ...extraCa];
  // One entry each, since OpenSSL stops reading a bundle at the first certificate that it cannot parse.
  const trust = { ca: [...new Set(anchors.flatMap(splitBundle))], allowPartialTrustChain: true };
  if (cert ?? key)
    return tls.createSecureContext({
      ...trust,
      cert: cert && Buffer.from(cert),
      key: key && Buffer.from(key),
    });

  const id = trust.ca.join();
  const context = contexts.get(id) ?? tls.createSecureContext(trust);
  if (contexts.size >= MAX_CONTEXTS) contexts.clear();
  contexts.set(id, context);
  return context;
}

const splitBundle = (pem: Pem): string[] =>
  Buffer.from(pem)
    .toString("latin1")
    .match(/-----BEGIN ((?:TRUSTED |X509 )?CERTIFICATE)-----[^-]+-----END \1-----/g) ?? [];

/** Where Linux distributions keep their bundle. The first that exists counts. */
const BUNDLES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/pki/tls/cacert.pem",
  "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
  "/etc/ssl/cert.pem",
];
const DIRECTORIES = ["/etc/ssl/certs", "/etc/pki/tls/certs"];

/** The system's store as Go's crypto/x509 finds it, and `NODE_EXTRA_CA_CERTS`. */
function systemRoots(env: Environment): string[] {
  const { SSL_CERT_FILE: file, SSL_CERT_DIR: directories } = env;
  const bundle = (file ? [file] : BUNDLES).flatMap(readIfPossible).slice(0, 1);
  const loose = (directories ? directories.split(delimiter) : DIRECTORIES)
    .flatMap((directory) => orNothing(() => readdirSync(directory).map((name) => join(directory, name))))
    .flatMap(readIfPossible);
  const extra = env.NODE_EXTRA_CA_CERTS ?? process.env.NODE_EXTRA_CA_CERTS;
  // macOS and Windows keep their store in no file, and a minimal container has none.
  const hasStore = process.platform === "linux" && BUNDLES.some((path) => existsSync(path));
  const builtIn = hasStore || (file && directories) ? [] : nodeRoots();
  return [...bundle, ...loose, ...(extra ? readIfPossible(extra) : []), ...builtIn];
}

function nodeRoots(): readonly string[] {
  // From Node 22.15 on, this includes the operating system's store under --use-system-ca.
  const { getCACertificates } = tls as { getCACertificates?: () => string[] };
  return getCACertificates?.() ?? tls.rootCertificates;
}

const readIfPossible = (path: string) => orNothing(() => [readFileSync(path, "latin1")]);

/** Like Go, skips a file or directory that is missing or unreadable. */
function orNothing(read: () => string[]): string[] {
  try {
    return read();
  } catch {
    return [];
  }
}

/** Why a TLS handshake failed, or undefined if the error is not about TLS. */
export function classifyTlsError(
  error: unknown,
): "not-tls" | "client-certificate" | "untrusted" | "other" | undefined {
  const code = codeOf(error) ?? "";
  if (!code) return undefined;
  if (/wrong version number|packet length too long/i.test(messageOf(error))) return "not-tls";
  if (/^ERR_SSL_.*ALERT.*(CERTIFICATE|UNKNOWN_CA|HANDSHAKE_FAILURE)/.test(code)) return "client-certificate";
  if (/CERT|^UNABLE_TO_|^INVALID_(CA|PURPOSE)$|^PATH_LENGTH_EXCEEDED$/.test(code)) return "untrusted";
  return code.startsWith("ERR_SSL_") ? "other" : undefined;
}

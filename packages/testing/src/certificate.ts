import { createPrivateKey, generateKeyPair, X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import { promisify } from "node:util";
import { is } from "@longshore/core";

/** A certificate and its private key, as PEM. */
export interface Certificate {
  cert: string;
  key: string;
}

/** A certificate's subject and issuer. */
export interface CertificateOptions {
  /** The common name, which Kubernetes takes as the user. Default: `localhost`. */
  name?: string;
  /** The organizations, which Kubernetes takes as the groups. */
  groups?: readonly string[];
  /** The DNS names and IP addresses that it is valid for. Default: `localhost` and `127.0.0.1`. */
  hosts?: readonly string[];
  /** A certificate that was made here with no issuer. Default: it signs itself, and can be the issuer of others. */
  issuer?: Certificate;
}

const OPTIONS = is.object({
  name: is.nonEmptyString,
  groups: is.arrayOf(is.nonEmptyString),
  hosts: is.arrayOf(is.rule(isHost, "a DNS name or an IP address")),
  issuer: is.rule(isIssuer, "a certificate that createCertificate made with no issuer"),
} satisfies is.Validators<CertificateOptions>);

/** Makes a throwaway certificate for a server, a client or a CA, valid for a year. */
export async function createCertificate(options: CertificateOptions = {}): Promise<Certificate> {
  is.assert("createCertificate", options, OPTIONS);
  const { name = "localhost", groups = [], hosts = ["localhost", "127.0.0.1"], issuer } = options;
  const [key, { signCertificate }] = await Promise.all([createKey(), import("./x509.js")]);
  return { cert: signCertificate({ name, groups, hosts, key }, issuer), key };
}

/** A P-256 private key as PEM, which takes far less time to make than an RSA key. */
export async function createKey(): Promise<string> {
  const { privateKey } = await promisify(generateKeyPair)("ec", { namedCurve: "P-256" });
  return privateKey.export({ type: "sec1", format: "pem" }).toString();
}

function isHost(value: unknown): boolean {
  return typeof value === "string" && (/^[\w*.-]+$/.test(value) || (isIP(value) > 0 && !value.includes("%")));
}

function isIssuer(value: unknown): boolean {
  try {
    const { cert, key } = value as Certificate;
    const [certificate, privateKey] = [new X509Certificate(cert), createPrivateKey(key)];
    return certificate.ca && certificate.checkPrivateKey(privateKey) && privateKey.asymmetricKeyType === "ec";
  } catch {
    return false;
  }
}

import {
  createHash,
  createPrivateKey,
  createPublicKey,
  generateKeyPair,
  randomBytes,
  sign,
  X509Certificate,
} from "node:crypto";
import { isIP } from "node:net";
import { promisify } from "node:util";
import { is } from "@longshore/core";
import * as der from "./der.js";

/** A certificate and its private key, as PEM. */
export interface Certificate {
  cert: string;
  key: string;
}

/** Whom a certificate is for, and who signs it. */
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

const DAY = 86_400_000;
const OID = {
  ecdsaWithSha256: "1.2.840.10045.4.3.2",
  serverAuth: "1.3.6.1.5.5.7.3.1",
  clientAuth: "1.3.6.1.5.5.7.3.2",
  commonName: "2.5.4.3",
  organization: "2.5.4.10",
  subjectKeyIdentifier: "2.5.29.14",
  keyUsage: "2.5.29.15",
  subjectAltName: "2.5.29.17",
  basicConstraints: "2.5.29.19",
  authorityKeyIdentifier: "2.5.29.35",
  extendedKeyUsage: "2.5.29.37",
};

/** Makes a throwaway certificate for a server, a client or an authority, valid for a year. */
export async function createCertificate(options: CertificateOptions = {}): Promise<Certificate> {
  is.assert("createCertificate", options, OPTIONS);
  const { name = "localhost", groups = [], hosts = ["localhost", "127.0.0.1"], issuer } = options;
  const key = await createKey();
  const signer = issuer?.key ?? key;
  const algorithm = der.sequence(der.oid(OID.ecdsaWithSha256));
  const subject = der.sequence(
    ...groups.map((group) => attribute(OID.organization, group)),
    attribute(OID.commonName, name),
  );
  // Of these bits, the first allows signatures and the sixth the signing of certificates.
  const usage = issuer ? der.bits(Buffer.of(0b1000_0000), 7) : der.bits(Buffer.of(0b1000_0100), 2);
  const extensions = der.sequence(
    extension(OID.basicConstraints, issuer ? der.sequence() : der.sequence(der.TRUE), der.TRUE),
    extension(OID.keyUsage, usage, der.TRUE),
    extension(OID.extendedKeyUsage, der.sequence(der.oid(OID.serverAuth), der.oid(OID.clientAuth))),
    extension(OID.subjectKeyIdentifier, der.octets(keyId(key))),
    extension(OID.authorityKeyIdentifier, der.sequence(der.tagged(0x80, keyId(signer)))),
    ...(hosts.length > 0 ? [extension(OID.subjectAltName, der.sequence(...hosts.map(generalName)))] : []),
  );
  // RFC 5280, 4.1: version 3, serial number, algorithm, issuer, validity, subject, key, extensions.
  const body = der.sequence(
    der.tagged(0xa0, der.integer(2)),
    der.integer(1, ...randomBytes(15)),
    algorithm,
    issuer ? der.memberOf(der.memberOf(new X509Certificate(issuer.cert).raw, 0), 5) : subject,
    der.sequence(der.time(new Date(Date.now() - DAY)), der.time(new Date(Date.now() + 365 * DAY))),
    subject,
    publicHalf(key),
    der.tagged(0xa3, extensions),
  );
  const signed = der.sequence(body, algorithm, der.bits(sign("sha256", body, signer)));
  return { cert: new X509Certificate(signed).toString(), key };
}

/** A P-256 private key as PEM, which takes far less time to make than an RSA key. */
export async function createKey(): Promise<string> {
  const { privateKey } = await promisify(generateKeyPair)("ec", { namedCurve: "P-256" });
  return privateKey.export({ type: "sec1", format: "pem" }).toString();
}

const publicHalf = (key: string) => createPublicKey(key).export({ type: "spki", format: "der" });
const keyId = (key: string) => createHash("sha256").update(publicHalf(key)).digest().subarray(0, 20);
const attribute = (type: string, value: string) => der.set(der.sequence(der.oid(type), der.utf8(value)));
const extension = (type: string, value: Buffer, ...critical: Buffer[]) =>
  der.sequence(der.oid(type), ...critical, der.octets(value));

function generalName(host: string): Buffer {
  if (!isIP(host)) return der.tagged(0x82, Buffer.from(host));
  if (isIP(host) === 4) return der.tagged(0x87, Buffer.from(host.split(".").map(Number)));
  // A URL writes any IPv6 address in hexadecimal, with at most one "::".
  const [head = "", tail = ""] = new URL(`http://[${host}]`).hostname
    .slice(1, -1)
    .split("::")
    .map((half) => half.replace(/(\w+):?/g, (_, group: string) => group.padStart(4, "0")));
  return der.tagged(0x87, Buffer.from(head + tail.padStart(32 - head.length, "0"), "hex"));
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

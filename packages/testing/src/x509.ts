import { createHash, createPublicKey, randomBytes, sign, X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import { AsnConvert, OctetString } from "@peculiar/asn1-schema";
import * as x509 from "@peculiar/asn1-x509";

const DAY = 86_400_000;
const ECDSA_WITH_SHA256 = "1.2.840.10045.4.3.2";
const COMMON_NAME = "2.5.4.3";
const ORGANIZATION = "2.5.4.10";

/** A certificate for `subject`, as PEM. With no issuer it is a CA that signs itself. All keys are EC keys, as PEM. */
export function signCertificate(
  subject: { name: string; groups: readonly string[]; hosts: readonly string[]; key: string },
  issuer: { cert: string; key: string } | undefined,
): string {
  const { groups, hosts, key } = subject;
  const signer = issuer?.key ?? key;
  const name = new x509.Name([
    ...groups.map((group) => attribute(ORGANIZATION, group)),
    attribute(COMMON_NAME, subject.name),
  ]);
  const { digitalSignature, keyCertSign } = x509.KeyUsageFlags;
  const altNames = hosts.map(
    (host) => new x509.GeneralName(isIP(host) ? { iPAddress: hexadecimal(host) } : { dNSName: host }),
  );
  const signatureAlgorithm = new x509.AlgorithmIdentifier({ algorithm: ECDSA_WITH_SHA256 });

  const tbsCertificate = new x509.TBSCertificate({
    version: x509.Version.v3,
    serialNumber: Uint8Array.of(1, ...randomBytes(15)).buffer,
    signature: signatureAlgorithm,
    issuer: issuer
      ? AsnConvert.parse(new X509Certificate(issuer.cert).raw, x509.Certificate).tbsCertificate.subject
      : name,
    validity: new x509.Validity({ notBefore: daysFromNow(-1), notAfter: daysFromNow(365) }),
    subject: name,
    subjectPublicKeyInfo: AsnConvert.parse(publicKey(key), x509.SubjectPublicKeyInfo),
    extensions: new x509.Extensions([
      extension(x509.id_ce_basicConstraints, new x509.BasicConstraints({ cA: !issuer }), true),
      extension(x509.id_ce_keyUsage, new x509.KeyUsage(digitalSignature | (issuer ? 0 : keyCertSign)), true),
      extension(
        x509.id_ce_extKeyUsage,
        new x509.ExtendedKeyUsage([x509.id_kp_serverAuth, x509.id_kp_clientAuth]),
      ),
      extension(x509.id_ce_subjectKeyIdentifier, keyId(key)),
      extension(
        x509.id_ce_authorityKeyIdentifier,
        new x509.AuthorityKeyIdentifier({ keyIdentifier: keyId(signer) }),
      ),
      ...(hosts.length > 0
        ? [extension(x509.id_ce_subjectAltName, new x509.SubjectAlternativeName(altNames))]
        : []),
    ]),
  });
  const signatureValue = Uint8Array.from(sign("sha256", encode(tbsCertificate), signer)).buffer;
  return new X509Certificate(
    encode(new x509.Certificate({ tbsCertificate, signatureAlgorithm, signatureValue })),
  ).toString();
}

const encode = (value: object) => Buffer.from(AsnConvert.serialize(value));
const publicKey = (key: string) => createPublicKey(key).export({ type: "spki", format: "der" });
const keyId = (key: string) =>
  new x509.KeyIdentifier(
    Uint8Array.from(createHash("sha256").update(publicKey(key)).digest().subarray(0, 20)),
  );

/** In whole seconds, since RFC 5280 allows no fraction. */
const daysFromNow = (days: number) => new Date(Math.floor(Date.now() / 1000) * 1000 + days * DAY);

/** Rewrites `::ffff:1.2.3.4`, which the library cannot read, as `::ffff:102:304`. */
const hexadecimal = (address: string) =>
  isIP(address) === 6 ? new URL(`http://[${address}]`).hostname.slice(1, -1) : address;

const extension = (extnID: string, value: object, critical = false) =>
  new x509.Extension({ extnID, critical, extnValue: new OctetString(AsnConvert.serialize(value)) });

const attribute = (type: string, utf8String: string) =>
  new x509.RelativeDistinguishedName([
    new x509.AttributeTypeAndValue({ type, value: new x509.AttributeValue({ utf8String }) }),
  ]);

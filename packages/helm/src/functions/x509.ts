// The ASN.1 of keys and certificates. Importing this loads the libraries for it.

import { createHash, createPublicKey, type KeyObject } from "node:crypto";
import { AsnConvert, OctetString } from "@peculiar/asn1-schema";
import * as x509 from "@peculiar/asn1-x509";
import { fromBER, Integer, Sequence } from "asn1js";

export interface CertificateRequest {
  readonly commonName: string;
  readonly dnsNames: readonly string[];
  readonly ipAddresses: readonly string[];
  readonly isCA: boolean;
  readonly serialNumber: Buffer;
  readonly notBefore: Date;
  readonly notAfter: Date;
  readonly key: KeyObject;
  /** The DER of the issuer's certificate. Undefined for one that signs itself. */
  readonly issuer: Buffer | undefined;
  readonly issuerKey: KeyObject;
}

const COMMON_NAME = "2.5.4.3";
/** The identifier and the hash of the signature that Go chooses for each type of key. */
const SIGNATURES: Readonly<Record<string, readonly [string, string | null]>> = {
  rsa: ["1.2.840.113549.1.1.11", "sha256"],
  secp224r1: ["1.2.840.10045.4.3.2", "sha256"],
  prime256v1: ["1.2.840.10045.4.3.2", "sha256"],
  secp384r1: ["1.2.840.10045.4.3.3", "sha384"],
  secp521r1: ["1.2.840.10045.4.3.4", "sha512"],
  ed25519: ["1.3.101.112", null],
};

const arrayBuffer = (bytes: Uint8Array): ArrayBuffer => new Uint8Array(bytes).buffer;
const der = (value: unknown): Buffer => Buffer.from(AsnConvert.serialize(value));
const publicDer = (key: KeyObject): Buffer => createPublicKey(key).export({ type: "spki", format: "der" });

export const pem = (label: string, bytes: Buffer): string =>
  `-----BEGIN ${label}-----\n${bytes.toString("base64").replace(/.{1,64}/g, "$&\n")}-----END ${label}-----\n`;

/** A DSA key in OpenSSL's traditional form, which Node does not write: 0, p, q, g, y and x. */
export function dsaPem(key: KeyObject): string {
  const { algorithm, subjectPublicKey } = AsnConvert.parse(publicDer(key), x509.SubjectPublicKeyInfo);
  const membersOf = (bytes: ArrayBuffer) => {
    const { result } = fromBER(bytes);
    return result instanceof Sequence ? result.valueBlock.value : [];
  };
  const wrapped =
    membersOf(arrayBuffer(key.export({ type: "pkcs8", format: "der" })))[2]?.toBER() ?? new ArrayBuffer(0);
  const [y, x] = [subjectPublicKey, AsnConvert.parse(wrapped, OctetString).buffer].map(
    (bytes) => fromBER(bytes).result,
  );
  const value = [
    new Integer({ value: 0 }),
    ...membersOf(algorithm.parameters ?? new ArrayBuffer(0)),
    y,
    x,
  ].filter((each) => each !== undefined);
  return pem("DSA PRIVATE KEY", Buffer.from(new Sequence({ value }).toBER()));
}

function nameOf(commonName: string): x509.Name {
  if (commonName === "") return new x509.Name();
  const isPrintable = /^[A-Za-z\d '()+,./:=?-]*$/.test(commonName);
  const value = new x509.AttributeValue(
    isPrintable ? { printableString: commonName } : { utf8String: commonName },
  );
  return new x509.Name([
    new x509.RelativeDistinguishedName([new x509.AttributeTypeAndValue({ type: COMMON_NAME, value })]),
  ]);
}

/** The extensions that Sprig's certificates have, in Go's order. */
function extensionsOf(
  request: CertificateRequest,
  publicKey: ArrayBuffer,
  issuer: x509.TBSCertificate | undefined,
): x509.Extension[] {
  const { isCA, commonName, dnsNames, ipAddresses } = request;
  const extensions: x509.Extension[] = [];
  const add = (extnID: string, critical: boolean, value: unknown) =>
    extensions.push(new x509.Extension({ extnID, critical, extnValue: new OctetString(der(value)) }));

  const { digitalSignature, keyEncipherment, keyCertSign } = x509.KeyUsageFlags;
  add(
    x509.id_ce_keyUsage,
    true,
    new x509.KeyUsage(digitalSignature | keyEncipherment | (isCA ? keyCertSign : 0)),
  );
  add(
    x509.id_ce_extKeyUsage,
    false,
    new x509.ExtendedKeyUsage([x509.id_kp_serverAuth, x509.id_kp_clientAuth]),
  );
  add(x509.id_ce_basicConstraints, true, new x509.BasicConstraints({ cA: isCA }));
  if (isCA) {
    const identifier = createHash("sha256").update(Buffer.from(publicKey)).digest().subarray(0, 20);
    add(x509.id_ce_subjectKeyIdentifier, false, new x509.SubjectKeyIdentifier(arrayBuffer(identifier)));
  }
  const issuerId = issuer?.extensions?.find(({ extnID }) => extnID === x509.id_ce_subjectKeyIdentifier);
  if (issuer && issuerId && !der(issuer.subject).equals(der(nameOf(commonName)))) {
    const keyIdentifier = AsnConvert.parse(issuerId.extnValue, x509.KeyIdentifier);
    add(x509.id_ce_authorityKeyIdentifier, false, new x509.AuthorityKeyIdentifier({ keyIdentifier }));
  }
  const names = [
    ...dnsNames.map((dNSName) => ({ dNSName })),
    ...ipAddresses.map((iPAddress) => ({ iPAddress })),
  ];
  if (names.length > 0) {
    add(
      x509.id_ce_subjectAltName,
      commonName === "",
      new x509.SubjectAlternativeName(names.map((name) => new x509.GeneralName(name))),
    );
  }
  return extensions;
}

/** The certificate in PEM. `sign` signs with the issuer's key. */
export async function createCertificate(
  request: CertificateRequest,
  sign: (hash: string | null, data: Buffer) => Promise<Buffer>,
): Promise<string> {
  const { key, issuerKey, notBefore, notAfter } = request;
  const signatureFor = (each: KeyObject) =>
    SIGNATURES[each.asymmetricKeyDetails?.namedCurve ?? each.asymmetricKeyType ?? ""];
  const [algorithm, hash = null] = signatureFor(issuerKey) ?? [];
  if (!algorithm || !signatureFor(key))
    throw new Error("error creating certificate: only RSA, ECDSA and Ed25519 keys are supported");
  const issuer = request.issuer && AsnConvert.parse(request.issuer, x509.Certificate).tbsCertificate;
  if (issuer && !der(issuer.subjectPublicKeyInfo).equals(publicDer(issuerKey))) {
    throw new Error("error creating certificate: x509: provided PrivateKey doesn't match parent's PublicKey");
  }

  const subject = nameOf(request.commonName);
  const subjectPublicKeyInfo = AsnConvert.parse(publicDer(key), x509.SubjectPublicKeyInfo);
  const signature = new x509.AlgorithmIdentifier({
    algorithm,
    ...(issuerKey.asymmetricKeyType === "rsa" && { parameters: null }),
  });
  const tbsCertificate = new x509.TBSCertificate({
    version: x509.Version.v3,
    // A first byte of 1 makes the number positive and its encoding the shortest, as DER asks.
    serialNumber: arrayBuffer(Buffer.concat([Buffer.of(1), request.serialNumber])),
    signature,
    issuer: issuer?.subject ?? subject,
    validity: new x509.Validity({ notBefore, notAfter }),
    subject,
    subjectPublicKeyInfo,
    extensions: new x509.Extensions(extensionsOf(request, subjectPublicKeyInfo.subjectPublicKey, issuer)),
  });
  const signatureValue = arrayBuffer(await sign(hash, der(tbsCertificate)));
  return pem(
    "CERTIFICATE",
    der(new x509.Certificate({ tbsCertificate, signatureAlgorithm: signature, signatureValue })),
  );
}

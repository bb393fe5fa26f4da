import { createPrivateKey, X509Certificate } from "node:crypto";
import { AsnConvert } from "@peculiar/asn1-schema";
import { Certificate } from "@peculiar/asn1-x509";
import { compare } from "bcryptjs";
import { describe, expect, it } from "vitest";
import { render, renderWithHelm } from "../../test/expressions.js";

interface Pair {
  Cert: string;
  Key: string;
}

/** All of a certificate that is not random. */
function describePair({ Cert, Key }: Pair) {
  const certificate = new X509Certificate(Cert);
  const { tbsCertificate: body } = AsnConvert.parse(certificate.raw, Certificate);
  const hex = (value: unknown) => Buffer.from(AsnConvert.serialize(value)).toString("hex");
  const isKeyIdentifier = (id: string) => id === "2.5.29.14" || id === "2.5.29.35";
  return {
    fields: [body.subject, body.issuer, body.signature, body.subjectPublicKeyInfo.algorithm].map(hex),
    extensions: Array.from(body.extensions ?? [], (each) =>
      isKeyIdentifier(each.extnID) ? `${each.extnID} ${hex(each).length}` : hex(each),
    ),
    days: Math.round((Date.parse(certificate.validTo) - Date.parse(certificate.validFrom)) / 86_400_000),
    key: [
      Key.split("\n")[0],
      certificate.publicKey.asymmetricKeyDetails,
      certificate.checkPrivateKey(createPrivateKey(Key)),
    ],
  };
}

describe("generated certificates", () => {
  const template = `
    {{- $ca := genCA "my-ca" 365 }}
    {{- $ec := genCAWithKey "*.é" 36500 (genPrivateKey "ecdsa") }}
    {{- list $ca $ec
      (genSignedCert "web" (list "10.0.0.1" "fd00::1" "::ffff:10.0.0.2") (list "web.shop" "*.web") 30 $ca)
      (genSignedCertWithKey "my-ca" nil nil 1 $ca (genPrivateKey "ed25519"))
      (genSignedCertWithKey "" nil (list "a") 1 $ec $ca.Key)
      (genSelfSignedCert "self" nil nil 1)
      (genSelfSignedCertWithKey "self" nil (list) -1 (genPrivateKey "ed25519")) | toJson }}`;

  it("have the contents of helm's, and are signed by their issuers", async () => {
    const [ours = [], helms = []] = (await Promise.all([render(template), renderWithHelm(template)])).map(
      (json) => JSON.parse(json) as Pair[],
    );
    expect(ours.map(describePair)).toEqual(helms.map(describePair));
    const certificates = ours.map(({ Cert }) => new X509Certificate(Cert));
    const signers = certificates.map((each) =>
      certificates.findIndex(({ publicKey }) => each.verify(publicKey)),
    );
    expect(signers).toEqual([0, 1, 0, 0, 1, 5, 6]);
    expect(certificates[2]?.checkIssued(certificates[0] as X509Certificate)).toBe(true);
  });

  it("are read by helm, as are DSA keys", async () => {
    const values = JSON.parse(
      await render(
        '{{ dict "ca" (genCAWithKey "ca" 1 (genPrivateKey "ecdsa")) "dsa" (genPrivateKey "dsa") | toJson }}',
      ),
    ) as { ca: Pair; dsa: string };
    const leaf = await renderWithHelm(
      `{{ $_ := buildCustomCert (b64enc .Values.ca.Cert) (b64enc .Values.dsa) }}
      {{- $ca := buildCustomCert (b64enc .Values.ca.Cert) (b64enc .Values.ca.Key) }}
      {{- (genSignedCertWithKey "leaf" nil nil 1 $ca (genPrivateKey "ecdsa")).Cert }}`,
      { values },
    );
    expect(new X509Certificate(leaf).verify(new X509Certificate(values.ca.Cert).publicKey)).toBe(true);
    expect(createPrivateKey(values.dsa).asymmetricKeyDetails).toEqual({
      modulusLength: 2048,
      divisorLength: 256,
    });
  });

  it("are refused if the issuer's key is not that of its certificate", async () => {
    const rendering = render(`{{ $ca := genCAWithKey "ca" 1 (genPrivateKey "ecdsa") }}
      {{ genSignedCertWithKey "a" nil nil 1 (buildCustomCert (b64enc $ca.Cert) (genPrivateKey "ecdsa" | b64enc)) $ca.Key }}`);
    await expect(rendering).rejects.toThrow("doesn't match parent's PublicKey");
  });
});

it("htpasswd gives a hash of the password", async () => {
  const [user, hash = ""] = (await render('{{ htpasswd "admin" "pässword" }}')).split(":");
  expect([user, await compare("pässword", hash)]).toEqual(["admin", true]);
});

it("helm decrypts what encryptAES gives", async () => {
  const encrypted = await render('{{ encryptAES "key" "sixteen bytes..." }}');
  expect(await renderWithHelm(`{{ decryptAES "key" "${encrypted}" }}`)).toBe("sixteen bytes...");
});

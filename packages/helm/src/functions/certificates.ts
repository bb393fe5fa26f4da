// Sprig's keys and certificates. Keys are made on the thread pool, so the event loop goes on meanwhile.

import {
  createHash,
  createPrivateKey,
  generateKeyPair,
  type KeyObject,
  sign,
  X509Certificate,
} from "node:crypto";
import { isIP } from "node:net";
import { promisify } from "node:util";
import { isAscii, toText } from "../go/bytes.js";
import { format } from "../go/fmt.js";
import { type Caller, func, type Functions } from "../go/func.js";
import { recover } from "../go/limits.js";
import { Struct, type Value } from "../go/value.js";
import { now } from "./dates.js";
import { decodeBase64 } from "./encoding.js";
import { drawBytes } from "./random.js";

const STEPS_PER_CERTIFICATE = 5000;
const generate = promisify(generateKeyPair);

/** How to make each type of key, and the steps that it counts for. */
const KEY_TYPES = {
  rsa2048: { steps: 50_000, make: () => generate("rsa", { modulusLength: 2048 }) },
  rsa: { steps: 300_000, make: () => generate("rsa", { modulusLength: 4096 }) },
  dsa: { steps: 300_000, make: () => generate("dsa", { modulusLength: 2048, divisorLength: 256 }) },
  ecdsa: { steps: 2000, make: () => generate("ec", { namedCurve: "P-256" }) },
  ed25519: { steps: 2000, make: () => generate("ed25519") },
};

async function keyPem(key: KeyObject): Promise<string> {
  if (key.asymmetricKeyType === "dsa") return (await import("./x509.js")).dsaPem(key);
  const type = key.asymmetricKeyType === "rsa" ? "pkcs1" : key.asymmetricKeyType === "ec" ? "sec1" : "pkcs8";
  return key.export({ type, format: "pem" }).toString();
}

async function drawKey(caller: Caller, type: keyof typeof KEY_TYPES): Promise<string> {
  const { steps, make } = KEY_TYPES[type];
  caller.spend(steps);
  return caller.draw("random", `${type} key`, async () => keyPem((await make()).privateKey));
}

/** Like Go, this reads the first block only. An encrypted key is refused, where OpenSSL would ask for its password. */
function parseKey(text: string): KeyObject {
  const first = /-----BEGIN (.*)-----/.exec(text)?.[1];
  if (first === undefined) throw new Error("parsing private key: no PEM data in input");
  const invalid = (): never => {
    throw new Error(`parsing private key: the PEM block of type ${first} holds no valid key`);
  };
  if (!/^((RSA|EC|DSA) )?PRIVATE KEY$/.test(first)) invalid();
  return recover(() => createPrivateKey({ key: text, passphrase: "" }), invalid);
}

function parseCertificate(text: string): Buffer {
  return recover(
    () => new X509Certificate(text).raw,
    () => {
      throw new Error("unable to decode certificate");
    },
  );
}

const CERTIFICATE = { name: "sprig.certificate" };
const certificateOf = (cert: string, key: string): Struct =>
  new Struct(CERTIFICATE, [
    { name: "Cert", read: () => cert },
    { name: "Key", read: () => key },
  ]);

function ipAddressOf(value: Value): string {
  if (typeof value !== "string") throw new Error(`error parsing ip: ${format(value)} is not a string`);
  if (!isIP(value) || value.includes("%")) throw new Error(`error parsing ip: ${value}`);
  return value.replace(/^::ffff:(?=\d+\.)/i, "");
}

function dnsNameOf(value: Value): string {
  if (typeof value !== "string")
    throw new Error(`error processing alternate dns name: ${format(value)} is not a string`);
  if (!isAscii(value)) throw new Error(`x509: "${value}" cannot be encoded as an IA5String`);
  return value;
}

interface Order {
  name: string;
  days: number;
  ips?: Value[];
  dns?: Value[];
  isCA?: boolean;
  /** In PEM. Default: a new RSA key. */
  key?: string;
  issuer?: Struct;
}

async function issue(
  caller: Caller,
  { name, days, ips = [], dns = [], isCA = false, key: given, issuer }: Order,
): Promise<Struct> {
  caller.spend(STEPS_PER_CERTIFICATE + 100 * (ips.length + dns.length));
  const names = { commonName: toText(name), ipAddresses: ips.map(ipAddressOf), dnsNames: dns.map(dnsNameOf) };
  const [issuerPem, issuerKeyPem] = issuer?.fields.map(({ read }) => read() as string) ?? [];
  const [ownPem, { createCertificate }] = await Promise.all([
    given ?? drawKey(caller, "rsa2048"),
    import("./x509.js"),
  ]);
  const key = parseKey(ownPem);
  const issuerKey = issuerKeyPem === undefined ? key : parseKey(issuerKeyPem);
  const start = await now(caller);
  // Go counts the lifetime in nanoseconds, which wrap around after 292 years.
  const end = start.add(BigInt.asIntN(64, BigInt(days) * 86_400_000_000_000n));

  const certificate = await createCertificate(
    {
      ...names,
      isCA,
      key,
      issuerKey,
      issuer: issuerPem === undefined ? undefined : parseCertificate(issuerPem),
      serialNumber: await drawBytes(caller, 16),
      notBefore: new Date(start.seconds * 1000),
      notAfter: new Date(end.seconds * 1000),
    },
    async (hash, data) => {
      if (issuerKey.asymmetricKeyType !== "ec") return promisify(sign)(hash, data, issuerKey);
      // An ECDSA signature is random. It is drawn under a digest of what it signs and of the key, and so fits them.
      const signed = createHash("sha256")
        .update(data)
        .update(issuerKeyPem ?? ownPem)
        .digest("hex");
      return Buffer.from(
        await caller.draw("random", `signature of ${signed}`, () =>
          sign(hash, data, issuerKey).toString("base64"),
        ),
        "base64",
      );
    },
  );
  return certificateOf(certificate, await keyPem(key));
}

export const certificates: Functions = {
  genPrivateKey: func(["string"], function (given) {
    const type = (["rsa", "dsa", "ecdsa", "ed25519"] as const).find((each) => each === (given || "rsa"));
    return type ? drawKey(this, type) : `Unknown type ${given}`;
  }),
  genCA: func(["string", "int"], function (name, days) {
    return issue(this, { name, days, isCA: true });
  }),
  genCAWithKey: func(["string", "int", "string"], function (name, days, key) {
    return issue(this, { name, days, key, isCA: true });
  }),
  genSelfSignedCert: func(["string", "list", "list", "int"], function (name, ips, dns, days) {
    return issue(this, { name, ips, dns, days });
  }),
  genSelfSignedCertWithKey: func(
    ["string", "list", "list", "int", "string"],
    function (name, ips, dns, days, key) {
      return issue(this, { name, ips, dns, days, key });
    },
  ),
  genSignedCert: func(
    ["string", "list", "list", "int", "sprig.certificate"],
    function (name, ips, dns, days, issuer) {
      return issue(this, { name, ips, dns, days, issuer });
    },
  ),
  genSignedCertWithKey: func(
    ["string", "list", "list", "int", "sprig.certificate", "string"],
    function (name, ips, dns, days, issuer, key) {
      return issue(this, { name, ips, dns, days, issuer, key });
    },
  ),
  buildCustomCert: func(["string", "string"], function (encodedCert, encodedKey) {
    this.spend(STEPS_PER_CERTIFICATE);
    const [cert, key] = [decodeBase64(encodedCert), decodeBase64(encodedKey)];
    parseCertificate(cert);
    parseKey(key);
    return certificateOf(cert, key);
  }),
};

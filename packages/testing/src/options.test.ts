import { expect, test } from "vitest";
import { failure } from "../test/scratch.js";
import { createCertificate, findProgram, startCluster, startRegistry, startSshServer } from "./index.js";

const helm = (options: never) => findProgram("helm", options);
const sshd = (options: never) => findProgram("sshd", options);

test.for<[(options: never) => Promise<unknown>, unknown, string]>([
  [startCluster, { nodes: "real" }, "did you mean node?"],
  [startCluster, { node: "fake" }, "one of simulated, real"],
  [startCluster, { apiServerFlags: "--v=2" }, "expected an array"],
  [startCluster, null, "expected an object"],
  [startRegistry, { kind: "crane", tls: true }, "neither authentication nor TLS"],
  [startRegistry, { anonymousPull: true }, 'needs auth: "token"'],
  [startRegistry, { signal: 5 }, "an AbortSignal"],
  [startSshServer, { hostKeyTypes: [] }, "at least one"],
  [startSshServer, { hostKeyTypes: ["dsa"] }, "one of ed25519, ecdsa, rsa"],
  [createCertificate, { hosts: ["a b"] }, "a DNS name or an IP address"],
  [createCertificate, { issuer: { cert: "", key: "" } }, "issuer"],
  [helm, { version: "latest" }, 'such as "3"'],
  [sshd, { version: "9" }, "cannot be chosen"],
  [findProgram, "../helm", "a program's name"],
])("%o refuses %o", async ([call, options, words]) => {
  expect(await failure(call(options as never))).toMatchObject({
    code: "INVALID_INPUT",
    message: expect.stringContaining(words),
  });
});

test.for([startCluster, startRegistry, startSshServer])("%o heeds a signal that has fired", async (start) => {
  expect(await failure(start({ signal: AbortSignal.abort() }))).toMatchObject({ code: "ABORTED" });
});

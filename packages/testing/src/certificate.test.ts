import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { connect, createServer } from "node:tls";
import { afterEach, expect, test, vi } from "vitest";
import { createCertificate } from "./index.js";

afterEach(() => vi.useRealTimers());

test("a server and a client of one CA trust each other, and no other CA", async (context) => {
  const issuer = await createCertificate({ name: "Hafenbehörde ".repeat(12), hosts: [] });
  const options = { ...(await createCertificate({ issuer })), ca: issuer.cert, requestCert: true };
  const server = createServer(options, (socket) =>
    socket.end(JSON.stringify(socket.getPeerCertificate().subject)),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  context.onTestFinished(() => void server.close());
  const client = {
    ...(await createCertificate({ name: "a/b+c", groups: ["one", "two"], issuer })),
    host: "127.0.0.1",
    port: (server.address() as AddressInfo).port,
  };

  expect(JSON.parse(await text(connect({ ...client, ca: issuer.cert })))).toEqual({
    CN: "a/b+c",
    O: ["one", "two"],
  });
  await expect(text(connect({ ...client, ca: (await createCertificate()).cert }))).rejects.toThrow(
    /certificate/,
  );
});

test("it is valid for exactly its hosts", async () => {
  const hosts = ["*.example.com", "10.0.0.255", "::1", "fd00::", "1:2:3:4:5:6:7:8", "::ffff:1.2.3.4"];
  expect(new X509Certificate((await createCertificate({ hosts })).cert).subjectAltName?.split(", ")).toEqual([
    "DNS:*.example.com",
    "IP Address:10.0.0.255",
    "IP Address:0:0:0:0:0:0:0:1",
    "IP Address:FD00:0:0:0:0:0:0:0",
    "IP Address:1:2:3:4:5:6:7:8",
    "IP Address:0:0:0:0:0:FFFF:102:304",
  ]);
});

test("its year may reach past 2049", async () => {
  vi.setSystemTime("2049-07-02T00:00:00Z");
  expect(new X509Certificate((await createCertificate()).cert)).toMatchObject({
    validFrom: "Jul  1 00:00:00 2049 GMT",
    validTo: "Jul  2 00:00:00 2050 GMT",
  });
});

test("only a CA can issue", async () => {
  const leaf = await createCertificate({ issuer: await createCertificate() });
  await expect(createCertificate({ issuer: leaf })).rejects.toMatchObject({ code: "INVALID_INPUT" });
});

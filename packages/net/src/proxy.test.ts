import { expect, test } from "vitest";
import { proxyFor } from "./proxy.js";

test.each([
  [
    "https://q.test",
    { HTTPS_PROXY: "secure.test:3128", HTTP_PROXY: "plain.test" },
    "http://secure.test:3128",
  ],
  ["https://q.test", { https_proxy: "https://secure.test" }, "https://secure.test"],
  ["http://q.test", { HTTPS_PROXY: "secure.test", HTTP_PROXY: "plain.test" }, "http://plain.test"],
  ["https://q.test", { HTTP_PROXY: "plain.test" }, undefined],
  ["https://q.test", { HTTPS_PROXY: "upper.test", https_proxy: "lower.test" }, "http://upper.test"],
  ["https://[::1]", { HTTPS_PROXY: "secure.test" }, undefined],
  ["https://localhost:5000", { HTTPS_PROXY: "secure.test" }, undefined],
])("%s with %j goes through %s", (url, env, proxy) => {
  expect(proxyFor(new URL(url), { env })?.origin).toBe(proxy);
});

test.each([
  ["*", "q.test", true],
  ["a.test, Q.test", "q.test", true],
  ["q.test", "eu.q.test", true],
  [".q.test", "eu.q.test", true],
  ["*.q.test", "eu.q.test", true],
  [".q.test", "q.test", false],
  ["*.q.test", "q.test", false],
  ["a.test q.test", "q.test", false],
  ["bücher.test", "xn--bcher-kva.test", true],
  [":443", "q.test", false],
  ["2.7", "192.0.2.7", false],
  ["192.0.2.7:6443", "192.0.2.7:6443", true],
  ["2001:db8:0::1", "[2001:db8::1]", true],
  ["192.0.2.0/24", "[::ffff:192.0.2.7]", true],
  ["q.test", "iq.test", false],
  ["q.test:443", "q.test", true],
  ["q.test:5000", "q.test", false],
  ["192.0.2.0/24", "192.0.2.7:5000", true],
  ["192.0.2.0/30", "192.0.2.7", false],
  ["192.0.2.0/99", "192.0.2.7", false],
  ["2001:db8::/32", "[2001:db8::1]", true],
  ["[2001:db8::1]:5000", "[2001:db8::1]:5000", true],
])("NO_PROXY=%s covers %s: %s", (NO_PROXY, host, covered) => {
  expect(
    proxyFor(new URL(`https://${host}`), { env: { HTTPS_PROXY: "proxy.test", NO_PROXY } }) === undefined,
  ).toBe(covered);
});

test("a proxy of another kind is refused, and its address not shown", () => {
  expect(() => proxyFor(new URL("https://q.test"), { proxy: "ftp://me:hunter2@proxy.test" })).toThrow(
    /^(?!.*hunter2).*https:\/\/ or socks5:\/\//,
  );
});

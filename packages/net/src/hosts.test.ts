import { expect, test } from "vitest";
import { whyUnsafeTarget } from "./hosts.js";

const whyUnsafe = (to: string, hosts = {}) =>
  whyUnsafeTarget(new URL("https://registry.test"), new URL(to), { hosts });

test.each(["https://auth.registry.test/token", "https://192.0.2.7/token"])(
  "a registry may point to %s",
  (to) => {
    expect(whyUnsafe(to)).toBeUndefined();
  },
);

test.each([
  ["ftp://registry.test/", "not an HTTP address"],
  ["http://registry.test/token", "plain HTTP"],
  ["https://localhost/", "local to this machine"],
  ["https://0x7f.1/", "local to this machine"],
  ["https://[::ffff:127.0.0.1]/", "local to this machine"],
])("it may not point to %s", (to, reason) => {
  expect(whyUnsafe(to)).toContain(reason);
});

test("settings for a host allow it", () => {
  expect(whyUnsafe("http://localhost:9000/", { "localhost:9000": { plainHttp: true } })).toBeUndefined();
});

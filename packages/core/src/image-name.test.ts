import fc from "fast-check";
import { describe, expect, test } from "vitest";
import {
  formatImageName,
  isLongshoreError,
  parseImageName,
  sameImageName,
  tryParseImageName,
  withImageDigest,
  withImageTag,
} from "./index.js";

const hex = "0123456789abcdef".repeat(4);
const digest = `sha256:${hex}`;
const seeded = { seed: 3, numRuns: 500 };

describe("parsing", () => {
  test.each([
    ["nginx", { registry: "docker.io", repository: "library/nginx" }],
    ["acme/web:1.4", { registry: "docker.io", repository: "acme/web", tag: "1.4" }],
    ["index.docker.io/nginx", { registry: "docker.io", repository: "library/nginx" }],
    ["registry-1.docker.io/nginx", { registry: "registry-1.docker.io", repository: "nginx" }],
    ["ghcr.io/web", { registry: "ghcr.io", repository: "web" }],
    ["localhost/app", { registry: "localhost", repository: "app" }],
    ["localhost:5000/app", { registry: "localhost:5000", repository: "app" }],
    ["localhost:5000", { registry: "docker.io", repository: "library/localhost", tag: "5000" }],
    ["Foo/bar", { registry: "Foo", repository: "bar" }],
    ["[2001:db8::1]:5000/a/b:_C", { registry: "[2001:db8::1]:5000", repository: "a/b", tag: "_C" }],
    ["a__b/c---d.e_f", { registry: "docker.io", repository: "a__b/c---d.e_f" }],

    [`nginx@${digest}`, { registry: "docker.io", repository: "library/nginx", digest }],
    [
      `q.test:1/a:2@sha512:${hex}${hex}`,
      { registry: "q.test:1", repository: "a", tag: "2", digest: `sha512:${hex}${hex}` },
    ],
  ])("%s", (text, parts) => {
    expect(parseImageName(text)).toStrictEqual(parts);
  });

  test.each([
    ["", "name", "it is empty"],
    ["https://r.io/x", "name", 'Remove "https://"'],
    ["oci://r.io/x", "name", 'Remove "oci://"'],
    ["a b:c d", "name", "white space"],
    ["nginx\n", "name", "white space"],
    [hex, "name", "an image's id"],
    [undefined, "name", "must be a string"],
    ["UPPER/Case:t", "repository", 'Write "case"'],
    ["ghcr.io/", "repository", "is empty"],
    ["ghcr.io/a//b", "repository", "extra slash"],
    ["a___b", "repository", '"a___b"'],
    ["ghcr.io/../b", "repository", '".."'],
    ["$(reboot)", "repository", 'may not hold "$"'],
    ["nginx:", "tag", "the tag is empty"],
    ["nginx:-rc", "tag", "must start with"],
    ["chart:0.1.0+abc", "tag", '"0.1.0_abc"'],
    ["::1/app", "registry", "needs brackets"],
    ["web:latest/app", "registry", "A tag goes after the repository"],
    ["-q.test/app", "registry", "not a host name"],
    ["nginx@", "digest", "is empty"],
    ["nginx@1.27", "digest", 'A tag follows ":"'],
    [`nginx@${hex}`, "digest", 'Put "sha256:"'],
    ["nginx@sha256:abc", "digest", "this has 3"],
    [`nginx@sha256:${hex.toUpperCase()}`, "digest", "lower-case"],
    [`nginx@md5:${hex}`, "digest", "algorithm"],
  ])("%j is refused for its %s", (text, part, advice) => {
    const expected = {
      code: "INVALID_IMAGE_NAME",
      details: { part },
      message: expect.stringContaining(advice),
    };
    expect(() => parseImageName(text as string)).toThrow(expect.objectContaining(expected));
    expect(tryParseImageName(text as string)).toBeUndefined();
  });

  test.each([
    [
      "a repository has 255 characters, the host aside",
      (length: number) => `q.test/${"z".repeat(length)}`,
      255,
    ],
    ["on Docker Hub, library/ counts", (length: number) => "z".repeat(length), 247],
    ["a tag has 128", (length: number) => `app:${"t".repeat(length)}`, 128],
  ])("at most: %s", (_, name, most) => {
    expect(tryParseImageName(name(most))).toBeDefined();
    expect(() => parseImageName(name(most + 1))).toThrow("the limit is");
  });

  test.each([
    "me:hunter2@q.test/app",
    "https://me:hunter2@q.test/app",
    "me:hun/ter2@q.test/app",
    "https://me:hunter2@q.test",
  ])("the password in %s is not shown", (text) => {
    expect(() => parseImageName(text)).toThrow(/^(?!.*ter2).*is not an image name/);
  });

  test("inputs that make a naive pattern backtrack for years are simply refused", () => {
    for (const unit of ["a", "a-", "a.", "a_", "a/", "-", "a:", "a@", "["]) {
      for (const count of [120, 500, 1_000_000])
        expect(tryParseImageName(`${unit.repeat(count)}_`.repeat(2) + "!")).toBeUndefined();
    }
    expect(tryParseImageName(`${"a".repeat(240)}_`)).toBeUndefined();
  });
});

test.each([
  ["nginx", "docker.io/library/nginx", "nginx"],
  [`index.docker.io/acme/web:1@${digest}`, `docker.io/acme/web:1@${digest}`, `acme/web:1@${digest}`],
  ["library/a/b", "docker.io/library/a/b", "library/a/b"],
  ["docker.io/q.test/app", "docker.io/q.test/app", "docker.io/q.test/app"],
  ["ghcr.io/library/web", "ghcr.io/library/web", "ghcr.io/library/web"],
])("%s is %s in full, and %s in short", (text, full, short) => {
  expect([formatImageName(text), formatImageName(text, { short: true })]).toEqual([full, short]);
});

describe("changing a name", () => {
  const name = `q.test/app:1@${digest}`;

  test("a new tag drops the digest, and a new digest keeps the tag", () => {
    expect(formatImageName(withImageTag(name, "2"))).toBe("q.test/app:2");
    expect(formatImageName(withImageDigest("q.test/app:1", digest))).toBe(name);
  });

  test("either can be taken away", () => {
    expect(formatImageName(withImageTag(name, undefined))).toBe(`q.test/app@${digest}`);
    expect(formatImageName(withImageDigest(name, undefined))).toBe("q.test/app:1");
  });

  test("parts are checked as a string is", () => {
    expect(() => withImageTag(name, "a/b")).toThrow('a tag may not hold "/"');
    expect(() => withImageTag(name, 2 as never)).toThrow("must be a string");
    expect(() => withImageDigest(name, "latest")).toThrow("must be a digest");
    expect(() => formatImageName({ registry: "acme", repository: "web" })).toThrow("needs a dot or a port");
  });
});

test.each([
  ["nginx", "index.docker.io/library/nginx:latest", true],
  ["nginx", "registry-1.docker.io/library/nginx", true],
  ["Q.test/app", "q.test/app", true],
  [`app:1@${digest}`, `app:2@${digest}`, true],
  ["app:1", `app:1@${digest}`, false],
  ["app:a", "app:A", false],
  ["q.test/app", "q.test:5000/app", false],
])("%s and %s are the same: %s", (a, b, same) => {
  expect(sameImageName(a, b)).toBe(same);
});

describe("for any name", () => {
  const names = fc.record(
    {
      registry: fc.oneof(
        fc.constantFrom("docker.io", "localhost", "[::1]:5000", "Host"),
        fc.stringMatching(/^[a-z]{1,5}(-?[a-z\d])?\.[a-z]{2}(:\d{1,5})?$/),
      ),
      repository: fc
        .array(
          fc.oneof(
            fc.constantFrom("library", "localhost", hex),
            fc.stringMatching(/^[a-z\d]{1,4}((\.|_|__|-{1,3})[a-z\d]{1,4}){0,2}$/),
          ),
          { minLength: 1, maxLength: 3 },
        )
        .map((segments) => segments.join("/")),
      tag: fc.stringMatching(/^\w[\w.-]{0,127}$/),
      digest: fc.stringMatching(/^sha256:[a-f\d]{64}$/),
    },
    { requiredKeys: ["registry", "repository"] },
  );

  test("the full and the short form parse back to its parts", () => {
    const property = fc.property(names, fc.boolean(), (name, short) => {
      const official = name.registry === "docker.io" && !name.repository.includes("/");
      const repository = official ? `library/${name.repository}` : name.repository;
      expect(parseImageName(formatImageName(name, { short }))).toEqual({ ...name, repository });
    });
    fc.assert(property, seeded);
  });

  test("with one slip in it, it parses to something stable or is refused with the one code", () => {
    const slip = fc.constantFrom(..."/:@._-[]A+é ".split(""), "");
    const property = fc.property(names, fc.nat(), slip, (name, position, character) => {
      const valid = formatImageName(name);
      const at = position % valid.length;
      const text = valid.slice(0, at) + character + valid.slice(at + 1);
      const parsed = tryParseImageName(text);
      if (parsed) expect(parseImageName(formatImageName(parsed))).toEqual(parsed);
      else
        expect(() => parseImageName(text)).toThrow(
          expect.toSatisfy((error) => isLongshoreError(error, "INVALID_IMAGE_NAME")),
        );
    });
    fc.assert(property, seeded);
  });
});

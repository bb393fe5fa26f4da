import { describe, expect, test } from "vitest";
import {
  artifact,
  blob,
  type Content,
  digestsOf,
  image,
  imageFor,
  index,
  layer,
  ownArchitecture,
} from "../../test/content.js";
import { fakeRegistry } from "../../test/fake-registry.js";
import { blobsIn, failure, setUp } from "../../test/setup.js";
import type { PlatformOption } from "../index.js";

async function inspect(content: Content, platform?: PlatformOption) {
  const registry = await fakeRegistry();
  return setUp().client.inspect(registry.put(content), { platform });
}

const linux = (list: string) => list.split(" ").map((platform) => `linux/${platform}`);
const attestation = {
  ...image([layer("provenance")]),
  extra: {
    platform: { os: "unknown", architecture: "unknown" },
    annotations: { "vnd.docker.reference.type": "attestation-manifest" },
  },
};

describe("choosing a platform", () => {
  test.each([
    ["arm64/v8", "amd64 arm64", "arm64"],
    ["arm64", "arm/v7 arm64/v8", "arm64/v8"],
    ["aarch64", "arm64/8", "arm64/8"],
    ["x86_64", "386 amd64/v1", "amd64/v1"],
    ["x64", "amd64/v2 amd64", "amd64"],
    ["amd64/v3", "amd64 amd64/v2 amd64/v4", "amd64/v2"],
    ["arm", "arm/v5 arm/v7 arm/v6", "arm/v7"],
    ["armhf", "arm/v5 arm/v6", "arm/v6"],
    ["armel", "arm/v7 arm/v5", "arm/v5"],
    ["arm64/v9", "arm64 arm64/v8.5 arm64/v8.6", "arm64/v8.5"],
    ["amd64 386", "arm64 386", "386"],
    ["arm64 arm", "arm/v7 arm64", "arm64"],
  ])("%s, offered %s, takes %s", async (wanted, offered, expected) => {
    expect(await inspect(index(linux(offered).map(imageFor)), linux(wanted))).toMatchObject({
      platform: `linux/${expected}`,
    });
  });

  test.each([
    ["amd64", "386 amd64/v2"],
    ["arm64", "arm/v7"],
    ["arm/v6", "arm/v7 arm64"],
  ])("%s, offered %s, fails and lists them", async (wanted, offered) => {
    const error = await failure(
      inspect(index([...linux(offered).map(imageFor), attestation]), `linux/${wanted}`),
    );
    expect(error).toMatchObject({
      code: "REGISTRY_PLATFORM_NOT_FOUND",
      details: { platforms: linux(offered) },
    });
    expect(error.message).toContain(`no image for linux/${wanted}. It has ${linux(offered).join(", ")}.`);
  });

  test("the default is Linux on this processor, and of equals the first wins", async () => {
    const [first, second] = [image([layer("first")]), image([layer("second")])];
    expect(await inspect(index([imageFor(`windows/${ownArchitecture}`), first, second]))).toMatchObject({
      manifestDigest: first.digest,
    });
  });

  test("a Windows image is chosen by its build", async () => {
    const build = (version: string) => ({
      ...image([layer(version)]),
      extra: { platform: { os: "windows", architecture: "amd64", "os.version": version } },
    });
    const chosen = await inspect(
      index([build("10.0.17763.1"), build("10.0.20348.2")]),
      "windows(10.0.20348)/amd64",
    );
    expect(chosen.platform).toBe("windows(10.0.20348.2)/amd64");
  });

  const offering = (platforms: object[]) =>
    index(
      platforms.map((platform, n) => ({
        ...image([layer(`${n}`)]),
        extra: { platform: { architecture: "amd64", ...platform } },
      })),
    );
  const chosen = (content: Content, platform: string) =>
    inspect(content, platform).then(
      (info) => info.platform,
      ({ code }) => code,
    );

  test.each([
    [26100, [17763, 20348], 20348],
    [26100, [20348, 26100], 26100],
    [25398, [20348, 26100], 20348],
    [26200, [20348], undefined],
    [20348, [17763, 26100], undefined],
    [19042, [17763], undefined],
  ])("Windows build %i, offered %j, takes %s", async (host, builds, taken) => {
    const content = offering(
      builds.map((build) => ({ os: "windows", "os.version": `10.0.${build}.1`, "os.features": ["win32k"] })),
    );
    expect(await chosen(content, `windows(10.0.${host})/amd64`)).toBe(
      taken ? `windows(10.0.${taken}.1)/amd64` : "REGISTRY_PLATFORM_NOT_FOUND",
    );
  });

  test("an image that needs an OS feature is taken only, and then first, by a platform that has it", async () => {
    const [erofs, plain] = [{ os: "linux", "os.features": ["erofs"] }, { os: "linux" }];
    expect(await chosen(offering([erofs, plain]), "linux/amd64")).toBe("linux/amd64");
    expect(await chosen(offering([plain, erofs]), "linux(+erofs)/amd64")).toBe("linux(+erofs)/amd64");
    expect(await chosen(offering([erofs]), "linux/amd64")).toBe("REGISTRY_PLATFORM_NOT_FOUND");
  });

  test("nested indexes are searched, past empty ones and entries of unknown types", async () => {
    const app = image([]);
    expect(await inspect(index([blob("?", "application/x.new"), index([]), index([app])]))).toMatchObject({
      manifestDigest: app.digest,
    });
  });

  test("an entry with no platform is taken when none fits, but an attestation never is", async () => {
    const bare = artifact(blob("{}", "application/x.config"), []);
    expect(await inspect(index([attestation, imageFor("linux/s390x"), bare]))).toMatchObject({
      manifestDigest: bare.digest,
    });
    expect((await failure(inspect(index([attestation]), "unknown/unknown"))).message).toContain(
      "no platform at all",
    );
  });

  test("images that their index lists with no platform are told apart by their configs", async () => {
    const bare = (platform: string) => ({ ...imageFor(platform), extra: {} });
    const both = index([bare("linux/s390x"), bare("linux/riscv64")]);
    expect(await inspect(both, "linux/riscv64")).toMatchObject({ platform: "linux/riscv64" });
    expect(await failure(inspect(both))).toMatchObject({
      details: { platforms: ["linux/s390x", "linux/riscv64"] },
    });
  });

  test("an image of one foreign platform is taken with a warning, unless another was named", async () => {
    const name = (await fakeRegistry()).put(imageFor("linux/s390x"));
    const { client, warnings } = setUp();
    expect(await client.inspect(name)).toMatchObject({ platform: "linux/s390x" });
    expect(warnings()).toEqual([expect.stringContaining("is for linux/s390x")]);
    expect(await failure(client.inspect(name, { platform: "linux/arm64" }))).toMatchObject({
      details: { platforms: ["linux/s390x"] },
    });
  });
});

test("all platforms include attestations, nested indexes and entries of unknown types", async () => {
  const everything = index([
    index([imageFor("linux/s390x")]),
    image([]),
    attestation,
    blob("?", "application/x.new"),
  ]);
  const { client, layout } = setUp();
  await client.pull((await fakeRegistry()).put(everything), { to: layout, platform: "all" });
  expect(blobsIn(layout)).toEqual(digestsOf(everything));
});

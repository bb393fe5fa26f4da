import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { basename, dirname, join } from "node:path";
import { inspect } from "node:util";
import { secret } from "@longshore/core";
import { findProgram } from "@longshore/testing";
import { afterEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { scratchFolder } from "../../test/scratch-files.js";
import type { ManifestSource } from "../spec/spec.js";
import { loadManifests } from "./load.js";

const yaml = (name: string) => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n`;
const namesIn = async (source: ManifestSource) =>
  (await loadManifests(source)).map(({ object }) => object.metadata.name);

afterEach(() => vi.unstubAllEnvs());

describe("a glob", () => {
  it("gives its files in order of name, and fails if it matches none", async () => {
    const folder = await scratchFolder({
      "b/x.yaml": yaml("b"),
      "a.yaml": yaml("a"),
      "c.txt": "no",
      ".d.yaml": "no",
    });
    expect(await namesIn(join(folder, "**/*.yaml"))).toEqual(["a", "b"]);
    await expect(namesIn(join(folder, "*.json"))).rejects.toThrow("No file matches");
  });

  it("is not read into the name of a file that exists", async () => {
    const folder = await scratchFolder({ "[a].yaml": yaml("literal"), "a.yaml": yaml("a") });
    expect(await namesIn(join(folder, "[a].yaml"))).toEqual(["literal"]);
  });
});

it("a URL is downloaded with its login, which no error shows", async () => {
  const server = createServer((request, response) => {
    const found =
      request.url === "/a.yaml" && request.headers.authorization === `Basic ${btoa("me:hunter22")}`;
    response.writeHead(found ? 200 : 404).end(found ? yaml("a") : "");
  }).listen(0, "127.0.0.1");
  // Closing an idle connection would race with its reuse.
  server.keepAliveTimeout = 0;
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const origin = `http://me:hunter22@127.0.0.1:${(server.address() as AddressInfo).port}`;

  expect([await namesIn(`${origin}/a.yaml`), await namesIn(secret(`${origin}/a.yaml`))]).toEqual([
    ["a"],
    ["a"],
  ]);
  const error: unknown = await namesIn(`${origin}/b.yaml?token=hunter22`).catch((thrown: unknown) => thrown);
  expect(error).toMatchObject({
    code: "MANIFEST_UNREADABLE",
    message: expect.stringMatching(/b\.yaml.*404/),
  });
  expect(inspect(error, { depth: null })).not.toContain("hunter22");
});

describe("a Kustomize directory", () => {
  const files = { "kustomization.yaml": "namePrefix: prod-\nresources: [a.yaml]\n", "a.yaml": yaml("a") };

  it("is built by kubectl, whose complaints are passed on", async () => {
    const kubectl = await findProgram("kubectl");
    vi.stubEnv("PATH", dirname(kubectl));
    expect(await namesIn(await scratchFolder(files))).toEqual(["prod-a"]);
    const broken = await scratchFolder({ "kustomization.yaml": "resources: [missing.yaml]\n" });
    await expect(namesIn(broken)).rejects.toThrow(new RegExp(`${basename(broken)}: .*missing.yaml`, "s"));
  });

  it("says what to install if nothing can build it", async () => {
    const folder = await scratchFolder(files);
    vi.stubEnv("PATH", folder);
    await expect(namesIn(folder)).rejects.toThrow("neither kustomize nor kubectl");
  });
});

it("aliases are limited over all sources together", async () => {
  const aliased = (name: string) => `${yaml(name)}a: &a ${"x".repeat(100_000)}\nb: [${"*a,".repeat(200)}]\n`;
  await expect(loadManifests([aliased("a"), aliased("b")])).rejects.toMatchObject({
    code: "MANIFEST_TOO_LARGE",
    subject: "manifests[1]:6",
  });
});

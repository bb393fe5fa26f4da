import { truncate } from "node:fs/promises";
import { join } from "node:path";
import { inspect } from "node:util";
import { secret } from "@longshore/core";
import { formatOrigin, MAX_TEXT_BYTES } from "@longshore/yaml/text";
import { describe, expect, it } from "vitest";
import { scratchFolder } from "../../test/scratch-files.js";
import { loadManifests, rejectDuplicates } from "./index.js";
import type { ManifestSource } from "../spec/spec.js";

const object = (name: string) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name } });
const yaml = (name: string) => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n`;

async function places(sources: ManifestSource | ManifestSource[], folder = "\0"): Promise<string[]> {
  const loaded = await loadManifests(sources);
  return loaded.map(
    ({ object, origin }) => `${object.metadata.name} ${formatOrigin(origin).replace(folder, "")}`,
  );
}

describe("sources", () => {
  it("are read in order, and each object knows its file and line", async () => {
    const folder = await scratchFolder({ "app.yaml": `# top\n${yaml("a")}---\n\n# note\n${yaml("b")}` });
    const sources = [
      join(folder, "app.yaml"),
      object("c"),
      yaml("d"),
      JSON.stringify(object("e")),
      Buffer.from(yaml("f")),
    ];
    expect(await places(sources, folder)).toEqual([
      "a /app.yaml:2",
      "b /app.yaml:9",
      "c manifests[1]",
      "d manifests[2]:1",
      "e manifests[3]:1",
      "f manifests[4]:1",
    ]);
  });

  it("include a directory's manifests by name, and its subdirectories only when asked", async () => {
    const folder = await scratchFolder({
      "b.yml": yaml("b"),
      "a.json": JSON.stringify(object("a")),
      "README.md": "# no",
      "._b.yml": new Uint8Array([0, 5, 22, 7]),
      "sub/c.yaml": yaml("c"),
    });
    expect(await places(folder, folder)).toEqual(["a /a.json:1", "b /b.yml:1"]);
    expect(await places({ folder, recursive: true }, folder)).toEqual([
      "a /a.json:1",
      "b /b.yml:1",
      "c /sub/c.yaml:1",
    ]);
  });

  it("may not be a directory with no manifests, an empty path or a missing one, which would prune everything", async () => {
    const folder = await scratchFolder({ "sub/c.yaml": yaml("c") });
    await expect(loadManifests(folder)).rejects.toThrow(/no \.yaml.*recursive: true/);
    for (const path of ["", join(folder, "typo.yaml")]) {
      await expect(loadManifests(path)).rejects.toMatchObject({ code: "MANIFEST_UNREADABLE", subject: path });
    }
  });

  it("are copied, with secrets revealed at any depth", async () => {
    class Model {
      stringData = { password: secret("hunter2"), nested: secret({ a: secret("b") }) };
    }
    const given = Object.assign(new Model(), object("a"));
    const [first, second] = await loadManifests([given, secret(yaml("b"))]);
    expect(first?.object).toEqual({
      ...object("a"),
      stringData: { password: "hunter2", nested: { a: "b" } },
    });
    expect(first?.object.metadata).not.toBe(given.metadata);
    expect(second?.object).toEqual(object("b"));
  });

  it.each([Number.NaN, Promise.resolve(1), Buffer.from("x"), new Map()])(
    "may not hold %s, which JSON would garble",
    async (value) => {
      await expect(loadManifests({ ...object("a"), data: { value } })).rejects.toMatchObject({
        code: "INVALID_INPUT",
      });
    },
  );

  it("may not be larger than the limit", async () => {
    const file = join(await scratchFolder({ "big.yaml": "" }), "big.yaml");
    await truncate(file, MAX_TEXT_BYTES + 1);
    await expect(loadManifests(file)).rejects.toMatchObject({ code: "MANIFEST_TOO_LARGE", subject: file });
  });
});

describe("Lists", () => {
  it("are expanded, each item with its own line", async () => {
    const items = ["a", "b"].map((name) => `- ${yaml(name).replaceAll("\n", "\n  ").trimEnd()}\n`).join("");
    expect(await places(`apiVersion: v1\nkind: List\nitems:\n${items}`)).toEqual([
      "a manifests[0]:4",
      "b manifests[0]:8",
    ]);
  });

  it("lend their kind to items that have none, as the API server writes them", async () => {
    const [loaded] = await loadManifests({
      apiVersion: "v1",
      kind: "ConfigMapList",
      metadata: {},
      items: [{ metadata: { name: "a" } }],
    });
    expect(loaded?.object).toEqual(object("a"));
  });

  it("are not objects whose kind merely ends in List", async () => {
    const list = { apiVersion: "example.com/v1", kind: "IPAllowList", metadata: { name: "a" }, items: ["x"] };
    expect((await loadManifests(list))[0]?.object).toEqual(list);
  });
});

describe("encodings", () => {
  const text = `${yaml("a")}data:\n  text: |\n    é😀\n    two\n---\n${yaml("b")}`;
  const windows = text.replaceAll("\n", "\r\n");
  it.each([
    ["a byte order mark", Buffer.from(`\uFEFF${text}`)],
    ["files with marks that were joined", Buffer.from(`\uFEFF${text.replace("---\n", "---\n\uFEFF")}`)],
    ["CRLF", Buffer.from(windows)],
    ["CR", Buffer.from(text.replaceAll("\n", "\r"))],
    ["PowerShell's UTF-16", Buffer.from(`\uFEFF${windows}`, "utf16le")],
    ["UTF-16 with no mark", Buffer.from(windows, "utf16le")],
    ["big-endian UTF-16", Buffer.from(`\uFEFF${text}`, "utf16le").swap16()],
  ])("read %s like a clean file", async (_name, bytes) => {
    expect(await loadManifests(bytes)).toEqual(await loadManifests(text));
  });

  it("refuse a legacy code page, with the line", async () => {
    await expect(loadManifests(Buffer.from(text, "latin1"))).rejects.toThrow(/:7: .*Save the file as UTF-8/);
  });
});

describe("an error", () => {
  it.each([
    ["kind: A\nmetadata: {name: a}", "the object has no apiVersion"],
    ["apiVersion: v1\nkind: A", "the object has no metadata.name"],
    [
      "apiVersion: v1\nkind: A\nmetadata: {name: 2024}",
      "metadata.name must be a string, not a number. Put it in quotes",
    ],
    [
      "apiVersion: v1\nkind: A\nmetadata: {name: a, namespace: no}",
      "metadata.namespace must be a string, not a boolean",
    ],
    [
      "apiVersion: v1\nkind: A\nmetadata: {name: a, labels: {a/b: 1.0}}",
      'metadata.labels["a/b"] must be a string',
    ],
    [
      "apiVersion: v1\nkind: A\nmetadata: {generateName: a-}",
      "generateName would make a new object on every run",
    ],
    ["apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization", "this is input for kustomize"],
    ["just words", "expected an object with apiVersion, kind and metadata, but this is a string"],
  ])("gives the line and the problem of %j", async (text, problem) => {
    await expect(loadManifests(`${yaml("a")}---\n${text}\n`)).rejects.toThrow(`manifests[0]:6: ${problem}`);
  });

  it.each(["*hunter2", '"hunter2', "hunter2: a: b", "!hunter2! a", "!<hunter2 a", "[hunter2"])(
    "does not quote the text %s",
    async (value) => {
      const error = await loadManifests(`${yaml("a")}stringData:\n  password: ${value}\n`).catch(
        (error) => error,
      );
      expect(error.code).toBe("MANIFEST_INVALID");
      expect(inspect(error)).not.toContain("hunter2");
    },
  );

  it.each([
    ["```yaml\na: b\n```", /:1: .*code fence/],
    ["a:\u00A0b\nc: d", /:1: .*no-break space/],
    ["a:\n  b:\u00A0c", /:2: .*no-break space/],
    ["a:\n\u00A0\u00A0b: c", /:2: .*no-break space/],
    ['// Hello\n{\n  "a": 1\n}', /:1: .*A comment starts with "#"/],
    ['{\n  "a": 1, // Hello\n  "b": 2\n}', /:2: .*A comment starts with "#"/],
  ])("says what went wrong in copying %j", async (text, problem) => {
    await expect(loadManifests(text)).rejects.toThrow(problem);
  });

  it("is not raised for a no-break space inside a string", async () => {
    const [loaded] = await loadManifests(`${yaml("a")}data:\n  a: Prix:\u00A05\u00A0€\n`);
    expect(loaded?.object.data).toEqual({ a: "Prix:\u00A05\u00A0€" });
  });

  it("is raised for no objects at all, but not for an empty file among others", async () => {
    const folder = await scratchFolder({ "all.yaml": "", "b.yaml": yaml("b") });
    await expect(loadManifests(join(folder, "all.yaml"))).rejects.toMatchObject({ code: "MANIFEST_EMPTY" });
    expect([await places(folder, folder), await places([])]).toEqual([["b /b.yaml:1"], []]);
  });
});

describe("a duplicate", () => {
  const thing = (apiVersion: string, namespace: string) => ({
    apiVersion,
    kind: "Thing",
    metadata: { name: "a", namespace },
  });

  it("is refused with both places, also in another version of its API", async () => {
    const objects = await loadManifests([thing("a.io/v1", "x"), thing("a.io/v2", "x")]);
    expect(() => rejectDuplicates(objects)).toThrow(
      "Thing x/a is defined twice, at manifests[0] and at manifests[1]",
    );
  });

  it("is not the same name in another group or namespace", async () => {
    const objects = await loadManifests([
      thing("a.io/v1", "x"),
      thing("b.io/v1", "x"),
      thing("a.io/v1", "y"),
    ]);
    expect(() => rejectDuplicates(objects)).not.toThrow();
  });
});

import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll } from "vitest";
import { umbrella } from "../../../scripts/packages.js";

/** A user's project with `longshore` installed, for the length of a test file. */
export function createProject() {
  const dir = mkdtempSync(join(tmpdir(), "longshore-types-"));
  afterAll(() => rmSync(dir, { recursive: true }));
  mkdirSync(join(dir, "node_modules"));
  symlinkSync(umbrella.dir, join(dir, "node_modules/longshore"));

  /** Writes files into a directory of the project, objects as JSON, and gives the directory's path. */
  function write(folder: string, files: Record<string, string | object>): string {
    for (const [name, content] of Object.entries(files)) {
      const path = join(dir, folder, name);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content));
    }
    return join(dir, folder);
  }

  write(".", { "package.json": { type: "module" } });
  return { dir, write };
}

export const chartYaml = (name: string, more = {}) => ({ apiVersion: "v2", name, version: "1.0.0", ...more });

export const crd = (group: string, kind: string, versions: object[]) => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: `${kind.toLowerCase()}s.${group}` },
  spec: { group, scope: "Namespaced", names: { kind, plural: `${kind.toLowerCase()}s` }, versions },
});

export const crdVersion = (name: string, spec: object, more = {}) => ({
  name,
  served: true,
  storage: name === "v1",
  schema: { openAPIV3Schema: { type: "object", required: ["spec"], properties: { spec } } },
  ...more,
});

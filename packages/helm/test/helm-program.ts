import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { findProgram } from "@longshore/testing";
import { afterAll } from "vitest";
import type { Files } from "./scratch-files.js";

/** One major version of the real helm, with a home of its own. */
export interface Helm {
  major: 3 | 4;
  command: string;
  run(args: readonly string[], env?: Record<string, string>): Promise<string>;
}

const home = mkdtempSync(join(tmpdir(), "longshore-helm-"));
afterAll(() => rmSync(home, { recursive: true, force: true }));

async function find(major: 3 | 4): Promise<Helm> {
  const command = await findProgram("helm", { version: String(major) });
  const run: Helm["run"] = async (args, env) =>
    (await promisify(execFile)(command, args, { env: { HOME: home, ...env }, maxBuffer: 1 << 26 })).stdout;
  return { major, command, run };
}

export const [helm3, helm4] = await Promise.all([find(3), find(4)]);
export const helms = [helm3, helm4];

/** A `Chart.yaml`. */
export const chartYaml = (name: string, more: Record<string, unknown> = {}): string =>
  JSON.stringify({ apiVersion: "v2", name, version: "1.0.0", ...more });

/** The template of a ConfigMap whose values are what these actions print. */
export function configMap(name: string, actions: Record<string, string> = {}): string {
  const data = Object.entries(actions).map(
    ([key, action]) => `  ${key}: {{ ${action} | toString | quote }}\n`,
  );
  return `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n${data.length > 0 ? "data:\n" : ""}${data.join("")}`;
}

/** The same files, one directory down. */
export const under = (folder: string, files: Files): Files =>
  Object.fromEntries(Object.entries(files).map(([path, content]) => [`${folder}/${path}`, content]));

// These need conda-forge, as a cluster's first start does, and so they run with the tests that need a cluster.
import { symlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { expect } from "vitest";
import { test } from "../../test/scratch.js";
import { findProgram, type ProgramEvent } from "../index.js";
import { run } from "../sandbox/process.js";
import { catalog } from "./catalog.js";
import { findConda } from "./conda.js";

const client = (await findConda(process.env)) ?? (await findProgram("micromamba"));

test("conda-forge has the default version of every program", async ({ folder }) => {
  const packages = [...catalog.values()].flatMap(({ conda }) => conda ?? []);
  const solve = [client, "create", "--dry-run", "--yes", "--prefix", join(folder, "prefix")] as const;
  const specs = new Set(packages.map(({ name, versions }) => `${name}=${versions[0]}`));
  await run([...solve, "--override-channels", "--channel", "conda-forge", ...specs]);
});

test("a machine with only a conda client gets a Helm 3 that runs", async ({ folder }) => {
  symlinkSync(client, join(folder, basename(client)));
  const env = {
    ...process.env,
    PATH: folder,
    LONGSHORE_CACHE: folder,
    LONGSHORE_BIN: "",
    LONGSHORE_HELM: "",
  };
  const events: ProgramEvent[] = [];
  const helm = await findProgram("helm", { version: "3", env, onEvent: (event) => events.push(event) });
  expect(helm).toBe(join(folder, "programs-v1/kubernetes-helm-3.19.0/bin/helm"));
  expect(await run([helm, "version", "--short"])).toMatch(/^v3\.19\.0/);
  expect([events[0]?.type, events.at(-1)?.type]).toEqual(["testing.installing", "testing.installed"]);
});

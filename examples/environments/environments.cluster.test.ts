import { execFile } from "node:child_process";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { sharedCluster } from "@longshore/testing";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { tool } from "../test/tool.ts";

const cluster = sharedCluster();
const here = (path) => join(import.meta.dirname, path);

test("the workflow's commands deploy staging, and take production over from helm", async ({
  onTestFinished,
}) => {
  const cwd = await mkdtemp(join(tmpdir(), "longshore-environments-"));
  onTestFinished(() => rm(cwd, { recursive: true }));
  onTestFinished(() =>
    cluster.kubectl([
      "delete",
      "namespace",
      "shop-state",
      "shop-staging",
      "shop-production",
      "--wait=false",
      "--ignore-not-found",
    ]),
  );
  const env = {
    ...process.env,
    KUBECONFIG: cluster.kubeconfig,
    DB_PASSWORD: "hunter2-hunter2",
    LONGSHORE_KEY: "key",
    IMAGE: cluster.image,
  };
  const longshore = `node ${here("../../packages/longshore/dist/bin.js")} --file ${here("longshore.config.ts")}`;
  const sh = (line, more = {}) =>
    promisify(execFile)("sh", ["-c", line.replace("npx longshore", longshore)], {
      cwd,
      env: { ...env, ...more },
    });

  const { jobs } = parse(await readFile(here(".github/workflows/deploy.yml"), "utf8"));
  const runJob = (job, name, more?) =>
    sh(
      jobs[job].steps.find(({ run }) => run?.includes("longshore")).run.replace("${{ matrix.env }}", name),
      more,
    );
  const read = (file) => readFile(join(cwd, file), "utf8");

  await runJob("preview", "staging");
  expect(await read("comment.md")).toMatch(
    /create kubernetes\.release:web.*create Deployment shop-staging\/web/s,
  );
  await runJob("up", "staging");

  const values = `image=${cluster.image},replicas=3,legacyFlag=on`;
  await tool(
    "helm",
    ["install", "web", here("chart"), "-n", "shop-production", "--create-namespace", "--set", values],
    env,
  );
  await runJob("preview", "production");
  const comment = await read("comment.md");
  for (const text of ["is taken over", "spec.replicas: 3 → 2", "legacyFlag"]) expect(comment).toContain(text);
  expect(comment + (await read("plan.json"))).not.toContain("hunter2");

  await expect(runJob("up", "production", { IMAGE: "other:1" })).rejects.toThrow(
    "differs from the plan's at values.image",
  );
  await runJob("up", "production");
  expect(
    await cluster.kubectl([
      "get",
      "deployment/web",
      "-n",
      "shop-production",
      "-o",
      "jsonpath={.spec.replicas}",
    ]),
  ).toBe("2");
  expect((await sh("npx longshore preview --env production --exit-code")).stdout).toContain("No changes");
  expect((await sh("npx longshore history --env production")).stdout).toMatch(/superseded.*deployed/s);
});

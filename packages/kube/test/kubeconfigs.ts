import { writeFileSync } from "node:fs";
import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { type Secret, secret } from "@longshore/core";
import type { TestContext } from "vitest";

export const base64 = (text: string) => Buffer.from(text).toString("base64");

/** The text of a kubeconfig with one context, whose cluster and user have the same name. */
export const kubeconfigText = (cluster: object, user: object, name = "test", context: object = {}) =>
  JSON.stringify({
    apiVersion: "v1",
    kind: "Config",
    "current-context": name,
    clusters: [{ name, cluster }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: name, user: name, ...context } }],
  });

export const kubeconfigOf = (cluster: object, user: object): Secret => secret(kubeconfigText(cluster, user));

/** A directory with these files, for the length of a test. */
export async function folderWith(
  { onTestFinished }: Pick<TestContext, "onTestFinished">,
  files: Record<string, string>,
): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), "longshore-kube-"));
  onTestFinished(() => rm(folder, { recursive: true }));
  for (const [name, text] of Object.entries(files)) {
    await mkdir(dirname(join(folder, name)), { recursive: true });
    // A child that another test forks while the file is open would keep it from being run (ETXTBSY).
    writeFileSync(join(folder, name), text, { mode: 0o700 });
  }
  return folder;
}

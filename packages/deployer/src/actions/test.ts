import { hooksFor } from "../helm/hooks.js";
import type { TestResult } from "../spec/results.js";
import type { ReleaseRef } from "../spec/spec.js";
import { latestRevision } from "../storage/record.js";
import { runHelmHooks } from "./helm-hooks.js";
import { type CallOptions, checkRef, type DeployerConfig } from "./options.js";
import { withLock } from "./run.js";

/** {@link Deployer.test} */
export async function test(
  config: DeployerConfig,
  ref: ReleaseRef,
  options: CallOptions,
): Promise<TestResult> {
  checkRef("test", ref, options);
  return withLock(config, { operation: "test", release: ref, options }, async (run) => {
    const { release, store } = run;
    await run.lock();
    const { entry, content } = await store.getRevision(latestRevision(release, store.record));
    const { revision } = entry;
    const helmRelease = await store.readHelmRelease(entry);
    const hooks = helmRelease?.hooks ?? content.rendering.hooks;
    await runHelmHooks(run, { hooks, revision, settings: content.settings, helmRelease }, "test");
    const passed = hooksFor(hooks, "test").flatMap(({ kind, name = "", last_run }) =>
      last_run.phase === "Succeeded" ? `${kind} ${name}`.trim() : [],
    );
    return { name: release.name, namespace: release.namespace, revision, passed };
  });
}

import type { LongshoreEvent } from "@longshore/core";
import type { HelmHookEvent, LastError, ObjectChange, Phase } from "./results.js";

/** What a deployer reports of a release. */
export type ReleaseEvent = LongshoreEvent &
  (
    | { type: "release.phase"; phase: Phase }
    | { type: "release.checkpoint"; checkpoint: string }
    | { type: "release.object"; change: ObjectChange }
    /** An object is held back until a webhook or an API of the release answers. */
    | { type: "release.deferred" }
    /** A deletion is taking long, as when a finalizer holds it. */
    | { type: "release.held" }
    /** The previous run was killed, and this one continues it. */
    | { type: "release.recovered" }
    /** One of a chart's hooks has started or ended, or has a log that its output policy asks for. */
    | { type: "release.helmHook"; event: HelmHookEvent; state: "running" | "succeeded" | "failed" | "log" }
    /** Objects that a chart's hooks created are still there after the release was deleted. */
    | { type: "release.leftover" }
    | { type: "release.skipped" }
    /** A manifest has a flaw that Helm 3 and kubectl also accept, or another manager's field was removed. */
    | { type: "release.warning" }
    | { type: "release.rollback" }
    | { type: "release.failed"; error: LastError }
  );

/** What a listener receives: the release's events, and those of its waits, requests and downloads. */
export type DeployerEvent = ReleaseEvent | (LongshoreEvent & { type: `${"kube" | "registry"}.${string}` });

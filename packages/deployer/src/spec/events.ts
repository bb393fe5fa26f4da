import type { LongshoreEvent } from "@longshore/core";
import type { HelmHookEvent } from "../helm/index.js";
import type { LastError, ObjectChange, Phase } from "./results.js";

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
    /** The run before this one never ended. */
    | { type: "release.recovered" }
    /** One of a chart's hooks has started or ended, or here is the log that its policy asks for. */
    | { type: "release.helmHook"; event: HelmHookEvent; state: "running" | "succeeded" | "failed" | "log" }
    | { type: "release.skipped" }
    | { type: "release.rollback" }
    | { type: "release.failed"; error: LastError }
  );

/** What a listener hears: the release's events, and those of its waits, requests and downloads. */
export type DeployerEvent = ReleaseEvent | (LongshoreEvent & { type: `${"kube" | "registry"}.${string}` });

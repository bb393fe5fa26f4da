import {
  type CallOptions,
  createConfig,
  type DeleteOptions,
  type DeployerConfig,
  type DeployerOptions,
  type ReconcileOptions,
  type RollbackOptions,
} from "./actions/options.js";
import type { ExportSpecs } from "./spec/exports.js";
import type {
  ReconcileResult,
  ReleaseDiff,
  ReleaseStatus,
  RenderedRelease,
  RunResult,
  TestResult,
} from "./spec/results.js";
import type { ReleaseRef, ReleaseSpec } from "./spec/spec.js";

/** Deploys releases to one cluster. It holds nothing open between calls. */
export interface Deployer {
  /**
   * Makes the cluster match the spec, repairs drift, waits until all is ready, and prunes. Whatever stops it,
   * the next call continues from there. Rejects with `RELEASE_LOCKED` while another run has the release.
   */
  reconcile<const Exports extends ExportSpecs = ExportSpecs>(
    spec: ReleaseSpec<Exports>,
    options?: ReconcileOptions,
  ): Promise<ReconcileResult<Exports>>;
  /** What `reconcile` would change, by a dry run. With neither chart nor manifests: the drift from the latest revision. */
  diff(
    spec: ReleaseSpec,
    options?: CallOptions & Pick<ReconcileOptions, "skipHelmHooks">,
  ): Promise<ReleaseDiff>;
  /** The objects that `reconcile` would apply, with secrets masked. With neither chart nor manifests: the latest revision's. */
  render(spec: ReleaseSpec, options?: CallOptions): Promise<RenderedRelease>;
  /** Runs the latest revision's `test` hooks, as `helm test` does. Rejects with `RELEASE_HOOK_FAILED` if one fails. */
  test(release: ReleaseRef, options?: CallOptions): Promise<TestResult>;
  /** Deploys an earlier revision again, with the settings that it had, as a new revision. */
  rollback(release: ReleaseRef, options?: RollbackOptions): Promise<ReconcileResult>;
  /** Deletes the release's objects, waits until they are gone, and removes its records. Succeeds if there is none. */
  delete(release: ReleaseRef, options?: DeleteOptions): Promise<RunResult>;
  /** Stops the release's run, in this process or another, and resolves once it has stopped. `unchanged` if there was none. */
  abort(release: ReleaseRef, options?: CallOptions): Promise<RunResult>;
  /** Undefined if there is no such release. It takes no lock. */
  status(release: ReleaseRef, options?: Pick<CallOptions, "signal">): Promise<ReleaseStatus | undefined>;
  /** When the schedule next calls for a run, which may be past. Without a spec, the last run's schedule counts. */
  nextReconcile(spec: ReleaseSpec, options?: Pick<CallOptions, "signal">): Promise<Date | undefined>;
}

const actions = () => import("./actions/index.js");

/** Makes a deployer. Throws `INVALID_INPUT` for options that it does not know. */
export function createDeployer(options: DeployerOptions): Deployer {
  return deployerWith(createConfig(options));
}

/** For the plugin, which adds to the config what no option can set. */
export function deployerWith(config: DeployerConfig): Deployer {
  return {
    reconcile: async <Exports extends ExportSpecs>(spec: ReleaseSpec<Exports>, call = {}) =>
      (await (await actions()).reconcile(config, spec, call)) as ReconcileResult<Exports>,
    diff: async (spec, call = {}) => (await actions()).diff(config, spec, call),
    render: async (spec, call = {}) => (await actions()).render(config, spec, call),
    test: async (release, call = {}) => (await actions()).test(config, release, call),
    rollback: async (release, call = {}) => (await actions()).rollback(config, release, call),
    delete: async (release, call = {}) => (await actions()).deleteRelease(config, release, call),
    abort: async (release, call = {}) => (await actions()).abort(config, release, call),
    status: async (release, call = {}) => (await actions()).status(config, release, call),
    nextReconcile: async (spec, call = {}) => (await actions()).nextReconcile(config, spec, call),
  };
}

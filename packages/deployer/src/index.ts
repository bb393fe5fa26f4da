export { helmRenderer } from "./charts/helm-renderer.js";
export type {
  Capabilities,
  ChartAccess,
  ChartFiles,
  ChartOptions,
  ChartProvider,
  ChartRenderer,
  ChartSource,
  HelmRendererOptions,
  RemoteChart,
  RenderedFile,
  RenderRequest,
  RenderResult,
  RepositoryChart,
  SourceOptions,
  Values,
  ValuesSource,
} from "./charts/index.js";
// Not through charts/, which would load the renderer with this package.
export { chartProviders } from "@longshore/helm/internal/source";
export { createDeployer, type Deployer } from "./deployer.js";
export type { DeployerEvent, ReleaseEvent } from "./spec/events.js";
export type {
  Exported,
  ExportedJson,
  ExportSpec,
  ExportSpecs,
  ExportTypes,
  ExportValues,
} from "./spec/exports.js";
export {
  type DeployerHooks,
  deployerHooks,
  type Hook,
  type HookContext,
  type HookPoint,
  type HookResult,
} from "./extensions/hooks.js";

export type {
  CallOptions,
  DeleteOptions,
  DeployerOptions,
  ReconcileOptions,
  RollbackOptions,
  RunOptions,
} from "./actions/options.js";
export type {
  FieldChange,
  HelmHookEvent,
  LastError,
  ObjectChange,
  ObjectDiff,
  Phase,
  ReconcileResult,
  ReleaseDiff,
  ReleaseStatus,
  RenderedRelease,
  RevisionInfo,
  RunResult,
  TestResult,
} from "./spec/results.js";
export type {
  ApplyOptions,
  DeletionGroup,
  DeletionOptions,
  ManifestSource,
  ObjectCheck,
  ObjectMatch,
  ObjectOptions,
  ObjectOverride,
  Policy,
  ReadinessCheck,
  ReadinessSpec,
  ReleaseRef,
  ReleaseSettings,
  ReleaseSpec,
  Transform,
} from "./spec/spec.js";
export {
  type ClusterIdentity,
  kubernetes,
  type KubernetesOptions,
  type KubernetesPlugin,
  type ObjectInput,
  type ObjectOutput,
  type ObjectResource,
  type ReleaseInput,
  type ReleaseOutput,
  type ReleaseResource,
  type WaitInput,
  type WaitOutput,
  type WaitResource,
} from "./plugin/index.js";

export { type Duration, formatDuration, parseDuration } from "./duration.js";
export {
  type InputIssue,
  invalidInput,
  isLongshoreError,
  LongshoreError,
  type LongshoreErrorOptions,
} from "./error.js";
export type { LongshoreEvent } from "./event.js";
export { type Contribution, defineExtensionPoint, type ExtensionPoint } from "./extension-point.js";
export {
  formatImageName,
  type ImageName,
  parseImageName,
  sameImageName,
  tryParseImageName,
  withImageDigest,
  withImageTag,
} from "./image-name.js";
export { type Change, definePlugin, type NoResources, type Plugin, type ResourceMap } from "./plugin.js";
export {
  defineResource,
  type Diff,
  type GenericResource,
  type Prior,
  type Resource,
  type ResourceContext,
  type ResourceOptions,
} from "./resource.js";
export { isSecret, type MaybeSecret, reveal, revealAll, type Secret, secret } from "./secret.js";
export type { StandardResult, StandardSchema } from "./standard-schema.js";
export type { Json, LockedState, StateStore } from "./state-store.js";
export * as is from "./validators.js";
export { changedPaths } from "./internal/compare.js";
export { messageOf } from "./internal/failures.js";
export { abortable } from "./internal/signals.js";
export { isPlainObject } from "./internal/values.js";

export { changedPaths } from "./diff.js";
export { type Duration, formatDuration, parseDuration } from "./duration.js";
export {
  invalidInput,
  isLongshoreError,
  LongshoreError,
  type LongshoreErrorOptions,
  messageOf,
} from "./error.js";
export type { ErrorCode, ErrorDetails, InputIssue } from "./error-codes.js";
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
export { holdsPlaceholder, knownAfterApply } from "./placeholder.js";
export { type Change, definePlugin, type NoResources, type Plugin, type ResourceMap } from "./plugin.js";
export { createRedactor, type Redactor } from "./redactor.js";
export {
  type CheckContext,
  defineResource,
  type Diff,
  type DryRun,
  type GenericResource,
  type Prior,
  type Resource,
  type ResourceContext,
  type ResourceOptions,
  type Sibling,
} from "./resource.js";
export { type CommandResult, type ResourceCommand, resourceCommands } from "./resource-command.js";
export { isSecret, type MaybeSecret, reveal, revealAll, type Secret, secret } from "./secret.js";
export { abortable } from "./signals.js";
export type { StandardResult, StandardSchema } from "./standard-schema.js";
export type { Json, LockedState, StateStore } from "./state-store.js";
export * as is from "./validators.js";
export { isPlainObject } from "./values.js";

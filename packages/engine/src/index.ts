export type { ResourceName } from "./address.js";
export type { StackEvent } from "./events.js";
export { detailLines } from "./plan/format.js";
export type { Plan, PlannedChange } from "./plan/saved-plan.js";
export type {
  ChangeStep,
  DestroyResult,
  Drift,
  Failure,
  FailureDetails,
  FieldChange,
  PreviewResult,
  RefreshResult,
  ResourceChange,
  StoredResource,
  UpResult,
} from "./results.js";
export {
  type CheckInput,
  childScope,
  type ChildScopeOptions,
  type Declare,
  type Kinds,
  type Program,
  type ProgramContext,
  type Scope,
} from "./scope.js";
export { type CommandOptions, createStack, type ProgramFor, type Stack } from "./stack.js";
export type { RefreshOptions, RunOptions, StackOptions, UpOptions } from "./options.js";
export { type Cipher, keyCipher } from "./state/cipher.js";
export { fileState, type FileStateOptions } from "./state/file-store.js";
export type { ExportedState } from "./state/maintenance.js";
export { memoryState } from "./state/memory-store.js";

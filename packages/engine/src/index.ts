export type { ResourceName } from "./address.js";
export type { StackEvent } from "./events.js";
export type {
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
  type Declare,
  type Kinds,
  type Program,
  type ProgramContext,
  type Scope,
} from "./scope.js";
export { createStack, type ProgramFor, type Stack } from "./stack.js";
export type { RefreshOptions, RunOptions, StackOptions, UpOptions } from "./stack-options.js";
export { type Cipher, keyCipher } from "./state/cipher.js";
export { fileState, type FileStateOptions } from "./state/file-store.js";
export { memoryState } from "./state/memory-store.js";

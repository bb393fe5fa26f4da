export type * from "@longshore/engine";
export { childScope, createStack, detailLines, fileState, keyCipher, memoryState } from "@longshore/engine";
export type {} from "./core.js";
export type {} from "./waiter.js";

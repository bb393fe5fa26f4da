export type * from "@longshore/engine";
export { childScope, createStack, detailLines, fileState, keyCipher, memoryState } from "@longshore/engine";

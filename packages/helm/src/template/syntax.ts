// The syntax tree of a template. The `position` of a statement is an offset into the source. Within a pipeline it
// is an offset from the statement's `origin`, so that equal pipelines can be one object.

import type { Func } from "../go/func.js";

export interface NumberLiteral {
  readonly type: "number";
  readonly position: number;
  readonly text: string;
  readonly float: number;
  /** Set if the number is whole, however it was written. */
  readonly integer: bigint | undefined;
  /** Whether it is a `float64` where the parameter does not say. */
  readonly isFloat: boolean;
}

export interface FunctionName {
  readonly type: "function";
  readonly position: number;
  readonly name: string;
  readonly func: Func;
}

/** `.a.b`, `$x.a` or `(pipeline).a`. */
export interface FieldChain {
  readonly type: "fields";
  readonly position: number;
  /** Undefined for the dot. */
  readonly receiver: Operand | undefined;
  /** As it is written, such as `.a.b`. */
  readonly path: string;
}

export interface Pipeline {
  readonly type: "pipeline";
  readonly position: number;
  readonly variables: readonly string[];
  /** `=` in place of `:=`. */
  readonly assigns: boolean;
  readonly commands: readonly Command[];
  /** Whether it uses no variable but `$`, and so means the same wherever it stands. */
  readonly isClosed: boolean;
}

export type Operand =
  | NumberLiteral
  | FunctionName
  | FieldChain
  | Pipeline
  | { readonly type: "dot" | "nil"; readonly position: number }
  | { readonly type: "constant"; readonly position: number; readonly value: string | boolean }
  | { readonly type: "variable"; readonly position: number; readonly name: string };

export type Command = readonly [Operand, ...Operand[]];

export interface Action {
  readonly type: "action";
  readonly origin: number;
  readonly pipeline: Pipeline;
}

export interface Branch {
  readonly type: "if" | "with" | "range";
  readonly origin: number;
  readonly pipeline: Pipeline;
  readonly body: readonly Statement[];
  readonly otherwise: readonly Statement[];
}

export interface TemplateCall {
  readonly type: "template";
  readonly origin: number;
  readonly position: number;
  readonly name: string;
  readonly pipeline: Pipeline | undefined;
}

/** A string is text to print as it is. */
export type Statement = string | Action | Branch | TemplateCall | { readonly type: "break" | "continue" };

/** The body of a file, a `define` or a `block`. */
export interface Definition {
  readonly source: string;
  readonly position: number;
  readonly body: readonly Statement[];
  /** Whether it has only white space and comments. Such a definition does not replace another. */
  readonly isEmpty: boolean;
  /** How deep its blocks and parentheses nest, which decides how much stack it needs. */
  readonly nesting: number;
}

export interface ParsedFile {
  readonly main: Definition;
  readonly defines: ReadonlyMap<string, Definition>;
  /** A measure of its size. */
  readonly operands: number;
}

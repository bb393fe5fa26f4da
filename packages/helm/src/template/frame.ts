import type { Caller, MaybePromise } from "../go/func.js";
import type { Value } from "../go/value.js";
import type { Definition } from "./syntax.js";

/**
 * What an expression gives. `undefined` is Go's invalid `reflect.Value`, printed as `<no value>`, and is not the
 * same as nil. A field of nil is an error, while a field of `undefined` is `undefined`. A pipeline turns the one into
 * the other, which is why `(.Values.a).b` is safe where `.Values.a.b` is not.
 */
export type Result = Value | undefined;

/** A definition under the name that a chart gave it. */
export interface Template {
  readonly name: string;
  readonly file: string;
  readonly definition: Definition;
}

/** The named templates in reach. Those that a `tpl` string defines hide the chart's, inside that string only. */
export interface TemplateSet {
  readonly templates: ReadonlyMap<string, Template>;
  readonly outer?: TemplateSet;
}

/** What compiled code asks of the render. */
export interface Runtime extends Caller {
  /** Runs a named template for a `template` action. */
  invoke(name: string, data: Result): MaybePromise<string>;
  /** A promise to wait for, if it is time to let the event loop run. */
  pause(): Promise<void> | undefined;
}

/** One running template. Frames stay linked when an error is thrown, and so give its chain of includes. */
export interface Frame {
  readonly runtime: Runtime;
  readonly caller: Frame | undefined;
  readonly depth: number;
  /** The nesting of this template and of those below it on the JavaScript stack. */
  readonly stacked: number;
  readonly template: Template;
  readonly set: TemplateSet;
  /** By slot. `$` is the first. */
  readonly variables: Result[];
  /** The current key of each `range` that is running. */
  readonly rangeKeys: Value[];
  output: string;
  /** Where the pipeline that is running starts in the source. */
  origin: number;
  /** The offset from `origin` of the last call, or of the fault. */
  position: number;
  /** The function that is running, if one is. */
  callee: string | undefined;
}

export function fail(frame: Frame, position: number, message: string): never {
  frame.position = position;
  frame.callee = undefined;
  throw new Error(message);
}

interface Variable {
  readonly name: string;
  readonly slot: number;
  readonly previous: Variable | undefined;
}

/** The variables in scope while a template is compiled. Each has a slot in the frame. */
export class Scope {
  constructor(private last: Variable = { name: "$", slot: 0, previous: undefined }) {}

  declare(name: string): number {
    this.last = { name, slot: this.last.slot + 1, previous: this.last };
    return this.last.slot;
  }

  /** Whether `$ :=` declared a variable that hides the template's `$`. */
  get hidesRoot(): boolean {
    return this.slotOf("$") !== 0;
  }

  /** -1 if there is no such variable. */
  slotOf(name: string): number {
    let variable: Variable | undefined = this.last;
    while (variable && variable.name !== name) variable = variable.previous;
    return variable?.slot ?? -1;
  }

  /** The scope of a block that starts here. Neither sees what the other declares later. */
  inner(): Scope {
    return new Scope(this.last);
  }
}

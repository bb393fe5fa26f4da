// Compiles text and actions to closures, which may return a promise as those of `expressions.ts` do.

import { format } from "../go/fmt.js";
import { andThen, type MaybePromise } from "../go/func.js";
import { checkBytes } from "../go/limits.js";
import {
  entriesOf,
  Integer,
  integerOf,
  isTrue,
  itemsOf,
  sortedKeys,
  typeOf,
  type Value,
} from "../go/value.js";
import { compileCommands, compilePipeline, compileStores, type Expression } from "./expressions.js";
import { fail, type Frame, type Result, Scope } from "./frame.js";
import type { Action, Branch, Definition, Statement, TemplateCall } from "./syntax.js";

/** How a statement leaves its loop, if it does. */
type Jump = "break" | "continue" | undefined;
type Step = (frame: Frame, dot: Result) => MaybePromise<Jump>;

const compiled = new WeakMap<Definition, Step>();

/** The code of a template, compiled when it first runs. It prints to the frame. */
export function compile(definition: Definition): (frame: Frame, dot: Result) => unknown {
  let step = compiled.get(definition);
  if (!step) compiled.set(definition, (step = compileBlock(definition.body, new Scope())));
  return step;
}

function print(frame: Frame, text: string): undefined {
  frame.output += text;
  checkBytes(frame.output.length);
  return undefined;
}

const nothing: Step = () => undefined;

/** Most blocks of a chart never run, so each is compiled when it first does. */
function compileBlock(statements: readonly Statement[], outer: Scope): Step {
  if (statements.length === 0) return nothing;
  const scope = outer.inner();
  let steps: Step[] | undefined;
  const run = (frame: Frame, dot: Result, index = 0): MaybePromise<Jump> => {
    steps ??= statements.map((statement) => compileStatement(statement, scope));
    if (index === 0) frame.runtime.spend(steps.length / 4);
    for (; index < steps.length; index++) {
      const jump = (steps[index] as Step)(frame, dot);
      if (jump !== undefined) return typeof jump === "string" ? jump : resume(jump, frame, dot, index + 1);
    }
    return undefined;
  };
  const resume = async (pending: Promise<Jump>, frame: Frame, dot: Result, next: number): Promise<Jump> =>
    (await pending) ?? run(frame, dot, next);
  return run;
}

function compileStatement(statement: Statement, scope: Scope): Step {
  if (typeof statement === "string") return (frame) => print(frame, statement);
  switch (statement.type) {
    case "action":
      return compileAction(statement, scope);
    case "if":
    case "with":
      return compileCondition(statement, scope.inner());
    case "range":
      return compileRange(statement, scope.inner());
    case "template":
      return compileTemplateCall(statement, scope);
    default:
      return () => statement.type;
  }
}

/** A step that evaluates an expression and hands its value to `use`. */
const withValue =
  (
    origin: number,
    evaluate: Expression,
    use: (frame: Frame, dot: Result, value: Result) => MaybePromise<Jump>,
  ): Step =>
  (frame, dot) => {
    frame.origin = origin;
    const value = evaluate(frame, dot);
    return value instanceof Promise ? value.then((ready) => use(frame, dot, ready)) : use(frame, dot, value);
  };

function compileAction({ origin, pipeline }: Action, scope: Scope): Step {
  const evaluate = compilePipeline(pipeline, scope);
  if (pipeline.variables.length > 0) return withValue(origin, evaluate, () => undefined);
  return withValue(origin, evaluate, (frame, _dot, value) => {
    frame.position = pipeline.position;
    if (typeof value !== "object") return print(frame, value === undefined ? "<no value>" : format(value));
    const text = format(value);
    frame.runtime.spend(text.length / 8);
    return print(frame, text);
  });
}

function compileCondition({ type, origin, pipeline, body, otherwise }: Branch, scope: Scope): Step {
  const evaluate = compilePipeline(pipeline, scope);
  const whenTrue = compileBlock(body, scope);
  const whenFalse = compileBlock(otherwise, scope);
  return withValue(origin, evaluate, (frame, dot, value) =>
    isTrue(value) ? whenTrue(frame, type === "with" ? value : dot) : whenFalse(frame, dot),
  );
}

function compileTemplateCall({ name, position, origin, pipeline }: TemplateCall, scope: Scope): Step {
  return withValue(
    origin,
    pipeline ? compilePipeline(pipeline, scope) : () => undefined,
    (frame, _dot, data) => {
      frame.position = position - origin;
      return andThen(frame.runtime.invoke(name, data), (output) => print(frame, output));
    },
  );
}

interface Sequence {
  readonly length: number;
  keyAt(index: number): Value;
  valueAt(index: number): Value;
}

/** A map is read in the order of its keys, as it was when the loop began. */
function sequenceOf(value: Result): Sequence | undefined {
  const entries = entriesOf(value);
  const keys = entries && sortedKeys(entries);
  const items = value === undefined ? [] : (keys?.map((key) => entries?.get(key) ?? null) ?? itemsOf(value));
  if (items) {
    return {
      length: items.length,
      keyAt: (index) => keys?.[index] ?? BigInt(index),
      valueAt: (index) => items[index] ?? null,
    };
  }
  const count = integerOf(value);
  if (count === undefined) return undefined;
  const valueAt = (index: number) =>
    value instanceof Integer ? new Integer(value.type, BigInt(index)) : BigInt(index);
  return { length: Number(count), keyAt: BigInt, valueAt };
}

function compileRange({ origin, pipeline, body, otherwise }: Branch, scope: Scope): Step {
  const evaluate = compileCommands(pipeline, scope);
  const stores = compileStores(pipeline, scope);
  const [storeKey, storeValue] = stores.length > 1 ? stores : [undefined, ...stores];
  const [each, whenEmpty] = [compileBlock(body, scope), compileBlock(otherwise, scope)];

  const iterate = (frame: Frame, sequence: Sequence, index: number): MaybePromise<Jump> => {
    const key = sequence.keyAt(index);
    const value = sequence.valueAt(index);
    frame.rangeKeys[frame.rangeKeys.length - 1] = key;
    storeKey?.(frame, key);
    storeValue?.(frame, value);
    frame.runtime.spend(2);
    return frame.runtime.pause()?.then(() => each(frame, value)) ?? each(frame, value);
  };
  const resume = async (
    pending: Promise<Jump>,
    frame: Frame,
    sequence: Sequence,
    index: number,
  ): Promise<Jump> => {
    for (let jump = await pending; jump !== "break" && index < sequence.length; index++) {
      const next = iterate(frame, sequence, index);
      jump = next instanceof Promise ? await next : next;
    }
    frame.rangeKeys.pop();
    return undefined;
  };

  return withValue(origin, evaluate, (frame, dot, value) => {
    const { position } = pipeline;
    frame.position = position;
    for (const store of stores) store(frame, value);
    const sequence =
      sequenceOf(value) ?? fail(frame, position, `range can't iterate over ${typeOf(value ?? null)}`);
    if (storeKey && integerOf(value) !== undefined) {
      fail(frame, position, "can't use an integer to iterate over more than one variable");
    }
    // Go lets a `break` in the `else` end this loop, and not the one around it.
    if (sequence.length <= 0)
      return andThen(whenEmpty(frame, dot), (jump) => (jump === "break" ? undefined : jump));
    if (entriesOf(value)) frame.runtime.spend(sequence.length); // For the sorting, even if the loop breaks early.
    frame.rangeKeys.push(null);
    for (let index = 0; index < sequence.length; index++) {
      const jump = iterate(frame, sequence, index);
      if (jump instanceof Promise) return resume(jump, frame, sequence, index + 1);
      if (jump === "break") break;
    }
    frame.rangeKeys.pop();
    return undefined;
  });
}

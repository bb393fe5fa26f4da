// Compiles pipelines to closures. A closure returns its result at once, or a promise if something had to wait: a
// `lookup`, a library that loads, or a pause for the event loop. Each loop over closures can therefore resume.

import {
  andThen,
  type Argument,
  type Func,
  type MaybePromise,
  methodOf,
  type Parameter,
} from "../go/func.js";
import { checkBytes, checkItems } from "../go/limits.js";
import { isInt64 } from "../go/strconv.js";
import {
  Addressable,
  ANY_MAP,
  ANY_SLICE,
  entriesOf,
  isTrue,
  itemsOf,
  NIL_MAP,
  Struct,
  TypedMap,
  TypedSlice,
  typeOf,
  type Value,
} from "../go/value.js";
import { HELM_RENDERER_ADVICE } from "./errors.js";
import { fail, type Frame, type Result, type Scope } from "./frame.js";
import type { Command, FieldChain, NumberLiteral, Operand, Pipeline } from "./syntax.js";

/** `piped` is the result of the command before, for a command that has one. */
export type Expression<T = Result> = (frame: Frame, dot: Result, piped?: Result) => MaybePromise<T>;

const failing =
  (position: number, message: string): Expression<never> =>
  (frame) =>
    fail(frame, position, message);

/** Compiles a pipeline with its declaration or assignment. */
export function compilePipeline(pipeline: Pipeline, scope: Scope): Expression {
  const evaluate = compileCommands(pipeline, scope);
  if (pipeline.variables.length === 0) return evaluate;
  const stores = compileStores(pipeline, scope);
  const storeAll = (frame: Frame, value: Result): Result => {
    for (const store of stores) store(frame, value);
    return value;
  };
  return (frame, dot) => {
    const value = evaluate(frame, dot);
    return value instanceof Promise ? value.then((ready) => storeAll(frame, ready)) : storeAll(frame, value);
  };
}

/** A setter for each variable that a pipeline declares or assigns. */
export function compileStores(pipeline: Pipeline, scope: Scope): ((frame: Frame, value: Result) => void)[] {
  return pipeline.variables.map((name) => {
    const slot = pipeline.assigns ? scope.slotOf(name) : scope.declare(name);
    if (slot < 0) return (frame) => fail(frame, pipeline.position, `undefined variable: ${name}`);
    return (frame, value) => {
      frame.variables[slot] = value;
    };
  });
}

const closedCode = new WeakMap<Pipeline, Expression>();

/** Compiles a pipeline without its variables. Statements that share a pipeline share its code. */
export function compileCommands(pipeline: Pipeline, scope: Scope): Expression {
  if (!pipeline.isClosed || scope.hidesRoot) return compileStages(pipeline, scope);
  let code = closedCode.get(pipeline);
  if (!code) closedCode.set(pipeline, (code = compileStages(pipeline, scope)));
  return code;
}

function compileStages({ commands }: Pipeline, scope: Scope): Expression {
  const [only] = commands;
  if (only && commands.length === 1) {
    const evaluate = compileCommand(only, false, scope);
    return (frame, dot) => {
      const value = evaluate(frame, dot);
      return value instanceof Promise ? value.then((ready) => ready ?? undefined) : (value ?? undefined);
    };
  }
  const stages = commands.map((command, index) => compileCommand(command, index > 0, scope));
  const run = (frame: Frame, dot: Result, piped?: Result, from = 0): MaybePromise<Result> => {
    let value = piped ?? undefined;
    for (let index = from; index < stages.length; index++) {
      const result = (stages[index] as Expression)(frame, dot, value);
      if (result instanceof Promise) return resume(result, frame, dot, index + 1);
      value = result ?? undefined;
    }
    return value;
  };
  const resume = async (pending: Promise<Result>, frame: Frame, dot: Result, from: number): Promise<Result> =>
    run(frame, dot, await pending, from);
  return run;
}

function compileCommand(command: Command, isPiped: boolean, scope: Scope): Expression {
  const head = command[0];
  const operands = command.slice(1);
  if (head.type === "fields") return compileFields(head, operands, isPiped, scope);
  if (head.type === "function") {
    const { name, position, func } = head;
    const call = {
      name,
      position,
      isPiped,
      args: operands.map((operand) => compileArgument(operand, scope)),
    };
    return name === "and" || name === "or" ? compileShortCircuit(call) : compileCall(call, func);
  }
  if (operands.length > 0 || isPiped) return failing(head.position, "can't give argument to non-function");
  switch (head.type) {
    case "dot":
      return (_frame, dot) => dot;
    case "nil":
      return failing(head.position, "nil is not a command");
    case "pipeline":
      return head.isClosed ? compileStages(head, scope) : compilePipeline(head, scope);
    case "variable": {
      const slot = scope.slotOf(head.name);
      return slot < 0
        ? failing(head.position, `undefined variable: ${head.name}`)
        : (frame) => frame.variables[slot];
    }
    default:
      return compileArgument(head, scope)("any");
  }
}

/** An argument, once the type of its parameter is known. For a method that is only when the template runs. */
type UntypedArgument = (parameter: Parameter) => Expression<Argument>;

const GO_TYPES: Partial<Record<Parameter, string>> = { map: ANY_MAP, list: ANY_SLICE.name };

function compileArgument(operand: Operand, scope: Scope): UntypedArgument {
  const { position } = operand;
  if (operand.type === "constant" || operand.type === "number" || operand.type === "nil") {
    return (parameter) => {
      const value = literalAs(parameter, operand);
      if (value !== undefined) return () => value;
      const found =
        operand.type === "number"
          ? operand.text
          : operand.type === "constant"
            ? typeOf(operand.value)
            : "nil";
      return failing(
        position,
        `expected ${GO_TYPES[parameter] ?? (parameter === "any" ? "int" : parameter)}; found ${found}`,
      );
    };
  }
  const evaluate = compileCommand([operand], false, scope);
  return (parameter) => (frame, dot) => {
    const value = evaluate(frame, dot);
    if (value instanceof Promise) return value.then((ready) => coerce(frame, position, parameter, ready));
    return coerce(frame, position, parameter, value);
  };
}

/** A literal is untyped, as a Go constant is. Undefined if it does not fit the parameter. */
function literalAs(parameter: Parameter, literal: Operand): Argument | undefined {
  if (literal.type === "number") return numberAs(parameter, literal);
  return assign(parameter, literal.type === "constant" ? literal.value : undefined);
}

function numberAs(parameter: Parameter, { float, integer, isFloat }: NumberLiteral): Argument | undefined {
  if (parameter === "float64" || (parameter === "any" && isFloat)) return float;
  if (integer === undefined || !isInt64(integer)) return undefined;
  if (parameter === "uint32") return integer < 0n ? undefined : Number(BigInt.asUintN(32, integer));
  return parameter === "any" ? integer : parameter === "int" ? float : undefined;
}

/** The value in the form of its parameter, or undefined if Go cannot assign it. */
function assign(parameter: Parameter, value: Result): Argument | undefined {
  switch (parameter) {
    case "any":
      return value instanceof Addressable ? value.target : (value ?? null);
    case "string":
      return typeof value === "string" ? value : undefined;
    case "int":
      return typeof value === "bigint" ? Number(value) : undefined;
    case "map":
      if (value === undefined) return NIL_MAP;
      return value instanceof TypedMap && value.type.zero !== null ? undefined : entriesOf(value);
    case "list":
      if (value === undefined) return [];
      return value instanceof TypedSlice && value.type !== ANY_SLICE ? undefined : itemsOf(value);
    default:
      return value !== undefined && typeOf(value) === parameter ? value : undefined;
  }
}

function coerce(frame: Frame, position: number, parameter: Parameter, value: Result): Argument {
  const argument = assign(parameter, value);
  if (argument !== undefined) return argument;
  const expected = `expected ${GO_TYPES[parameter] ?? parameter}`;
  if (value === undefined) return fail(frame, position, `invalid value; ${expected}`);
  return fail(
    frame,
    position,
    `wrong type for value; ${expected}; got ${value === null ? "interface {}" : typeOf(value)}`,
  );
}

interface Call {
  readonly name: string;
  readonly position: number;
  readonly args: readonly UntypedArgument[];
  readonly isPiped: boolean;
}

/** `and` and `or` stop at the first argument that decides. */
function compileShortCircuit({ name, position, args, isPiped }: Call): Expression {
  if (args.length === 0 && !isPiped)
    return failing(position, `wrong number of args for ${name}: want at least 1 got 0`);
  const operands = args.map((argument) => argument("any") as Expression);
  if (isPiped) operands.push((_frame, _dot, piped) => piped);
  const decides = name === "or";
  const run = (frame: Frame, dot: Result, piped?: Result, index = 0): MaybePromise<Result> => {
    for (; ; index++) {
      const value = (operands[index] as Expression)(frame, dot, piped);
      if (index === operands.length - 1) return value;
      if (value instanceof Promise) return resume(value, frame, dot, piped, index + 1);
      if (isTrue(value) === decides) return value;
    }
  };
  const resume = async (pending: Promise<Result>, frame: Frame, dot: Result, piped: Result, next: number) => {
    const value = await pending;
    return isTrue(value) === decides ? value : run(frame, dot, piped, next);
  };
  return run;
}

/** For a method, `receiver` is its first argument. */
function compileCall({ name, position, args, isPiped }: Call, func: Func, receiver?: Value): Expression {
  const { parameters, rest } = func;
  const count = args.length + Number(isPiped);
  if (rest ? count < parameters.length : count !== parameters.length) {
    const wanted = `${rest ? "at least " : ""}${parameters.length}`;
    return failing(position, `wrong number of args for ${name}: want ${wanted} got ${count}`);
  }
  const parameterAt = (index: number): Parameter => parameters[index] ?? rest ?? "any";
  const operands = args.map((argument, index) => argument(parameterAt(index)));
  const last = parameterAt(args.length);
  if (isPiped) operands.push((frame, _dot, piped) => coerce(frame, position, last, piped));
  if (receiver !== undefined) operands.unshift(() => receiver);

  const run = (frame: Frame, dot: Result, piped?: Result, values: Argument[] = []): MaybePromise<Result> => {
    while (values.length < operands.length) {
      const value = (operands[values.length] as Expression<Argument>)(frame, dot, piped);
      if (value instanceof Promise) return resume(value, frame, dot, piped, values);
      values.push(value);
    }
    let bytes = 0;
    for (let index = 0; index < values.length; index++) {
      const value = values[index];
      if (typeof value === "string") bytes += value.length;
    }
    frame.position = position;
    frame.callee = name;
    frame.runtime.spend(1 + bytes / BYTES_READ_PER_STEP);
    const result = func.run.apply(frame.runtime, values as never[]);
    return result instanceof Promise ? result.then((ready) => account(frame, ready)) : account(frame, result);
  };
  const resume = async (
    pending: Promise<Argument>,
    frame: Frame,
    dot: Result,
    piped: Result,
    values: Argument[],
  ) => run(frame, dot, piped, [...values, await pending]);
  return run;
}

const BYTES_READ_PER_STEP = 256;
const BYTES_MADE_PER_STEP = 32;

/** Counts what a function made against the limits of the render. */
function account(frame: Frame, result: Value): MaybePromise<Value> {
  if (typeof result === "string") {
    checkBytes(result.length);
    frame.runtime.spend(result.length / BYTES_MADE_PER_STEP);
  } else if (Array.isArray(result)) checkItems(result.length);
  frame.callee = undefined;
  return frame.runtime.pause()?.then(() => result) ?? result;
}

function compileFields(
  chain: FieldChain,
  operands: readonly Operand[],
  isPiped: boolean,
  scope: Scope,
): Expression {
  const { path, position } = chain;
  const names = path.slice(1).split(".");
  const start = chain.receiver && compileCommand([chain.receiver], false, scope);
  const args = operands.map((operand) => compileArgument(operand, scope));
  const takesArguments = args.length > 0 || isPiped;
  const last = names.length - 1;

  const walk = (
    frame: Frame,
    dot: Result,
    piped: Result,
    from: Result,
    index: number,
  ): MaybePromise<Result> => {
    let receiver = from;
    for (; index <= last && receiver !== undefined; index++) {
      const name = names[index] as string;
      const hasArguments = takesArguments && index === last;
      if (receiver instanceof Map && !hasArguments) {
        receiver = receiver.get(name) ?? null;
        continue;
      }
      const method = methodOf(receiver, name);
      if (method) {
        const call = { name, position, args: hasArguments ? args : [], isPiped: hasArguments && isPiped };
        return resume(compileCall(call, method, receiver)(frame, dot, piped), frame, dot, piped, index + 1);
      }
      receiver = fieldOf(frame, position, receiver, name);
      if (hasArguments) fail(frame, position, `${name} is not a method but has arguments`);
    }
    return receiver;
  };
  const resume = (from: MaybePromise<Result>, frame: Frame, dot: Result, piped: Result, index: number) =>
    andThen(from, (receiver) => walk(frame, dot, piped, receiver, index));

  if (!start) return (frame, dot, piped) => walk(frame, dot, piped, dot, 0);
  return (frame, dot, piped) => {
    const receiver = start(frame, dot);
    return receiver instanceof Promise
      ? resume(receiver, frame, dot, piped, 0)
      : walk(frame, dot, piped, receiver, 0);
  };
}

function fieldOf(frame: Frame, position: number, receiver: Value, name: string): Value {
  if (receiver instanceof TypedMap) return receiver.entries.get(name) ?? receiver.type.zero;
  if (receiver instanceof Map) return receiver.get(name) ?? null;
  if (receiver === null) return fail(frame, position, `nil pointer evaluating interface {}.${name}`);
  const field = receiver instanceof Struct ? receiver.fields.find((each) => each.name === name) : undefined;
  if (!field) {
    const advice = receiver instanceof Struct && receiver.type.isPartial ? `. ${HELM_RENDERER_ADVICE}` : "";
    return fail(frame, position, `can't evaluate field ${name} in type ${typeOf(receiver)}${advice}`);
  }
  const value = field.read();
  return value instanceof Struct && value.type.pointerMethods ? new Addressable(value) : value;
}

import { fromBuffer, toBytes } from "./bytes.js";

/**
 * A Go value. The types that YAML and template literals give have a native form, and the rest carry their type:
 *
 * | Go                       | Here                        |
 * | ------------------------ | --------------------------- |
 * | `nil`                    | `null`                      |
 * | `string`                 | a byte string (`bytes.ts`)  |
 * | `float64`                | `number`                    |
 * | `int`                    | `bigint`                    |
 * | `[]interface{}`          | an array                    |
 * | `map[string]interface{}` | a `Map`, with no prototype to reach through its keys |
 */
export type Value =
  null | boolean | string | number | bigint | Value[] | GoMap | Integer | TypedSlice | TypedMap | Struct;

export type GoMap = Map<string, Value>;

/** A method, of which `func.ts` has the whole type. */
interface Method {
  readonly run: (...args: never[]) => unknown;
}

export interface GoType {
  /** As `%T` prints it. */
  readonly name: string;
  /** Each takes its receiver as the first argument. `fmt` uses `String`, if there is one. */
  readonly methods?: Readonly<Record<string, Method>>;
  /** Those with a pointer receiver. See {@link Addressable}. */
  readonly pointerMethods?: Readonly<Record<string, Method>>;
  /** Whether Go has methods for it that are missing here. */
  readonly isPartial?: boolean;
}

export interface IntegerType extends GoType {
  readonly kind: "int" | "int64" | "uint8" | "uint64";
}

export interface MapType extends GoType {
  /** What a missing key gives. */
  readonly zero: Value;
}

/** An integer of any type but `int`. */
export class Integer {
  constructor(
    readonly type: IntegerType,
    readonly value: bigint,
  ) {}
}

/** A slice of any type but `[]interface{}`, or a nil slice, which JSON tells from an empty one. */
export class TypedSlice {
  constructor(
    readonly type: GoType,
    private source: Value[] | (() => Value[]),
    readonly isNil = false,
  ) {}

  get items(): Value[] {
    if (typeof this.source === "function") this.source = this.source();
    return this.source;
  }
}

/** A `[]byte`. */
export class Bytes extends TypedSlice {
  /** A chart's files are converted only if a template reads them. */
  constructor(private content: string | Uint8Array) {
    super(BYTE_SLICE, () => Array.from(this.data, (byte) => uint8(byte.charCodeAt(0))));
  }

  get data(): string {
    if (typeof this.content !== "string") this.content = fromBuffer(this.content);
    return this.content;
  }
}

/** A map of any type but `map[string]interface{}`. It may share its entries with one, as a Go conversion does. */
export class TypedMap {
  constructor(
    readonly type: MapType,
    readonly entries: GoMap,
  ) {}
}

export interface StructField {
  readonly name: string;
  /** Its key in JSON, if that is not its name. */
  readonly json?: string;
  readonly omitEmpty?: boolean;
  /** Only `fmt` sees an unexported field. */
  readonly unexported?: boolean;
  readonly read: () => Value;
}

/** A struct, or a pointer to one if the name of its type starts with `*`. */
export class Struct {
  /** The exported ones. */
  readonly fields: readonly StructField[];

  constructor(
    readonly type: GoType,
    readonly allFields: readonly StructField[] = [],
  ) {
    this.fields = allFields.filter((field) => !field.unexported);
  }

  /** What `MarshalText` gives, for a type that has it. */
  marshalText(): string | undefined {
    return undefined;
  }
}

/**
 * A struct that was reached as a field, and so has its pointer methods. A function gets the plain struct. That is why
 * `.Capabilities.KubeVersion` prints as a version, and `toString` of it prints its fields.
 */
export class Addressable extends Struct {
  constructor(readonly target: Struct) {
    super({ name: target.type.name, methods: target.type.pointerMethods }, target.allFields);
  }
}

class NilMap extends Map<string, Value> {
  override set(): never {
    throw new Error("assignment to entry in nil map");
  }
}

export const NIL_MAP: GoMap = new NilMap();
export const ANY_MAP = "map[string]interface {}";
export const ANY_SLICE: GoType = { name: "[]interface {}" };
export const STRING_SLICE: GoType = { name: "[]string" };
export const STRING_MAP: MapType = { name: "map[string]string", zero: "" };
const BYTE_SLICE: GoType = { name: "[]uint8" };
const INT64: IntegerType = { name: "int64", kind: "int64" };
const UINT64: IntegerType = { name: "uint64", kind: "uint64" };
const UINT8: IntegerType = { name: "uint8", kind: "uint8" };

export const int = (value: number): bigint => BigInt(value);
export const int64 = (value: bigint): Integer => new Integer(INT64, BigInt.asIntN(64, value));
export const uint64 = (value: bigint): Integer => new Integer(UINT64, value);
export const uint8 = (value: number): Integer => new Integer(UINT8, BigInt(value));
export const strings = (items: string[]): TypedSlice => new TypedSlice(STRING_SLICE, items);
export const nilSlice = (type: GoType): TypedSlice => new TypedSlice(type, [], true);

/** A map of values that are in Go's form already. */
export const mapOf = (entries: Readonly<Record<string, Value>>): GoMap =>
  new Map(Object.entries(entries).map(([key, value]) => [toBytes(key), value]));

/** Converts plain data as Go's JSON decoder would: a number is a `float64`. A bigint is an `int64`. */
export function toValue(plain: unknown): Value {
  switch (typeof plain) {
    case "string":
      return toBytes(plain);
    case "number":
    case "boolean":
      return plain;
    case "bigint":
      return int64(plain);
    case "object": {
      if (plain === null) return null;
      if (Array.isArray(plain)) return plain.map(toValue);
      const map: GoMap = new Map();
      const add = (item: unknown, key: string): void => {
        if (item !== undefined) map.set(toBytes(key), toValue(item));
      };
      if (plain instanceof Map) (plain as Map<string, unknown>).forEach(add);
      else Object.keys(plain).forEach((key) => add((plain as Record<string, unknown>)[key], key));
      return map;
    }
    default:
      return null;
  }
}

/** The items of a slice of any type. */
export const itemsOf = (value: Value | undefined): Value[] | undefined =>
  Array.isArray(value) ? value : value instanceof TypedSlice ? value.items : undefined;

/** The entries of a map of any type. */
export const entriesOf = (value: Value | undefined): GoMap | undefined =>
  value instanceof Map ? value : value instanceof TypedMap ? value.entries : undefined;

/** The value of an integer of any type. */
export const integerOf = (value: Value | undefined): bigint | undefined =>
  typeof value === "bigint" ? value : value instanceof Integer ? value.value : undefined;

export const sortedKeys = (map: GoMap): string[] => [...map.keys()].sort();

export const isNil = (value: Value): boolean =>
  value === null || (value instanceof TypedSlice ? value.isNil : entriesOf(value) === NIL_MAP);

/** The type as `%T` prints it. */
export function typeOf(value: Value): string {
  if (value === null) return "<nil>";
  if (typeof value !== "object") return kindOf(value);
  if (Array.isArray(value)) return ANY_SLICE.name;
  return value instanceof Map ? ANY_MAP : value.type.name;
}

/** The `reflect.Kind`. */
export function kindOf(value: Value): string {
  switch (typeof value) {
    case "string":
      return "string";
    case "boolean":
      return "bool";
    case "number":
      return "float64";
    case "bigint":
      return "int";
  }
  if (value === null) return "invalid";
  if (value instanceof Map || value instanceof TypedMap) return "map";
  if (value instanceof Integer) return value.type.kind;
  if (value instanceof Struct) return value.type.name.startsWith("*") ? "ptr" : "struct";
  return "slice";
}

/** Whether `if` takes the value as true. Sprig's `empty` is the opposite. */
export function isTrue(value: Value | undefined): boolean {
  if (typeof value !== "object") return Boolean(value) || Number.isNaN(value);
  if (value === null) return false;
  if (value instanceof Map) return value.size > 0;
  if (value instanceof Integer) return value.value !== 0n;
  return value instanceof Struct || lengthOf(value) !== 0;
}

/** The length of a string, slice or map. */
export function lengthOf(value: Value): number | undefined {
  if (typeof value === "string") return value.length;
  if (value instanceof Bytes) return value.data.length;
  return entriesOf(value)?.size ?? itemsOf(value)?.length;
}

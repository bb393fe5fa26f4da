// What a value may be, in no more detail than a TypeScript type can say. Schemas and defaults are both read into this,
// and only this is printed, so nothing else in a chart or a CRD reaches the output.

/** `quantity` is a string that starts with a number, such as `500m` or `25%`. */
export type ScalarType = "string" | "number" | "boolean" | "null" | "quantity";
export type Literal = string | number | boolean;

/** The union of its parts. Shapes are never changed, and may be shared. */
export interface Shape {
  readonly description?: string;
  readonly scalars: readonly ScalarType[];
  readonly literals: readonly Literal[];
  readonly list?: { readonly item?: Shape };
  readonly mapping?: Mapping;
}

export interface Mapping {
  readonly fields: ReadonlyMap<string, Shape>;
  readonly required: readonly string[];
  /** The other keys: of this shape, anything, or forbidden. Where nobody says, they count as misspelled fields. */
  readonly rest?: Shape | boolean;
}

export const ANY_MAPPING: Mapping = { fields: new Map(), required: [] };
export const NEVER: Shape = { scalars: [], literals: [] };
export const ANY: Shape = {
  scalars: ["string", "number", "boolean", "null"],
  literals: [],
  list: {},
  mapping: ANY_MAPPING,
};

export const scalarShape = (...scalars: ScalarType[]): Shape => ({ scalars, literals: [] });

/** The shape of a mapping's other keys, if it has one. */
export const restShape = ({ rest }: Mapping): Shape | undefined =>
  typeof rest === "object" ? rest : undefined;

export const isAnyMapping = (mapping: Mapping): boolean =>
  mapping.fields.size === 0 && (mapping.rest ?? true) === true;

export const isAny = ({ scalars, list, mapping }: Shape): boolean =>
  ANY.scalars.every((type) => scalars.includes(type)) &&
  list !== undefined &&
  list.item === undefined &&
  mapping !== undefined &&
  isAnyMapping(mapping);

const unique = <T>(...lists: Iterable<T>[]): T[] => [...new Set(lists.flatMap((list) => [...list]))];

const allows = ({ scalars, literals }: Shape, value: Literal) =>
  literals.includes(value) || scalars.includes(typeof value as ScalarType);

/** References share shapes, which would otherwise be combined once for every path that leads to them. */
function memoized(combine: (a: Shape, b: Shape) => Shape): (a: Shape, b: Shape) => Shape {
  const results = new WeakMap<Shape, WeakMap<Shape, Shape>>();
  return (a, b) => {
    if (a === b) return a;
    const row = results.get(a) ?? new WeakMap<Shape, Shape>();
    const result = row.get(b) ?? combine(a, b);
    results.set(a, row.set(b, result));
    return result;
  };
}

/** What fits both, as `allOf`. It has the fields of either. */
export const intersect = memoized((a, b): Shape => {
  if (a === ANY || b === ANY) return a === ANY ? b : a;
  const item =
    a.list?.item && b.list?.item ? intersect(a.list.item, b.list.item) : (a.list?.item ?? b.list?.item);
  return {
    description: a.description ?? b.description,
    scalars: a.scalars.filter((type) => b.scalars.includes(type)),
    literals: unique(a.literals, b.literals).filter((value) => allows(a, value) && allows(b, value)),
    list: a.list && b.list && { item },
    mapping: a.mapping && b.mapping && intersectMappings(a.mapping, b.mapping),
  };
});

function intersectMappings(a: Mapping, b: Mapping): Mapping {
  if (a === ANY_MAPPING || b === ANY_MAPPING) return a === ANY_MAPPING ? b : a;
  const field = (mapping: Mapping, key: string) => mapping.fields.get(key) ?? restShape(mapping) ?? ANY;
  const keys = unique(a.fields.keys(), b.fields.keys());
  const [restA, restB] = [restShape(a), restShape(b)];
  const rest = restA && restB ? intersect(restA, restB) : (restA ?? restB ?? a.rest ?? b.rest);
  return {
    fields: new Map(keys.map((key) => [key, intersect(field(a, key), field(b, key))])),
    required: unique(a.required, b.required),
    rest: a.rest === false || b.rest === false ? false : rest,
  };
}

/** What fits either, as `anyOf`. Two mappings become one, which takes any mix of their fields. */
export const union = memoized((a, b): Shape => {
  if (a === NEVER || b === NEVER) return a === NEVER ? b : a;
  const item = a.list?.item && b.list?.item && union(a.list.item, b.list.item);
  // `type: object` on its own allows any key. A branch that only says `required` has no view on keys.
  const isOpen = [a, b].some((shape) => shape.mapping && isAnyMapping(shape.mapping) && !isAny(shape));
  return {
    description: a.description ?? b.description,
    scalars: unique(a.scalars, b.scalars),
    literals: unique(a.literals, b.literals),
    list: a.list && b.list ? { item } : (a.list ?? b.list),
    mapping: a.mapping && b.mapping ? uniteMappings(a.mapping, b.mapping, isOpen) : (a.mapping ?? b.mapping),
  };
});

function uniteMappings(a: Mapping, b: Mapping, isOpen: boolean): Mapping {
  const other = (mapping: Mapping) => restShape(mapping) ?? (mapping.rest === false ? NEVER : ANY);
  const field = (mapping: Mapping, key: string) => mapping.fields.get(key) ?? other(mapping);
  const keys = unique(a.fields.keys(), b.fields.keys());
  let rest: Mapping["rest"];
  if (isOpen || a.rest === true || b.rest === true) rest = true;
  else if (restShape(a) ?? restShape(b)) rest = union(other(a), other(b));
  else if (a.rest === false && b.rest === false) rest = false;
  return {
    fields: new Map(keys.map((key) => [key, union(field(a, key), field(b, key))])),
    required: a.required.filter((key) => b.required.includes(key)),
    rest,
  };
}

const openShapes = new WeakMap<Shape, Shape>();

/** Allows other keys at every depth, except where a schema forbids them. */
export function opened(shape: Shape): Shape {
  const { list, mapping } = shape;
  const result = openShapes.get(shape) ?? {
    ...shape,
    list: list && { item: list.item && opened(list.item) },
    mapping: mapping && {
      fields: new Map([...mapping.fields].map(([key, field]) => [key, opened(field)])),
      required: mapping.required,
      rest: typeof mapping.rest === "object" ? opened(mapping.rest) : (mapping.rest ?? true),
    },
  };
  openShapes.set(shape, result).set(result, result);
  return result;
}

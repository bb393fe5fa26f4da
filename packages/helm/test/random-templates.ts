// Seeded generators of templates and values, for comparison with helm.

import { functions } from "../src/functions/index.js";
import type { Parameter } from "../src/go/func.js";

/** Their results are random, or in Helm their order is. Tests of their own cover them. */
const NONDETERMINISTIC =
  /^(rand|gen|uuid|shuffle|now|ago|bcrypt|htpasswd|encryptAES|derivePassword|keys|values)/;
/** With most arguments they mean now. */
const READS_CLOCK = /^(date|dateInZone|date_in_zone|htmlDate|htmlDateInZone|durationRound)$/;

const WORDS = [
  ...String.raw`a b key Name foo_bar fooBar HTTPServer x-y v2 a10 a2 a02 _ - -- . .. / a/b.txt ../x é ß 世界 😀 ǆ İ true no ~ null
  0 1 -1 007 08 0x1F 0b-1 1_000 1.0 1.50 .5 1e3 1e400 12:30 2024-02-29 2023-02-29 1.2.3 v1.2 1.0.0-rc.1 90s 1h30m << = # : ? * & ! | > % @ ' " \
  [ ] { } , --- ... $1 <b> YQ== ME====== a=b http://u:p@h:80/p?q#f lorem-ipsum-dolor-sit-amet`.split(/\s+/),
  ...[
    " ",
    " ",
    "  ",
    ": ",
    " #",
    "\n",
    "\n",
    "\n\n",
    "\t",
    "\r",
    "\u00a0",
    "\u2028",
    "\u0085",
    "\ufeff",
    "\x01",
    "\x7f",
  ],
];
const NUMBERS = [
  0,
  1,
  2,
  3,
  -1,
  7,
  0.5,
  -2.5,
  0.125,
  1e-7,
  0.00001234,
  100_000,
  1_000_000,
  123_456_789,
  2 ** 53,
  2 ** 63,
  1e20,
  1e21,
  1.005,
];
const TIME = '(toDate "2006-01-02T15:04:05Z07:00" "2024-02-29T13:04:05.25+05:30")';

/** Helm drops the null entries of a chart's values. */
const withoutNulls = (values: object): object =>
  JSON.parse(JSON.stringify(values, (_key, value: unknown) => value ?? undefined)) as object;

export function createGenerator(seed: number) {
  let state = Math.imul(seed, 0x9e3779b1) | 1;
  const below = (limit: number): number => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) % limit;
  };
  const pick = <T>(items: readonly T[]): T => items[below(items.length)] as T;
  const some = <T>(most: number, make: () => T): T[] => Array.from({ length: below(most + 1) }, make);
  const oneOf = <T>(...makers: (() => T)[]): T => pick(makers)();
  const mix = (most: number, pieces: readonly string[]): string => some(most, () => pick(pieces)).join("");

  const text = (): string =>
    oneOf(
      () => pick(WORDS),
      () => mix(4, WORDS),
      () => some(6, () => pick(WORDS.slice(0, 16))).join(pick(["", " ", "_"])),
    );
  const longText = (): string =>
    some(50, () => pick(WORDS.slice(0, pick([16, 70, 82, WORDS.length - 3])))).join(pick([" ", " ", "  "]));
  const data = (depth: number, key = text): unknown =>
    oneOf<unknown>(
      text,
      longText,
      () => pick(NUMBERS),
      () => pick([true, false, null, "", 0]),
      ...(depth > 0
        ? [() => some(3, () => data(depth - 1, key)), () => map(depth, key), () => map(depth, key)]
        : []),
    );
  const map = (depth: number, key = text): object =>
    Object.fromEntries(some(4, () => [key(), data(depth - 1, key)]));

  const literal = (value: string): string => JSON.stringify(value);
  const integer = (): string => String(pick([0, 1, 2, 3, 4, 5, 8, 12, -1, -3]));
  const argument = (parameter: Parameter, depth: number): string => {
    if (below(40) === 0) return argument("any", depth);
    switch (parameter) {
      case "string":
        return depth > 0 && below(5) === 0 ? `(toString (${call(depth - 1)}))` : literal(text());
      case "int":
      case "uint32":
        return integer();
      case "bool":
        return pick(["true", "false"]);
      case "float64":
        return pick(["0.5", "0.1", "1"]);
      case "map":
        return oneOf(
          () => pick([".Values.map", ".Values.other", ".Values.map.a", "(.Values.none)"]),
          () =>
            `(dict ${some(3, () => `${pick(['"a"', '"b"', '"c"'])} ${argument("any", depth - 1)}`).join(" ")})`,
        );
      case "time.Time":
        return TIME;
      default:
        return oneOf(
          () => argument(pick(["string", "int", "map"]), depth - 1),
          () => pick([...NUMBERS.map(String), "nil", "true", "'a'", "(int64 3)", "-0.0", "1.0"]),
          () =>
            pick([
              ".Values.list",
              ".Values.none",
              ".Values.number",
              ".Values.text",
              '(splitList "," "b,a,")',
              "(until 3)",
            ]),
          () => (depth > 0 ? `(list ${some(3, () => argument("any", depth - 1)).join(" ")})` : "(list)"),
          () => (depth > 0 ? `(${call(depth - 1)})` : '(split "," "a,b")'),
        );
    }
  };
  const names = [...functions.keys()].filter(
    (name) => !NONDETERMINISTIC.test(name) && !READS_CLOCK.test(name) && name !== "fromToml",
  );
  /** Arguments of these could make a value that is endless or contains itself. */
  const flat = /^(set|merge|mustMerge|until|seq|repeat|n?indent)/;
  const call = (depth: number, name = pick(names.filter((each) => !flat.test(each)))): string => {
    const { parameters = [], rest } = functions.get(name) ?? {};
    const types = [...parameters, ...(rest ? some(2, () => rest) : [])];
    const args = types.map((type) =>
      flat.test(name) && type !== "int" ? `(deepCopy ${argument(type, 0)})` : argument(type, depth),
    );
    return args.length > 0 && below(4) === 0
      ? `${args.pop() ?? ""} | ${name} ${args.join(" ")}`
      : `${name} ${args.join(" ")}`;
  };

  const operand = (): string =>
    pick([
      ".",
      "$",
      ".a",
      ".a.b",
      "$x",
      "$y",
      "$x.a",
      "($x).a.b",
      "$.Values.list",
      "$.Values.map",
      "$.Values.none",
      "2",
      "0",
      '""',
      "(list 1 nil)",
    ]).replace(/^\$$/, "$.Values");
  const pipeline = (): string =>
    oneOf(
      operand,
      operand,
      () => `${pick(["and", "or", "eq", "list", "default"])} ${operand()} ${operand()}`,
      () => `${operand()} | ${pick(["not", "kindOf", "or 0"])}`,
    );
  const action = (inside: string): string =>
    `${pick(["{{", "{{ ", "{{- ", "{{-\n"])}${inside}${pick(["}}", " }}", " -}}"])}`;
  const block = (depth: number, inRange: boolean): string =>
    some(3, () => statement(depth, inRange)).join("");
  const statement = (depth: number, inRange: boolean): string => {
    const declare = () => pick(["", "", "$x := ", "$y := ", "$x = "]);
    const branch = (word: string) => {
      const variables = word === "range" && below(2) ? pick(["$x, $y := ", "$y, $x = "]) : declare();
      const otherwise = pick([
        "",
        action("else"),
        word === "range" ? "" : action(`else ${word} ${pipeline()}`),
      ]);
      const body = block(depth - 1, inRange || word === "range");
      return (
        action(`${word} ${variables}${pipeline()}`) +
        body +
        (otherwise && otherwise + block(depth - 1, inRange)) +
        action("end")
      );
    };
    return oneOf(
      () => pick(["t", " t ", "\n", "{{/* c */}}", " {{- /* c */ -}} "]),
      () => action(declare() + pipeline()),
      () => action(inRange ? pick(["break", "continue", "$y"]) : "$x"),
      ...(depth > 0 ? ["if", "with", "range"].map((word) => () => branch(word)) : []),
    );
  };

  const shortKey = () => pick(["a", "b", "c"]);
  return {
    pick,
    some,
    mix,
    text,
    longText,
    literal,
    data,
    map,
    argument,
    functionNames: names,
    call,
    /** The values that `call` and `program` read. */
    values: () =>
      withoutNulls({
        map: { ...map(2, shortKey), a: map(2, shortKey) },
        other: map(3, shortKey),
        list: [data(1, shortKey), 1, "a", null],
        number: pick(NUMBERS),
        text: text(),
      }),
    /** Control structures and variables, nested at random. */
    program: () =>
      `{{ $x := .Values.map }}{{ $y := 1 }}{{ with .Values.map }}${block(3, false)}{{ end }}{{ $x }}{{ $y }}`,
  };
}

import { describe, expect, it } from "vitest";
import { compareWithHelm, type Fixture } from "../../test/expressions.js";
import { createGenerator } from "../../test/random-templates.js";

// For a longer run: LONGSHORE_TEMPLATE_CASES=5000 LONGSHORE_TEMPLATE_SEED=2.
const cases = Number(process.env.LONGSHORE_TEMPLATE_CASES ?? 100);
const seed = Number(process.env.LONGSHORE_TEMPLATE_SEED ?? 1);

type Generator = ReturnType<typeof createGenerator>;

function agrees(
  title: string,
  make: (random: Generator, index: number) => string,
  fixture?: (random: Generator) => Fixture,
  count = cases,
) {
  it(title, async () => {
    const random = createGenerator(seed);
    const templates = Array.from({ length: count }, (_, index) => make(random, index));
    const { differences, refused } = await compareWithHelm(templates, fixture?.(random));
    expect(differences.map((each) => JSON.stringify(each)).join("\n")).toBe("");
    expect(refused.length).toBeLessThan(count * 0.8);
  });
}

const withValues = (random: Generator): Fixture => ({ values: random.values() });
const words = (text: string): string[] => text.split(" ").map((word) => word.replaceAll("␣", " "));

describe("random templates render as in helm, or fail as they do there", () => {
  agrees("control structures and variables", (random) => random.program(), withValues);

  agrees(
    "tokens in any order",
    ({ mix, pick }) => {
      const tokens = words(
        `␣ ␣ ␣ ␣ . .Values .a $x := = | ( ) , 1 -1 1.5 0x1e 1_0 'a' "s" \`r\` nil true print list - }}{{ ␣-}}␣{{-␣ /* */ \n`,
      );
      return `{{ $x := 1 }}{{ with .Values }}{{${pick(["", "list ", "list ", "print 1 "])}${mix(4, tokens)}}}{{ end }}`;
    },
    () => ({ values: { a: { a: 1 } } }),
  );

  agrees(
    "every function, with arguments of any type",
    ({ call, functionNames }, index) =>
      `{{ $r := ${call(1, functionNames[index % functionNames.length])} }}{{ typeOf $r }} {{ $r }} {{ toJson $r }} {{ .Values.map }}`,
    withValues,
    Math.max(cases, createGenerator(seed).functionNames.length),
  );

  agrees("merge and mergeOverwrite", ({ pick, map, literal }) => {
    const source = () => `(fromJson ${literal(JSON.stringify(map(3, () => pick(["a", "b"]))))})`;
    return `{{ $a := ${source()} }}{{ $b := ${source()} }}{{ toJson (list (${pick(["merge", "mergeOverwrite"])} $a $b ${source()}) $b) }}`;
  });

  agrees(
    "printf",
    ({ pick, mix, some, argument, literal }) => {
      const directive = () =>
        `%${mix(2, words("# 0 + - ␣"))}${pick(words("   8 12 * [1] [2]"))}${pick(words("   .0 .2 .10 ."))}${pick([..."vvvssddqxXfegGtTcUbo%é"])}`;
      return `{{ printf ${literal(directive() + some(1, directive).join(""))} ${argument("any", 0)} ${some(1, () => argument("any", 0)).join("")} }}`;
    },
    withValues,
  );

  agrees("YAML, JSON and TOML output", ({ data, map, text, longText, pick, literal }) => {
    const value = pick([data(0), map(3), map(2, pick([text, longText]))]);
    return `{{ mustFromJson ${literal(JSON.stringify(value))} | ${pick(words("toYaml toYaml toYaml toYamlPretty toToml toPrettyJson"))} }}`;
  });

  agrees("decoders, with their errors", ({ pick, mix, literal }) => {
    const [name, pieces] = pick([
      [
        "fromJson",
        words(String.raw`{ {"a": {"a": } } [ ] , : " "b" \u00e9 \ud83d \ 1 - 0 . e tru true null ␣ é`),
      ],
      ["fromJsonArray", words(`[ [ [1 ] ] , 2.5 "a" {} null`)],
      ["fromYaml", words(`a:␣ b:␣ \n \n ␣␣ -␣ 1 yes x [ ] { } , ' &a␣ *a ~ .inf`)],
      ["b64dec", words("YQ YWI YWJj = == \n - é")],
      ["b32dec", words("ME MFRA MFRGG MFRGGZDF = === ====== \n a")],
    ] as const);
    return `{{ ${name} ${literal(mix(6, pieces))} | printf "%#v" }}`;
  });

  agrees("versions and ranges", ({ pick, some, literal }) => {
    const version = (parts: string) =>
      pick(words("  v")) +
      [pick(words(parts)), ...some(2, () => pick(words(parts)))].join(".") +
      pick(words("     -0 -rc.1 -rc.10 -a +b"));
    const condition = () => pick(words(" = != > < >= <= => ~ ~> ^ >=␣")) + version("0 0 1 1 2 x *");
    const range = condition() + some(1, () => pick(words("␣ , ,␣ ␣||␣ || ␣-␣")) + condition()).join("");
    return Array.from(
      { length: 8 },
      () => `{{ semverCompare ${literal(range)} ${literal(version("0 1 2"))} }}`,
    ).join();
  });

  agrees("regular expressions", ({ pick, mix, literal }) => {
    const pattern = literal(
      pick(["", "(?P<n>b+)?"]) +
        mix(4, words(String.raw`a b* . (a|b) ^ $ \b \d? [^a] é \pL | (?i) .*? [[:alpha:]]`)),
    );
    const subject = literal(mix(6, words("a b A 1 é 😀 ␣ \n")));
    const replacement = literal(mix(2, words("x $1 ${1} $n ${n} $$ $ $0")));
    return ["regexMatch", "regexFind", "regexFindAll", "regexSplit", "regexReplaceAll"]
      .map(
        (name, index) =>
          `{{ ${name} ${pattern} ${subject} ${index < 2 ? "" : index < 4 ? pick(words("-1 0 2")) : replacement} | toJson }}`,
      )
      .join();
  });

  agrees("changes of case", ({ mix, literal }) => {
    const subject = literal(mix(7, words("a bc A BC Def 1 23 _ - ␣ . + é É 世")));
    return words("snakecase kebabcase camelcase swapcase title untitle initials")
      .map((name) => `{{ ${name} ${subject} }}`)
      .join("|");
  });

  agrees("time layouts", ({ pick, mix, literal }) => {
    const layout = literal(
      mix(
        7,
        words(
          "2006 06 01 1 Jan January 02 2 _2 002 Mon Monday 15 03 3 04 4 05 5 .000 .999 PM pm MST Z07:00 -0700 -07 - - : : ␣ ␣ T",
        ),
      ),
    );
    const zone = literal(
      pick(words("UTC UTC Europe/Berlin America/New_York Asia/Kolkata America/Sao_Paulo Nowhere")),
    );
    return `{{ $t := dateInZone ${layout} ${pick(words("951782400 1719835445 1735689599"))} ${zone} }}{{ $t }} {{ toDate ${layout} $t }}`;
  });

  agrees(
    "patterns of .Files.Glob",
    ({ pick, some }) => {
      const folders = some(2, () => pick(words("a/ a/ b/ */ **/ {a,b}/"))).join("");
      const name = pick(
        words("* ** *.yaml **.yaml x.yaml x* *.{yaml,json} {x,y}.* ?.json [xy].yaml [!x]* *x*"),
      );
      return `{{ range $name, $_ := .Files.Glob "${folders}${name}" }}{{ $name }} {{ end }}`;
    },
    () => {
      const names = words(" a/ a/a/ a/b/ b/a/b/").flatMap((folder) =>
        words("x.yaml y.json xy.yaml").map((name) => folder + name),
      );
      return { files: Object.fromEntries(names.map((name) => [name, ""])) };
    },
  );

  agrees("URLs", ({ mix, pick, literal }) => {
    const url =
      pick(words(" http:// http:// x: //")) +
      mix(6, words("h.io u:p@ :80 : / /p ?q=1 # %20 %2F %z ␣ é [::1] @ * + ;"));
    return `{{ $u := urlParse ${literal(url)} }}{{ toJson $u }} {{ urlJoin $u }}`;
  });
});

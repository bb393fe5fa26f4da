import { type Func, type Functions, reader } from "../go/func.js";
import { asText, isSpace, lowerCharacter, toLower, toUpper, upperCharacter } from "../go/strings.js";

/** A function that edits ordinary text, one character or word at a time. */
const onText = (edit: (text: string) => string): Func => reader(1, (bytes) => asText(bytes, edit));

const isConnector = (character: string): boolean =>
  character === "-" || character === "_" || isSpace(character);

/** A few digraphs have a title case of their own, and Georgian has none. */
function titleCharacter(character: string): string {
  if (/[\u01c4-\u01cc\u01f1-\u01f3]/.test(character))
    return String.fromCharCode(lowerCharacter(character).charCodeAt(0) - 1);
  return /[\u10d0-\u10ff]/.test(character) ? character : upperCharacter(character);
}

function swapCase(text: string): string {
  let startsWord = true;
  return text.replace(/./gsu, (character) => {
    const toCapital = startsWord ? titleCharacter : upperCharacter;
    startsWord = isSpace(character);
    if (/[\p{Lu}\p{Lt}]/u.test(character)) return lowerCharacter(character);
    return /\p{Ll}/u.test(character) ? toCapital(character) : character;
  });
}

/** `camelcase` gives `HttpServer`. It drops the last connector before each word but the first. */
function pascalCase(text: string): string {
  const characters = Array.from(text);
  const first = characters.findIndex((character) => !isConnector(character));
  // Sprig writes the last character twice if there is no word.
  if (first < 0) return text + (characters.at(-1) ?? "");
  let result = characters.slice(0, first).join("");
  let held = upperCharacter(characters[first] ?? "");
  const isUpper = (character: string) => /\p{Lu}/u.test(character);
  let inCapitals = isUpper(characters[first] ?? "");
  for (const character of characters.slice(first + 1)) {
    if (isConnector(held) && !isConnector(character)) {
      inCapitals = isUpper(character);
      held = upperCharacter(character);
      continue;
    }
    result += held;
    if (!isConnector(held)) inCapitals &&= isUpper(character);
    held = inCapitals ? lowerCharacter(character) : character;
  }
  return result + held;
}

/** A letter that is neither upper case nor a CJK ideograph. */
const SMALL = String.raw`(?![\p{Lu}\u3400-\u4d85\u4e00-\u9fcc\u{20000}-\u{2b81d}])\p{L}`;
const WORD = new RegExp(
  [
    String.raw`(?<connector>[-_\p{White_Space}]+)`,
    String.raw`(?<punctuation>\p{P}+)`,
    String.raw`(?<capital>\p{Lu}(?:${SMALL})+|\p{Lu}+(?!${SMALL}))`,
    `(?<small>(?:${SMALL})+)`,
    String.raw`(?<number>\p{N}+)`,
    String.raw`(?<other>(?:(?!${SMALL})[^\p{Lu}\p{N}\p{P}\p{White_Space}])+)`,
  ].join("|"),
  "gu",
);

/** `snakecase` and `kebabcase`. A number joins the small letters after it, or else the word before it. */
function separateWords(text: string, connector: string): string {
  const words = Array.from(text.matchAll(WORD), ({ 0: word, groups = {} }) => ({
    word,
    kind: Object.keys(groups).find((kind) => groups[kind]),
  }));
  let result = "";
  let inNumber = false;
  words.forEach(({ word, kind }, index) => {
    const [previous, next] = [words[index - 1]?.kind, words[index + 1]?.kind];
    const isApart = (each: string | undefined) =>
      each === undefined || each === "connector" || each === "punctuation";
    const continuesNumber = inNumber && (kind === "small" || kind === "number");
    const endsWord = kind === "number" && next !== "small";
    if (!isApart(previous) && !isApart(kind) && !continuesNumber && !endsWord) result += connector;
    inNumber = continuesNumber || kind === "number";
    if (kind === "connector") result += connector.repeat(word.length);
    else result += kind === "capital" ? word.replace(/\p{Lu}/gu, lowerCharacter) : word;
  });
  return result;
}

export const casing: Functions = {
  upper: reader(8, toUpper),
  lower: reader(8, toLower),
  title: onText((text) => text.replace(/(?<=^|[^\w\x80-\u{10ffff}]|\p{White_Space})./gu, titleCharacter)),
  untitle: onText((text) => text.replace(/(?<=^|\p{White_Space})./gu, lowerCharacter)),
  swapcase: onText(swapCase),
  camelcase: onText(pascalCase),
  snakecase: onText((text) => separateWords(text, "_")),
  kebabcase: onText((text) => separateWords(text, "-")),
};

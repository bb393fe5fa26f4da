// A Secret holds user names and host names beside its passwords, and a `secret({...})` has keys such as `password`
// beside keys that are tokens. What can be spelled from the words of the chart and its plain values hides nothing.
import { isPlainObject, isSecret } from "@longshore/core";
import { secretData } from "@longshore/kube";
import { isSecretKind } from "../objects/kinds.js";
import { wordsOf } from "../objects/secret-keys.js";
import { MIN_REDACTED_LENGTH } from "../objects/secrets.js";
import type { PreparedChart } from "./prepare.js";
import { allObjects, type Rendering } from "./rendering.js";

const vocabularies = new WeakMap<PreparedChart, ReadonlySet<string>>();

/** The words of a chart's files and of the values that are not secret, in lower case. */
function vocabularyOf(prepared: PreparedChart): ReadonlySet<string> {
  let vocabulary = vocabularies.get(prepared);
  if (vocabulary) return vocabulary;
  const { chart, values } = prepared;
  function plainText(value: unknown): string[] {
    if (isSecret(value)) return [];
    if (Array.isArray(value)) return value.flatMap(plainText);
    if (!isPlainObject(value)) return [String(value)];
    const keys = Object.keys(value).filter((key) => !values.wrappedKeys.has(key));
    return [...keys, ...plainText(Object.values(value))];
  }
  // Only what makes up a chart: its directory may also hold the program, or the file that a secret was read from.
  const files = [...chart.files]
    .filter(([path]) => /^(charts\/[^/]+\/)*(templates\/|(Chart|values)\.yaml$)/.test(path))
    .map(([, data]) => new TextDecoder().decode(data));
  vocabulary = new Set(wordsOf([...files, ...plainText(values.tree)].join(" ").toLowerCase()));
  vocabularies.set(prepared, vocabulary);
  return vocabulary;
}

/** The keys inside a `secret()` that are data, and not the names of settings. */
export function secretValueKeys(chart: PreparedChart): string[] {
  return [...chart.values.wrappedKeys].filter((key) =>
    wordsOf(key.toLowerCase()).some((word) => !vocabularyOf(chart).has(word)),
  );
}

/** A shorter word of a secret is too likely to match unrelated text. */
const MIN_WORD_LENGTH = 8;
/** A certificate is public, and the first and last line of a key are those of every key. */
const PUBLIC_PEM = /-----BEGIN CERTIFICATE-----[^-]*|-----(BEGIN|END) [A-Z ]+-----/g;

/**
 * What must stay hidden outside the release too: of `traced` and the data of its Secrets, each line that has a word
 * which is not public, and those words. That covers generated passwords, and leaves out `username: postgres`.
 */
export function confidentialStrings(
  chart: PreparedChart,
  rendering: Rendering,
  traced: readonly string[],
): string[] {
  const objects = allObjects(rendering).map(({ object }) => object);
  const data = objects
    .filter(isSecretKind)
    .flatMap((object) => Array.from(secretData(object).values(), (bytes) => new TextDecoder().decode(bytes)));
  const { Name, Namespace } = rendering.context?.Release ?? {};
  const names = new Set(
    wordsOf([Name, Namespace, ...objects.map(({ metadata }) => metadata.name)].join(" ")),
  );
  const isPrivate = (word: string) => !names.has(word) && !vocabularyOf(chart).has(word.toLowerCase());

  return [...traced, ...data]
    .flatMap((text) => text.replace(PUBLIC_PEM, "").split("\n"))
    .flatMap((line) => {
      const words = wordsOf(line).filter(isPrivate);
      return words.length > 0
        ? [line.trim(), ...words.filter(({ length }) => length >= MIN_WORD_LENGTH)]
        : [];
    })
    .filter(({ length }) => length >= MIN_REDACTED_LENGTH);
}

import { invalidInput, is, isSecret, type MaybeSecret, reveal } from "@longshore/core";
import { isRecord, MASK } from "@longshore/core/internal";
import { userData } from "./content.js";
import { quote } from "./quote.js";

/** A value that reaches a program as one argument, whatever it contains. */
export type Argument = MaybeSecret | number;

/** The result of {@link sh}: pieces of shell script, and the values to quote between them. */
export interface ShellTemplate {
  readonly text: readonly string[];
  readonly values: readonly (Argument | readonly Argument[])[];
}

/** A shell script, a program with its arguments, or an {@link sh} template. */
export type Command = MaybeSecret | readonly Argument[] | ShellTemplate;

/** A string that can pass through a shell. */
export const shellText = userData(
  is.rule((value) => {
    const text = reveal(value);
    return typeof text === "string" && !text.includes("\0");
  }, "a string or a secret(), with no NUL character"),
);

export const argument: is.Validator = (value, path) => (Number.isFinite(value) ? [] : shellText(value, path));

const template = is.refined<ShellTemplate>(
  is.object(
    {
      text: is.arrayOf(shellText),
      values: is.arrayOf(is.oneOrMany(argument)),
    } satisfies is.Validators<ShellTemplate>,
    "text",
    "values",
  ),
  ({ text }) =>
    quotingContexts(text).includes("literal") &&
    "a here-document with a quoted delimiter cannot contain a value; drop the quotes, or pass the text as stdin",
);

export const commandValidator: is.Validator = (value, path) => {
  if (value === "" || (Array.isArray(value) && value.length === 0)) return [{ path, message: "is empty" }];
  if (Array.isArray(value)) return is.arrayOf(argument)(value, path);
  return (isRecord(value) && !isSecret(value) ? template : shellText)(value, path);
};

/**
 * A template tag that quotes its values for the shell: ``sh`grep -r ${word} ${paths} | wc -l` ``. An array becomes
 * one argument for each item. Backslashes are passed to the shell unchanged, except in `` \` `` and `\${`.
 */
export function sh(text: TemplateStringsArray, ...values: (Argument | readonly Argument[])[]): ShellTemplate {
  if (!Array.isArray(text.raw)) throw invalidInput("sh", [{ path: "", message: "use it as a tag: sh`…`" }]);
  const made = { text: text.raw.map((part: string) => part.replace(/\\(`|\$\{)/g, "$1")), values };
  is.assert("sh", made, template);
  return made;
}

const isList = (value: unknown): value is readonly Argument[] => Array.isArray(value);
const word = (value: Argument) => quote(String(reveal(value)));

export const hasSecret = (command: Command): boolean =>
  (typeof command === "object" && "text" in command ? command.values : [command]).flat().some(isSecret);

/** The command as a POSIX script. */
export function toScript(command: Command): string {
  if (isList(command)) return command.map(word).join(" ");
  if (typeof command === "string" || !("text" in command)) return reveal(command);

  // Values travel in variables, which a shell never reads as code, even if the quotes around one are misjudged.
  const assignments: string[] = [];
  const variable = (value: Argument) => {
    const name = `_longshore${assignments.length}`;
    assignments.push(`${name}=${word(value)}; `);
    // Unlike "$name", this is one word both inside double quotes and outside of them.
    return `\${${name}+"$${name}"}`;
  };
  const settings = quotingContexts(command.text);
  const pieces = command.text.map((part, index) => {
    const items = [command.values[index] ?? []].flat().map(variable);
    const edge = settings[index] === "single-quoted" ? "'" : "";
    return part + items.map((item) => `${edge}${item}${edge}`).join(" ");
  });
  return assignments.join("") + pieces.join("");
}

/** The command for people: short, and without its secrets. */
export function describeCommand(command: Command): string {
  const shown = (value: Argument): string => {
    if (isSecret(value)) return MASK;
    return /^[\w@%+=:,./-]+$/.test(String(value)) ? String(value) : `'${value}'`;
  };
  if (isList(command)) return command.map(shown).join(" ");
  if (typeof command === "string") return command;
  if (!("text" in command)) return MASK;
  return command.text
    .map((part, index) => part + [command.values[index] ?? []].flat().map(shown).join(" "))
    .join("");
}

/** How the shell reads the place of a value: it expands a variable there, or only once a `'` is closed, or never. */
export type QuotingContext = "expanding" | "single-quoted" | "literal";

const VALUE = "\0";
const HERE_DOCUMENT = /^<<(-?)[ \t]*((?:'[^']*'|"[^"]*"|[^\s;&|<>()\0])+)/;

/** The quoting context of each gap between the parts of a script (POSIX, Shell Command Language, 2.2, 2.6.3 and 2.7.4). */
export function quotingContexts(parts: readonly string[]): QuotingContext[] {
  const text = parts.join(VALUE);
  const settings: QuotingContext[] = [];
  /** What ends each construct that is open, the innermost last. */
  const closers: string[] = [];
  const documents: { word: string; indented: boolean }[] = [];
  let at = 0;

  /** Moves on to the next `end`, over text in which quotes mean nothing. */
  function skipTo(end: string, setting: QuotingContext): string {
    const skipped = text.slice(at + 1, `${text}${end}`.indexOf(end, at + 1));
    settings.push(
      ...skipped
        .split(VALUE)
        .slice(1)
        .map(() => setting),
    );
    at += skipped.length + 1;
    return skipped;
  }

  function skipDocuments(): void {
    for (const { word, indented } of documents.splice(0)) {
      const delimiter = word.replace(/['"\\]/g, "");
      while (at < text.length) {
        const line = skipTo("\n", word === delimiter ? "expanding" : "literal");
        if ((indented ? line.replace(/^\t+/, "") : line) === delimiter) break;
      }
    }
  }

  for (; at < text.length; at++) {
    const char = text.charAt(at);
    if (char === VALUE) settings.push("expanding");
    else if (char === "\\" && text[at + 1] !== VALUE) at++;
    else if (char === closers.at(-1)) closers.pop();
    else if (char === "`" || char === '"') closers.push(char);
    else if (text.startsWith("$(", at)) {
      closers.push(")");
      at++;
    } else if (closers.at(-1) === '"') continue;
    else if (char === "(") closers.push(")");
    else if (char === "'") skipTo("'", "single-quoted");
    else if (char === "\n") skipDocuments();
    else if (char === "#" && /^[\s;&|(]?$/.test(text.charAt(at - 1))) {
      skipTo("\n", "expanding");
      skipDocuments();
    } else if (text.startsWith("<<<", at)) at += 2;
    else if (char === "<") {
      const [whole = char, dash, word] = HERE_DOCUMENT.exec(text.slice(at)) ?? [];
      // In `$((1 << 2))` it is a shift.
      const isShift = /\(\((?!.*\)\))[^\n]*$/.test(text.slice(0, at));
      if (word === undefined || isShift) continue;
      documents.push({ word, indented: dash === "-" });
      at += whole.length - 1;
    }
  }
  return settings;
}

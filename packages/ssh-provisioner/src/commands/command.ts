import { invalidInput, is, isSecret, type MaybeSecret, reveal } from "@longshore/core";
import { isRecord, MASK } from "@longshore/core/internal";
import { quote } from "./quote.js";
import { settingsOf } from "./template.js";

/** A value that reaches a program as one argument, whatever it holds. */
export type Argument = MaybeSecret | number;

/** What {@link sh} makes: shell text with values between. */
export interface ShellTemplate {
  readonly text: readonly string[];
  readonly values: readonly (Argument | readonly Argument[])[];
}

/** Shell text, a program with its arguments, or an {@link sh} template. */
export type Command = MaybeSecret | readonly Argument[] | ShellTemplate;

/** A text that can pass through a shell. */
export const shellText = is.rule((value) => {
  const text = reveal(value);
  return typeof text === "string" && !text.includes("\0");
}, "a text or a secret(), with no NUL in it");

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
    settingsOf(text).includes("literal") &&
    "a here-document with a quoted delimiter cannot hold a value; drop the quotes, or pass the text as stdin",
);

export const commandShape: is.Validator = (value, path) => {
  if (value === "" || (Array.isArray(value) && value.length === 0)) return [{ path, message: "is empty" }];
  if (Array.isArray(value)) return is.arrayOf(argument)(value, path);
  return (isRecord(value) && !isSecret(value) ? template : shellText)(value, path);
};

/**
 * Shell text whose values stay text, inside quotes or not: ``sh`grep -r ${word} ${folders} | wc -l` ``. A list
 * gives one argument for each item. Backslashes are the shell's, except in `` \` `` and `\${`.
 */
export function sh(text: TemplateStringsArray, ...values: (Argument | readonly Argument[])[]): ShellTemplate {
  if (!Array.isArray(text.raw)) throw invalidInput("sh", [{ path: "", message: "use it as a tag: sh`…`" }]);
  const made = { text: text.raw.map((part: string) => part.replace(/\\(`|\$\{)/g, "$1")), values };
  is.assert("sh", made, template);
  return made;
}

const isList = (value: unknown): value is readonly Argument[] => Array.isArray(value);
const word = (value: Argument) => quote(String(reveal(value)));

/** The command as a POSIX script. */
export function scriptOf(command: Command): string {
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
  const settings = settingsOf(command.text);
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

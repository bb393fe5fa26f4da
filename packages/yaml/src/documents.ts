import { createAliasBudget, parseYaml, type YamlDocument, type YamlOptions } from "./parse.js";

/** Every document of a YAML text, or of JSON objects that follow one another, but for the empty ones. */
export function parseDocuments(text: string, file: string, options: YamlOptions = {}): YamlDocument[] {
  const shared = { ...options, aliasBudget: options.aliasBudget ?? createAliasBudget() };
  let line = 1;
  let previous = "";
  return (splitJson(text) ?? splitYaml(text)).flatMap((part) => {
    for (let at = previous.indexOf("\n"); at !== -1; at = previous.indexOf("\n", at + 1)) line++;
    previous = part;
    // kubectl reads line by line, and so ends a block of text on the last line with a newline.
    return parseYaml(part.endsWith("\n") ? part : `${part}\n`, { file, line }, shared);
  });
}

/** Documents are parsed one at a time, which bounds memory and keeps each anchor to its own document. */
function splitYaml(text: string): string[] {
  if (!text.includes("\n---")) return [text];
  return text.replace(/^%YAML .*$/gm, "").split(/(?<=\n)(?=---(?:\s|$))/);
}

/** Cuts after each top-level object, as `jq` prints them. Undefined unless the text is several of them. */
function splitJson(text: string): string[] | undefined {
  if (!/^\s*\{\s*"/.test(text)) return undefined;
  const parts = [];
  let start = 0;
  let depth = 0;
  let quoted = false;
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (quoted && character === "\\") at++;
    else if (character === '"') quoted = !quoted;
    else if (!quoted && character === "{") depth++;
    else if (!quoted && character === "}" && --depth === 0) {
      parts.push(text.slice(start, at + 1));
      start = at + 1;
    }
  }
  if (text.slice(start).trim() !== "") parts.push(text.slice(start));
  return parts.length > 1 && parts.every((part) => /^\s*\{/.test(part)) ? parts : undefined;
}

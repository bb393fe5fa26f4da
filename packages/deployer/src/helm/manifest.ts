import { isRecord } from "@longshore/core/internal";
import type { Origin } from "@longshore/yaml/text";
import { objectsOf, type SourcedObject } from "../manifests/index.js";

/** One document that a template printed. */
export interface TemplateDocument {
  text: string;
  origin: Required<Origin>;
}

/** Cuts a template's output as Helm does, which is at any line that starts with `---`, and trims each part. */
export function splitTemplate(file: string, content: string): TemplateDocument[] {
  let line = 1;
  const countLines = (text: string) => text.split("\n").length - 1;
  return content
    .replaceAll("\r\n", "\n")
    .split(/^---/m)
    .flatMap((part) => {
      const text = part.trim();
      const origin = { file, line: line + countLines(part.slice(0, part.length - part.trimStart().length)) };
      line += countLines(part);
      return text === "" ? [] : [{ text, origin }];
    });
}

/** The `manifest` of a release record. */
export function joinManifest(documents: readonly { text: string; origin: Origin }[]): string {
  return documents.map(({ text, origin }) => `---\n# Source: ${origin.file}\n${text}\n`).join("");
}

/** Objects as the documents of a record. */
export async function documentsOf(
  objects: readonly SourcedObject[],
): Promise<{ text: string; origin: Origin }[]> {
  const { stringifyYaml } = await import("@longshore/yaml/stringify");
  return objects.map(({ object, origin }) => ({ text: stringifyYaml(object).trimEnd(), origin }));
}

/** The objects in a record's manifest, each with the template that it came from. */
export async function releaseObjects(release: {
  name: string;
  version: number;
  manifest?: string;
}): Promise<SourcedObject[]> {
  const { parseYaml } = await import("@longshore/yaml");
  const record = `revision ${release.version} of ${release.name}`;
  return (release.manifest ?? "").split(/^---(?=\s)/m).flatMap((text) => {
    const file = /^\s*# Source: (.+)/.exec(text)?.[1] ?? record;
    return parseYaml(text, { file, line: 1 })
      .filter(({ value }) => !isBlank(value))
      .flatMap(({ value }) => objectsOf({ value, origin: { file } }));
  });
}

/** A template whose every field is switched off may leave `{}`, which Helm passes over. */
export const isBlank = (value: unknown): boolean => isRecord(value) && Object.keys(value).length === 0;

import { isUtf8 } from "node:buffer";
import { isLongshoreError, messageOf } from "@longshore/core";
import { throwIfAborted } from "@longshore/core/internal";
import { valuesOf } from "../functions/scope.js";
import { compareBytes, fromBuffer, isAscii, toBuffer, toBytes, toText } from "../go/bytes.js";
import type { MaybePromise } from "../go/func.js";
import { checkBytes, LimitError, UnsupportedError } from "../go/limits.js";
import { type GoMap, mapOf } from "../go/value.js";
import { HELM_RENDERER_ADVICE, renderError } from "./errors.js";
import { addDefinitions, dropNoValue, Execution, type ExecutionOptions } from "./execution.js";
import type { Template } from "./frame.js";
import { TemplateSyntaxError } from "./lexer.js";
import { type KnownPipelines, parse } from "./parser.js";
import type { ParsedFile } from "./syntax.js";

export type { ExecutionOptions as RenderOptions, Lookup } from "./execution.js";

export interface TemplateFile {
  /** Its whole path, such as `shop/charts/db/templates/service.yaml`. */
  readonly name: string;
  readonly source: Uint8Array;
  /** What `.` is. The files of one chart share it, and see what the others `set` in it. */
  readonly scope: GoMap;
  /** `.Template.BasePath`. */
  readonly basePath: string;
}

/**
 * Renders the templates of a chart and its subcharts as Helm's engine does, and gives the text of each by name.
 * Partials, whose names start with `_`, are parsed and not rendered. Fails with `CHART_RENDER_FAILED`.
 */
export async function renderTemplates(
  files: readonly TemplateFile[],
  options: ExecutionOptions = {},
): Promise<Map<string, string>> {
  throwIfAborted(options.signal);
  // The deepest file comes first, so that a chart's definitions replace those of its subcharts.
  const ordered = files
    .map((file) => ({ ...file, path: toBytes(file.name), depth: file.name.split("/").length }))
    .sort((a, b) => b.depth - a.depth || compareBytes(b.path, a.path));
  const set = { templates: new Map<string, Template>() };
  const execution = new Execution(set, options);

  const attempt = async <T>(file: string, work: () => MaybePromise<T>): Promise<T> => {
    try {
      return await work();
    } catch (error) {
      throwIfAborted(options.signal);
      const chain = execution.frame ? execution.chain() : [{ file, template: file, source: "", position: 0 }];
      throw renderError(
        explain(error, execution.frame?.callee),
        chain,
        isLongshoreError(error) ? error : undefined,
      );
    }
  };

  for (const { path, source } of ordered) {
    const parsed = parseFile(path, fromBuffer(source), execution.knownPipelines);
    addDefinitions(set, path, { ...parsed, defines: new Map([[path, parsed.main]]) });
    addDefinitions(set, path, parsed);

    await attempt(path, () => {
      execution.spend(parsed.operands + source.length / 256);
      return execution.pause();
    });
  }

  const rendered = new Map<string, string>();
  let bytes = 0;
  for (const { name, path, scope, basePath } of ordered) {
    if (name.startsWith("_", name.lastIndexOf("/") + 1)) continue;
    scope.set("Template", valuesOf(mapOf({ Name: path, BasePath: toBytes(basePath) })));
    await attempt(path, async () => {
      const output = await execution.invoke(path, valuesOf(scope));
      checkBytes((bytes += output.length));
      // `trunc` counts bytes, and can cut a character in two. Helm's YAML parser refuses the result.
      if (!isAscii(output) && !name.endsWith("NOTES.txt") && !isUtf8(toBuffer(output))) {
        throw new Error("the output is not valid UTF-8");
      }
      rendered.set(name, toText(dropNoValue(output)));
    });
  }
  return rendered;
}

function explain(error: unknown, callee: string | undefined): string {
  const message = isLongshoreError(error) ? error.message : toText(messageOf(error));
  if (error instanceof LimitError || error instanceof RangeError) {
    const excess = error instanceof LimitError ? message : `more than fits in memory (${message})`;
    return `the chart exceeds a limit of the renderer: ${excess}. Look for an endless loop or recursion.`;
  }
  if (error instanceof UnsupportedError) return `${message}, which is not supported. ${HELM_RENDERER_ADVICE}`;
  // The message of these two is the chart's own word to its user.
  return callee === undefined || callee === "fail" || callee === "required"
    ? message
    : `error calling ${callee}: ${message}`;
}

const MAX_CACHED_BYTES = 16 * 1024 * 1024;
/** Parses by source, least recently used first. Subcharts and later renders share them, compiled code included. */
const cache = { parses: new Map<string, ParsedFile>(), bytes: 0 };

function parseFile(file: string, source: string, known: KnownPipelines): ParsedFile {
  let parsed = cache.parses.get(source);
  if (parsed) cache.parses.delete(source);
  else {
    try {
      parsed = parse(source, known);
    } catch (error) {
      if (!(error instanceof TemplateSyntaxError)) throw error;
      throw renderError(`parse error: ${toText(error.message)}`, [
        { file, template: file, source, position: error.position },
      ]);
    }
    cache.bytes += source.length;
  }
  cache.parses.set(parsed.main.source, parsed);
  while (cache.bytes > MAX_CACHED_BYTES) {
    const [oldest = ""] = cache.parses.keys();
    cache.parses.delete(oldest);
    cache.bytes -= oldest.length;
  }
  return parsed;
}

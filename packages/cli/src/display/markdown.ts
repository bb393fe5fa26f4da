import { messageOf } from "@longshore/core";
import type { Display } from "./display.js";
import { reserveStdout } from "./json.js";
import { changeLines, errorLines, reportLines } from "./lines.js";
import { painter } from "./style.js";

/** GitHub refuses a comment of more than 65,536 characters. */
const MAX_LENGTH = 60_000;

/** A preview as a comment for a pull request. What the program itself prints goes to standard error. */
export function markdownDisplay(): Display {
  const { write, close } = reserveStdout();
  const plain = painter({}, {});
  const warnings: string[] = [];
  let title = "Preview";

  function print(sections: readonly string[]): void {
    const notes = warnings.map((warning) => `> **Warning:** ${escape(plain(warning))}`);
    write(
      `${[`### ${escape(title)}`, ...sections.slice(0, 1), ...notes, ...sections.slice(1)].join("\n\n")}\n`,
    );
  }

  return {
    begin: (text) => (title = text.replace("Previewing", "Preview of")),
    event(event) {
      if (event.level === "warning" && event.type !== "stack.failed") warnings.push(event.message);
    },
    report(report) {
      if (report.command !== "preview") return;
      const changes = report.changes.map((change) => changeLines(plain, change));
      // Every change keeps its heading, and only details are left out.
      let spare = MAX_LENGTH - changes.reduce((length, [head = ""]) => length + head.length + 100, 0);
      const sections = changes.map(([head = "", ...details]) => {
        if (details.length === 0) return `- ${escape(head)}`;
        const block = codeBlock(details.map(withSignFirst).join("\n"), "diff");
        if (block.length > spare)
          return `- ${escape(head)} (too long for a comment: run the preview to see it)`;
        spare -= block.length;
        return `<details open><summary>${escape(head)}</summary>\n\n${block}\n\n</details>`;
      });
      print([reportLines(plain, report).map(escape).join("  \n"), ...sections]);
    },
    notice: (message) => void process.stderr.write(`${message}\n`),
    error(error) {
      print(["**The preview failed.**", codeBlock(plain(messageOf(error)), "text")]);
      // The comment goes to a file, and the job's log must say why it failed.
      process.stderr.write(`${errorLines(plain, error, false).join("\n")}\n`);
    },
    close,
  };
}

/** Character references work both in Markdown and in the HTML of a summary. */
const escape = (text: string) =>
  text.replace(/^[-+]|[&<>*_`[\]@|~\\\n]/g, (character) => `&#${character.charCodeAt(0)};`);

/** A `diff` block colours a line by its first character. */
const withSignFirst = (line: string) => line.replace(/^( +)([-+])/, "$2$1");

function codeBlock(text: string, language: string): string {
  const longest = (text.match(/`+/g) ?? []).reduce((length, run) => Math.max(length, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${language}\n${text}\n${fence}`;
}

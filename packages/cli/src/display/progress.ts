import { formatDuration, type LongshoreEvent } from "@longshore/core";
import { formatBytes } from "@longshore/core/internal";
import type { StackEvent } from "@longshore/engine";
import type { Colour, Paint } from "./style.js";

/** The work in flight: a row for each resource, and under it what that resource moves or waits for. */
export interface Progress {
  readonly update: (event: StackEvent, now: number) => void;
  readonly draw: (now: number, size: { columns: number; rows: number }) => string[];
}

interface Row {
  title: string;
  since: number;
  /** The latest event for each of its subjects, oldest first. */
  notes: Map<string, LongshoreEvent>;
}

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
export const FRAME_MS = 80;
const NOTES = 4;
const BAR = 20;

export function createProgress(paint: Paint): Progress {
  const rows = new Map<string, Row>();
  const open = (address: string, title: string, since: number) => {
    const row: Row = { title, since, notes: new Map() };
    rows.set(address, row);
    return row;
  };

  return {
    update(event, now) {
      const { subject } = event;
      if (event.type === "stack.started") open(subject, event.message, now);
      else if (event.type === "stack.progress") {
        if (event.level === "debug" && !event.transfer) return;
        const { notes } = rows.get(subject) ?? open(subject, `Checking ${subject}`, now);
        // A bar keeps its place, and any other note moves to the end.
        if (!event.transfer || isOver(event.event)) notes.delete(event.event.subject);
        if (!isOver(event.event)) notes.set(event.event.subject, event.event);
      } else if (event.type !== "stack.warning" && event.type !== "stack.renamed") rows.delete(subject);
    },

    draw(now, { columns, rows: height }) {
      const fit = (text: string, width: number, colour?: Colour) => {
        const line = paint(text).trim().split("\n", 1).join("");
        return paint(line.length > width ? `${line.slice(0, Math.max(0, width - 1))}…` : line, colour);
      };
      const spinner = paint(SPINNER.charAt(Math.floor(now / FRAME_MS) % SPINNER.length), "cyan");
      const shown = [...rows.values()].slice(0, Math.max(1, height - 3));
      let spare = height - 3 - shown.length;

      const lines = shown.flatMap(({ title, since, notes }, index) => {
        const age = now - since < 1000 ? "" : ` ${formatDuration(Math.floor((now - since) / 1000) * 1000)}`;
        const share = Math.min(NOTES, notes.size, Math.ceil(spare / (shown.length - index)));
        const latest = share > 0 ? [...notes.values()].slice(-share) : [];
        spare -= latest.length;
        return [
          `${spinner} ${fit(title, columns - 3 - age.length)}${paint(age, "dim")}`,
          ...latest.map(({ message, level, transfer }) => {
            const meter = transfer ? `${meterOf(transfer)} ` : "";
            const text = fit(message, columns - 5 - meter.length, level === "warning" ? "yellow" : "dim");
            return `    ${paint(meter, "cyan")}${text}`;
          }),
        ];
      });
      return rows.size > shown.length
        ? [...lines, paint(`  and ${rows.size - shown.length} more`, "dim")]
        : lines;
    },
  };
}

export const isComplete = ({ done, total }: Transfer) => total !== undefined && done >= total;

const isOver = ({ type, transfer }: LongshoreEvent) =>
  transfer ? isComplete(transfer) : type.endsWith(".ready");

type Transfer = NonNullable<LongshoreEvent["transfer"]>;

function meterOf({ done, total }: Transfer): string {
  if (!total) return formatBytes(done);
  const filled = "█".repeat(Math.max(0, Math.floor((BAR * done) / total)));
  return `${filled.padEnd(BAR, "░")} ${formatBytes(done).padStart(9)} / ${formatBytes(total)}`;
}

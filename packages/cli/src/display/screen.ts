import { FRAME_MS } from "./progress.js";

/** Lines that stay at the bottom of a terminal and are redrawn in place. */
export interface Screen {
  /** Draws `frame` again and again, or nothing if it is undefined. */
  readonly show: (frame: (() => string[]) | undefined) => void;
  readonly close: () => void;
}

type Write = (chunk: string | Uint8Array, ...rest: unknown[]) => boolean;

/** Until it is closed, whatever anyone writes to the terminal lands above those lines, `console.log` included. */
export function openScreen(): Screen {
  const { stdout, stderr } = process;
  const write = stdout.write.bind(stdout);
  let frame: (() => string[]) | undefined;
  let height = 0;
  let midLine = false;

  function replace(lines: readonly string[]): void {
    const erase = height > 0 ? `\x1b[${height}F\x1b[J` : "";
    // Wrapping is off meanwhile, so that each line takes one row however wide its characters are.
    const text = lines.length > 0 ? `\x1b[?7l${lines.join("\n")}\n\x1b[?7h` : "";
    if (erase || text) write(erase + text);
    height = lines.length;
  }

  const restores = [stdout, stderr]
    .filter((stream) => stream.isTTY)
    .map((stream) => {
      const original = stream.write.bind(stream) as Write;
      const above: Write = (chunk, ...rest) => {
        replace([]);
        if (chunk.length > 0) midLine = chunk.at(-1) !== "\n" && chunk.at(-1) !== 0x0a;
        return original(chunk, ...rest);
      };
      stream.write = above;
      return () => (stream.write = original);
    });
  const ticker = setInterval(() => replace(frame && !midLine ? frame() : []), FRAME_MS).unref();

  return {
    show(next) {
      frame = next;
      midLine = false;
      replace([]);
    },
    close() {
      clearInterval(ticker);
      replace([]);
      for (const restore of restores) restore();
    },
  };
}

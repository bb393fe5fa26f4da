import { stripVTControlCharacters } from "node:util";

const CODES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, magenta: 35, cyan: 36 };

export type Colour = keyof typeof CODES;

/** Makes text safe to print, and colours it where the stream takes colour. */
export type Paint = (text: string, colour?: Colour) => string;

/** Follows no-color.org and force-color.org. */
export function painter(stream: { isTTY?: boolean }, env = process.env): Paint {
  const wanted = env.FORCE_COLOR ? !/^(0|false)$/.test(env.FORCE_COLOR) : isScreen(stream, env);
  const coloured = wanted && !env.NO_COLOR;
  return (text, colour) => {
    // A remote host's output must not be able to move the cursor or retitle the window.
    const safe = stripVTControlCharacters(text).replace(/[^\P{Cc}\n]/gu, " ");
    return coloured && colour && safe ? `\x1b[${CODES[colour]}m${safe}\x1b[0m` : safe;
  };
}

/** Whether the cursor can be moved about. */
export const isScreen = (stream: { isTTY?: boolean }, env = process.env) =>
  stream.isTTY === true && env.TERM !== "dumb";

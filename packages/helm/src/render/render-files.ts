import type { RenderInput, RenderOutput } from "./render.js";

/** Runs the templates of a loaded chart. The template engine loads on first use. */
export async function renderFiles(input: RenderInput): Promise<RenderOutput> {
  return (await import("./render.js")).render(input);
}

import { is } from "@longshore/core";
import type { ChartRenderer } from "./renderer.js";

/** How {@link helmRenderer} finds helm. */
export interface HelmRendererOptions {
  /** The program's name or path. Default: the variable `LONGSHORE_HELM`, or else `helm`. */
  command?: string;
}

/** Renders with the `helm` program, 3.14 or later. It gets values on its standard input, and no credentials. */
export function helmRenderer(options: HelmRendererOptions = {}): ChartRenderer {
  is.assert(
    "helmRenderer",
    options,
    is.object({ command: is.nonEmptyString } satisfies is.Validators<HelmRendererOptions>),
  );
  const { command = process.env.LONGSHORE_HELM || "helm" } = options;
  let loaded: Promise<ChartRenderer> | undefined;
  return {
    async render(request) {
      loaded ??= import("./helm-template.js").then(({ helmTemplate }) => helmTemplate(command));
      return (await loaded).render(request);
    },
  };
}

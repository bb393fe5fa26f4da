import { invalidInput, type Plugin } from "@longshore/core";
import type { Cluster } from "@longshore/kube";
import type { ChildWatch, KindDefinition } from "./config/kind.js";
import type { OperatorOptions } from "./config/options.js";
import { createOperator, type Operator, type OperatorDefinition } from "./operator.js";
import type { OperatorProgram } from "./reconcile/context.js";
import type { StatusCallback } from "./status/status.js";

/** The first step of the builder, which takes the kind. */
export interface KindBuilder {
  for<Spec = unknown>(kind: KindDefinition<Spec>): ProgramBuilder<Spec, []>;
}

/** The second step of the builder, which takes the plugins and the program. */
export interface ProgramBuilder<Spec, Plugins extends readonly Plugin[]> {
  /** Adds to the program's scope. All objects share the plugins, and they are closed when the operator stops. */
  withPlugins<const More extends readonly Plugin[]>(
    ...plugins: More
  ): ProgramBuilder<Spec, [...Plugins, ...More]>;
  withOptions(options: OperatorOptions): ProgramBuilder<Spec, Plugins>;
  withProgram<Outputs>(program: OperatorProgram<Spec, Plugins, Outputs>): OperatorBuilder<Spec, Outputs>;
}

/** The last step of the builder. Each call returns a new builder, and leaves this one unchanged. */
export interface OperatorBuilder<Spec, Outputs> {
  /** Reconciles an object when one of its children of this kind changes. Not needed for a `kubernetes.object`. */
  watches(kind: ChildWatch): OperatorBuilder<Spec, Outputs>;
  withStatus(callback: StatusCallback<Outputs>): OperatorBuilder<Spec, Outputs>;
  /** Adds to the options so far. */
  withOptions(options: OperatorOptions): OperatorBuilder<Spec, Outputs>;
  /** Validates the configuration, and throws `INVALID_INPUT` with every validation error. It makes no request. */
  build(): Operator<Outputs>;
}

/** Begins an operator: `operatorFor(cluster).for(kind).withPlugins(…).withProgram(program).build()`. */
export function operatorFor(cluster: Cluster): KindBuilder {
  return builder({ cluster, plugins: [], watches: [], options: {} }) as KindBuilder;
}

// The stages exist only in the types, so that JavaScript gets `build()`'s error and not "is not a function".
function builder(
  definition: Partial<OperatorDefinition> & Pick<OperatorDefinition, "plugins" | "watches" | "options">,
): object {
  function once(part: "kind" | "program" | "status", value: unknown): object {
    if (definition[part] !== undefined)
      throw invalidInput("an operator", [{ path: part, message: "was given twice" }]);
    return builder({ ...definition, [part]: value });
  }
  return {
    for: (kind: unknown) => once("kind", kind),
    withProgram: (program: unknown) => once("program", program),
    withStatus: (callback: unknown) => once("status", callback),
    withPlugins: (...plugins: Plugin[]) =>
      builder({ ...definition, plugins: [...definition.plugins, ...plugins] }),
    watches: (kind: ChildWatch) => builder({ ...definition, watches: [...definition.watches, kind] }),
    withOptions: (options: OperatorOptions) =>
      builder({ ...definition, options: { ...definition.options, ...options } }),
    build: () => createOperator(definition as OperatorDefinition),
  };
}

import { is, type Plugin, type Resource } from "@longshore/core";
import { clientValidators, type RegistryClientOptions } from "../options.js";
import { createRunner } from "../runner.js";
import { type ImageInput, type ImageOutput, imageResource } from "./image.js";

/** The options of a client, and the plugin's name. */
export interface RegistryPluginOptions<Name extends string = "registry"> extends RegistryClientOptions {
  /** Its key in a program's scope. Default: `registry`. */
  name?: Name;
}

/** What {@link registry} gives. */
export type RegistryPlugin<Name extends string = "registry"> = Plugin<
  Name,
  { image: Resource<ImageInput, ImageInput, ImageOutput> }
>;

/** The plugin for `registry.image`, which pins a name to its digest and can keep a copy on disk. */
export function registry<const Name extends string = "registry">(
  options: RegistryPluginOptions<Name> = {},
): RegistryPlugin<NoInfer<Name>> {
  is.assert("registry()", options, is.object({ ...clientValidators, name: is.nonEmptyString }));
  const { name = "registry" as Name, ...clientOptions } = options;
  const runner = createRunner(clientOptions);
  return { name, resources: { image: imageResource(runner, name) }, close: () => runner.close() };
}

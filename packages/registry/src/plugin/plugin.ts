import { is, type Plugin, type Resource, type ResourceContext } from "@longshore/core";
import type { RegistryClient } from "../client.js";
import { clientValidators, type RegistryClientOptions } from "../options.js";
import { createRunner } from "../runner.js";
import { borrowedClient } from "./context.js";
import { type CopyInput, type CopyOutput, copyResource } from "./copy.js";
import { type ImageInput, type ImageOutput, imageResource } from "./image.js";

/** The options of a client, and the plugin's name. */
export interface RegistryPluginOptions<Name extends string = "registry"> extends RegistryClientOptions {
  /** Its key in a program's scope. Default: `registry`. */
  name?: Name;
}

/** The plugin that {@link registry} returns. */
export interface RegistryPlugin<Name extends string = "registry">
  extends Plugin<
    Name,
    { image: Resource<ImageInput, ImageInput, ImageOutput>; copy: Resource<CopyInput, CopyInput, CopyOutput> }
  > {
  /**
   * Returns a client for another plugin's resource. It shares this plugin's connections and cache, and need
   * not be closed.
   */
  connect(context: ResourceContext): Promise<RegistryClient>;
}

/** The plugin for `registry.image`, which pins a name and can keep a copy on disk, and `registry.copy`. */
export function registry<const Name extends string = "registry">(
  options: RegistryPluginOptions<Name> = {},
): RegistryPlugin<NoInfer<Name>> {
  is.assert("registry()", options, is.object({ ...clientValidators, name: is.nonEmptyString }));
  const { name = "registry" as Name, ...clientOptions } = options;
  const runner = createRunner(clientOptions);
  return {
    name,
    resources: { image: imageResource(runner, name), copy: copyResource(runner, name) },
    connect: (context) => Promise.resolve(borrowedClient(runner, context)),
    close: () => runner.close(),
  };
}

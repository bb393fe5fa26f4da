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

/** What {@link registry} gives. */
export interface RegistryPlugin<Name extends string = "registry">
  extends Plugin<
    Name,
    { image: Resource<ImageInput, ImageInput, ImageOutput>; copy: Resource<CopyInput, CopyInput, CopyOutput> }
  > {
  /** For another plugin's resource: a client on this plugin's connections and cache, which need not be closed. */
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

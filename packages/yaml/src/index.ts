// Importing this loads js-yaml. Other packages `import()` it on first use, and it is synchronous from then on.
export {
  type AliasBudget,
  createAliasBudget,
  parseDocuments,
  parseYaml,
  type YamlDocument,
  type YamlOptions,
} from "./parse.js";
export { resolvePlain } from "./scalars.js";
export { stringifyYaml } from "./stringify.js";
export type { Origin } from "./text.js";

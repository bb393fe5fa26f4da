export { parseDocuments } from "./documents.js";
export {
  type AliasBudget,
  createAliasBudget,
  parseYaml,
  unmarshal,
  type YamlDocument,
  type YamlOptions,
} from "./parse.js";
export { formatFloat32, resolvePlain } from "./scalars.js";
export type { Origin } from "./text.js";

export { loadManifests, parseManifests } from "./load.js";
export {
  checkObject,
  objectsOf,
  rejectDuplicates,
  type SourcedObject,
  withoutDuplicates,
} from "./objects.js";
export { isUrl } from "./sources.js";

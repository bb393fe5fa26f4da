export { loadManifests, parseManifests } from "./load.js";
export { checkObject, checkObjects, objectsOf, rejectDuplicates, type SourcedObject } from "./objects.js";

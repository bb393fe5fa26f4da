// Shared between Longshore's own packages, which pin each other's exact version. Not a public API.
export { conditionsOf } from "../conditions.js";
export { at, countAt, listAt, numberAt, stringAt, timeAt } from "../object.js";
export { compileJsonPath, type JsonPathQuery } from "../json-path.js";
export { checkIssues } from "../predicates/check.js";
export { ruleValidator } from "../rule.js";

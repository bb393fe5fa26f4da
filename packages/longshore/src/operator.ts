export type * from "@longshore/operator";
export { combineOperators, operatorFor, terminal } from "@longshore/operator";

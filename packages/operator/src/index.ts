export { type KindBuilder, type OperatorBuilder, operatorFor, type ProgramBuilder } from "./builder.js";
export type { ChildWatch, KindDefinition, ObjectKey, ObjectWithSpec } from "./config/kind.js";
export type { OperatorEvent, OperatorOptions } from "./config/options.js";
export { terminal } from "./config/terminal.js";
export type { PolicyRule, RbacOptions } from "./manifests/rbac.js";
export { type CombinedOperator, type CombineOptions, combineOperators, type Operator } from "./operator.js";
export type { OperatorProgram, ReconcileContext } from "./reconcile/context.js";
export type { ReconcileResult } from "./reconcile/reconcile.js";
export type { Condition, OperatorStatus, RunState, StatusCallback } from "./status/status.js";

export { abort } from "./abort.js";
export { deleteRelease } from "./delete.js";
export { diff, render } from "./diff.js";
export { reconcile } from "./reconcile.js";
export { rollback } from "./rollback.js";
export { nextReconcile, status } from "./status.js";
export { test } from "./test.js";

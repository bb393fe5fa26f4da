// Runs `up` or `destroy`, prints each change as it starts, and kills itself shortly after one of its steps.
import { writeSync } from "node:fs";
import { programOf, stackAt } from "./program.js";

const { site, resources, step, delay } = JSON.parse(process.argv[2]);
const die = () => process.kill(process.pid, "SIGKILL");
let steps = 0;
const stack = stackAt(site, ({ type, change }) => {
  if (type === "stack.started") writeSync(1, `${JSON.stringify(change)}\n`);
  if (steps++ !== step) return;
  if (delay === 0) die();
  else setTimeout(die, delay).unref();
});
await (resources ? stack.up(programOf(site, resources)) : stack.destroy()).catch(() => undefined);

// npm run soak [-- --kills 300 --seed 1 --jobs 2]: the deletion model, with real `kill -9`. With --abort, runs are aborted.
import { parseArgs } from "node:util";
import { startCluster } from "@longshore/testing";
import { runScenario } from "./model.js";
import { startWorld } from "./world.js";

const number = (value) => ({ type: "string", default: String(value) });
const { values } = parseArgs({
  options: { kills: number(300), seed: number(1), jobs: number(2), abort: { type: "boolean" } },
});
const cluster = await startCluster();
const world = await startWorld(cluster);
const totals = { kills: 0, scenarios: 0, broken: 0 };
let seed = Number(values.seed);

async function work() {
  while (totals.kills < Number(values.kills) && totals.broken < 10) {
    try {
      const kills = await runScenario(world, seed++, { kill: !values.abort });
      totals.kills += kills;
    } catch (error) {
      totals.broken++;
      console.error(`${error.message}\n`);
    }
    totals.scenarios++;
    console.log(
      `${totals.kills} kills in ${totals.scenarios} scenarios, ${totals.broken} broken, after ${Math.round(process.uptime())} s`,
    );
  }
}

await Promise.all(Array.from({ length: Number(values.jobs) }, work));
await Promise.all([world.stop(), cluster.stop()]);
process.exitCode = totals.broken > 0 ? 1 : 0;

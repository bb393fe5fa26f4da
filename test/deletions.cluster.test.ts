import { sharedCluster } from "@longshore/testing";
import { afterAll, test } from "vitest";
import { runScenario } from "./deletion-model/model.js";
import { startWorld } from "./deletion-model/world.js";

const world = await startWorld(sharedCluster());
afterAll(() => world.stop());

const seeds = Array.from({ length: Number(process.env.LONGSHORE_SEEDS ?? 12) }, (_, index) => index + 1);

test.concurrent.for(seeds)(
  "runs delete only what they list and made, and destroy leaves nothing (seed %i)",
  async (seed) => {
    await runScenario(world, seed);
  },
);

test("so do runs that are killed", async ({ expect }) => {
  expect(await runScenario(world, 6, { length: 4, kill: true })).toBeGreaterThan(0);
});

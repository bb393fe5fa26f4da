import { expect, test } from "vitest";
import { publicPackages } from "../../../scripts/packages.js";

const parts = publicPackages.map(({ name }) => name);
const load = async (path) => ({ ...(await import(path)) });

test.for(parts)("longshore/%s has all that its package exports", async (name) => {
  expect(await load(`./${name}.ts`)).toEqual(await load(`@longshore/${name}`));
});

test("longshore itself has core and engine", async () => {
  expect(await load("./index.ts")).toEqual({ ...(await load("./core.ts")), ...(await load("./engine.ts")) });
});

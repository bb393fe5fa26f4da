import { test } from "vitest";
import { checkModel, seeds } from "../../test/model.js";
import { testStoreContract } from "../../test/store-contract.js";
import { memoryState } from "./memory-store.js";

testStoreContract(async () => ({ store: memoryState() }), { expiring: false });

// Seed 15 takes a replaced thing back while its old dependency is still in use.
test.each([...new Set([...seeds(5), 15])])(
  "the world converges after a fault at any step (seed %i)",
  (seed) => checkModel(memoryState(), seed),
);

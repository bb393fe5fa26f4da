import {
  defineExtensionPoint,
  invalidInput,
  type Resource,
  reveal,
  type Secret,
  secret,
} from "@longshore/core";
import { expect, test } from "vitest";
import { checkResource, type ResourceViolation } from "./check-resource.js";

interface Input {
  key: string;
  value: string;
  password?: Secret;
}
type Entry = Resource<Input, Input, { key: string; value: string }>;
type World = Map<string, string>;

function entry(world: World): Required<Entry> {
  const put = async ({ key, value }: Input) => (world.set(key, value), { key, value });
  return {
    check(input) {
      if (!input.key) throw invalidInput("entry", [{ path: "key", message: "is required" }]);
      return input;
    },
    create: put,
    update: put,
    diff: (input, { input: old }) => ({
      action: input.key !== old.key ? "replace" : input.value !== old.value ? "update" : "same",
    }),
    delete: async ({ input }) => void world.delete(input.key),
    discard: async ({ key }) => void world.delete(key),
    read: async ({ input: { key } }) => (world.has(key) ? { key, value: world.get(key)! } : undefined),
    plan: async ({ key }) => ({ key }),
  };
}

function tryEntry(flaw: (sound: Required<Entry>, world: World) => Partial<Entry>, world: World = new Map()) {
  const sound = entry(world);
  return checkResource(
    { ...sound, ...flaw(sound, world) },
    {
      input: { key: "a", value: "1", password: secret("hunter2") },
      changes: [
        { key: "a", value: "2" },
        { key: "b", value: "2" },
      ],
      invalid: [{}],
      observe: () => Object.fromEntries(world),
      tamper: ({ key }) => world.set(key, "tampered"),
    },
  );
}

test("a sound resource goes through every step and leaves nothing", async () => {
  const world: World = new Map();
  expect((await tryEntry(() => ({}), world)).steps).toEqual([
    "check",
    "discard, with nothing there",
    "discard",
    "create",
    "create, repeated",
    "drift",
    "repair",
    "changes[0]",
    "changes[0]: update",
    "changes[0]: update, taken back",
    "changes[0]: update, repeated",
    "changes[1]",
    "changes[1]: replace",
    "delete",
    "delete, repeated",
    "create, where it exists already",
  ]);
  expect(world.size).toBe(0);
});

/** A service that refuses a second entry of one key, and can be taken offline. */
function tryService(methods: (sound: Required<Entry>, connect: () => void, world: World) => Partial<Entry>) {
  const world: World = new Map();
  let online = true;
  const connect = () => {
    if (!online) throw new Error("ECONNREFUSED");
  };
  const sound = entry(world);
  const create = async (input, context) => (connect(), sound.create(input, context));
  return checkResource(
    { ...sound, create, ...methods(sound, connect, world) },
    {
      input: { key: "a", value: "1" },
      observe: () => Object.fromEntries(world),
      offline: (work) => ((online = false), work().finally(() => (online = true))),
    },
  );
}

test("a kind with a sound find passes with an existing thing and with no connection", async () => {
  const { steps } = await tryService(({ read }, connect) => ({
    find: async (input, context) => (connect(), read({ input }, context)),
  }));
  expect(steps.slice(-2)).toEqual(["create, where it exists already", "create, with no connection"]);
});

test.each([
  ["removed an external resource that was there before", () => ({})],
  [
    "find must throw when it cannot look",
    ({ read }) => ({ find: (input, context) => read({ input }, context) }),
  ],
  ["find does not see what create made", (_, connect) => ({ find: async () => connect() })],
  [
    "must throw STACK_ALREADY_EXISTS",
    ({ create }, _, world) => ({
      create: (input, context) => (world.size && !context.interrupted ? fail("409") : create(input, context)),
    }),
  ],
])("a kind that could delete another's thing is reported: %s", async (message, flaw) => {
  await expect(tryService(flaw)).rejects.toThrow(message);
});

let serial = 0;
const fail = (message: string) => Promise.reject(new Error(message));

test.each<[step: string, says: string, flaw: Parameters<typeof tryEntry>[0]]>([
  ["check", "accepted invalid[0]", () => ({ check: (input) => input })],
  ["check", "must throw invalidInput", () => ({ check: (input) => (input.key ? input : fail("no")) })],
  ["check", "two answers", () => ({ check: (input) => ({ ...input, value: String(serial++) }) })],
  ["check", "answer.value is a function", () => ({ check: (input) => ({ ...input, value: fail as never }) })],
  ["discard", "plan must write nothing", ({ create }) => ({ plan: create })],
  ["discard", 'plan promised a "value"', () => ({ plan: async () => ({ value: "guess" }) })],
  ["discard", "read still finds it", () => ({ discard: async () => undefined })],
  [
    "discard",
    "secret in the clear",
    ({ create }) => ({ create: (input, c) => create({ ...input, value: reveal(input.password ?? "2") }, c) }),
  ],
  ["create", 'diff says "update"', () => ({ diff: () => ({ action: "update" }) })],
  [
    "create",
    "drift where there is none, at output.value",
    (_, world) => ({ read: async ({ output }) => (world.size ? { ...output, value: "x" } : undefined) }),
  ],
  [
    "create, repeated",
    "it threw: [secret] exists",
    ({ create }, world) => ({
      create: (input, c) => (world.size ? fail("hunter2 exists") : create(input, c)),
    }),
  ],
  [
    "drift",
    "did not notice",
    (_, world) => ({ read: async ({ output }) => (world.size ? output : undefined) }),
  ],
  ["changes[0]", 'diff says "same"', () => ({ diff: () => ({ action: "same" }) })],
  ["changes[0]: replace", "deleteFirst", () => ({ update: undefined })],
  [
    "delete",
    "not as it was before create, at world.a",
    () => ({
      diff: (input, old) => ({
        action: JSON.stringify(input) === JSON.stringify(old.input) ? "same" : "update",
      }),
    }),
  ],
  [
    "delete, repeated",
    "it threw: not found",
    (_, world) => ({
      delete: async ({ input }) => void (world.delete(input.key) || (await fail("not found"))),
    }),
  ],
])("it reports at %s: %s", async (step, says, flaw) => {
  const error = await tryEntry(flaw).catch((thrown) => thrown);
  expect(error.code).toBe("TESTING_CONTRACT_BROKEN");
  const violations: ResourceViolation[] = error.details.violations;
  expect(violations).toContainEqual({ step, message: expect.stringContaining(says) });
});

test("what it made is removed when a method throws", async () => {
  const world: World = new Map();
  await expect(tryEntry(() => ({ update: () => fail("broken") }), world)).rejects.toThrow("repair: it threw");
  expect(world.size).toBe(0);
});

test("the resource gets its id and the contributions", async () => {
  const point = defineExtensionPoint<number>("acme.numbers");
  const seen: unknown[] = [];
  await checkResource(
    { check: () => null, create: async (_, { id, extensions }) => void seen.push([id, extensions(point)]) },
    { input: null, id: "mine", contributes: [point.contribute(7)] },
  );
  expect(seen[0]).toEqual(["mine", [7]]);
});

test("a misspelled option is refused", async () => {
  const options = { input: { key: "a", value: "1" }, change: [] };
  await expect(checkResource(entry(new Map()), options)).rejects.toThrow("did you mean changes?");
});

import { expect, test } from "vitest";
import { broken, failureOf, latch, setUp } from "../../test/notes.js";

const deletions = (calls: string[]) =>
  calls.filter((call) => call.startsWith("delete ")).map((call) => call.slice(7));
const notesOf = (ids: Iterable<string>) => Object.fromEntries([...ids].map((id) => [id, {}]));

test("dependants go first, and those with no order between them go together", async () => {
  const { stack, gates, calls } = setUp();
  await stack.up(async ({ notes }) => {
    await notes.note("base", {});
    await Promise.all([notes.note("left", {}), notes.note("right", {})]);
    await notes.note("top", {});
  });
  const [left, right] = [latch(), latch()];
  gates.set("delete left", left.gate).set("delete right", right.gate);
  const running = stack.destroy();
  await Promise.all([left.reached, right.reached]);
  expect(deletions(calls)).toEqual(["top", "left", "right"]);
  left.open();
  right.open();
  await running;
  expect(deletions(calls).at(-1)).toBe("base");
});

test.each(["cba", "xaybzc", "bxca", "axyzbc"])(
  "after abc is declared as %s, it is deleted in the reverse of that",
  async (order) => {
    const { stack, up, calls } = setUp();
    await up(notesOf("abc"));
    await up(notesOf(order));
    await stack.destroy();
    expect(deletions(calls)).toEqual([...order].reverse());
  },
);

test("insertions at one place never run out of room", async () => {
  const { stack, up, calls } = setUp();
  const order = ["first", "last"];
  for (let index = 0; index < 30; index++) {
    order.splice(-1, 0, `n${index}`);
    await up(notesOf(order));
  }
  await stack.destroy();
  expect(deletions(calls)).toEqual(order.reverse());
});

test("what a resource that cannot be deleted may depend on stays, until a later run", async () => {
  const { stack, up, gates, calls, statuses } = setUp();
  await up(notesOf("abc"));
  gates.set("delete b", broken("busy"));
  await failureOf(stack.destroy());
  expect(await statuses()).toEqual(["a ready", "b deleting"]);
  gates.clear();
  await stack.destroy();
  expect(deletions(calls)).toEqual(["c", "b", "b!", "a"]);
});

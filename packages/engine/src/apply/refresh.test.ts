import { expect, test } from "vitest";
import { broken, failureOf, inTurn, setUp, summary } from "../../test/notes.js";

const notes = { a: { n: 1 }, b: { n: 1 }, c: { n: 1 } };

async function drifted(...options: Parameters<typeof setUp>) {
  const context = setUp(...options);
  await context.up(notes);
  context.live.set("a", { n: 9 }).delete("b");
  context.calls.length = context.writes.length = 0;
  return context;
}

test("refresh records drift, which the next up repairs", async () => {
  const { stack, up, statuses, live, calls } = await drifted();
  const { drift } = await stack.refresh();
  expect(drift).toMatchObject([
    { id: "a", status: "changed", fields: [{ path: "n", before: "1", after: "9" }] },
    { id: "b", status: "gone" },
  ]);
  expect((await stack.refresh()).drift).toEqual(drift);
  expect([calls, await statuses()]).toEqual([[], ["a drifted", "b gone", "c ready"]]);
  expect((await up(notes)).changes).toMatchObject([
    { action: "update", reason: "drift" },
    { action: "create", reason: "drift" },
  ]);
  expect(Object.fromEntries(live)).toEqual(notes);
});

test("up sees drift only if it refreshes first", async () => {
  const { up } = await drifted();
  expect(summary(await up(notes))).toEqual([]);
  expect(summary(await up(notes, { refresh: true }))).toEqual(["update a", "create b"]);
});

test("a kind without update is repaired by deleting it first", async () => {
  const { up, calls } = await drifted({ update: undefined });
  await up(notes, { refresh: true });
  expect(calls).toEqual(["delete a", "create a", "create b"]);
});

test("previews of drift take no lock and write nothing", async () => {
  const { stack, writes } = await drifted();
  expect((await stack.refresh({ preview: true })).drift).toHaveLength(2);
  expect(summary(await stack.preview(inTurn(notes), { refresh: true }))).toEqual(["update a", "create b"]);
  expect(writes).toEqual([]);
});

test("drift that was undone by other means is cleared", async () => {
  const { stack, up, live } = await drifted();
  await stack.refresh();
  live.set("a", { n: 1 }).set("b", { n: 1 });
  expect((await stack.refresh()).drift).toEqual([]);
  expect((await up(notes)).changes).toEqual([]);
});

test("an update that fails because the thing is gone is not repeated for ever", async () => {
  const { up, gates } = await drifted();
  gates.set("update b", broken("not found"));
  await failureOf(up({ b: { n: 2 } }));
  expect(summary(await up({ b: { n: 2 } }, { refresh: true }))).toContain("create b");
});

test("a read that fails stops up before any change", async () => {
  const { up, calls } = await drifted({ read: broken("unreachable") });
  expect((await failureOf(up({}, { refresh: true }))).details.failures).toHaveLength(3);
  expect(calls).toEqual([]);
});

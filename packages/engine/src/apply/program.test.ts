import { invalidInput, LongshoreError } from "@longshore/core";
import { manualClock } from "@longshore/waiter";
import { expect, test, vi } from "vitest";
import {
  broken,
  failureOf,
  latch,
  type NotesProgram,
  setUp,
  summary,
  untilAborted,
} from "../../test/notes.js";

const together =
  (...ids: string[]): NotesProgram =>
  ({ notes }) =>
    Promise.all(ids.map((id) => notes.note(id, {})));

test("when branches fail, work in flight is awaited and recorded, and every failure is reported", async () => {
  const { stack, up, gates, statuses, events } = setUp();
  await up({ old: {} });
  const slow = latch();
  gates.set("create a", broken("no a")).set("create b", broken("no b")).set("create c", slow.gate);
  const running = failureOf(stack.up(together("a", "b", "c")));
  await vi.waitUntil(() => events.filter(({ type }) => type === "stack.failed").length === 2, {
    interval: 1,
    timeout: 60_000,
  });
  slow.open();

  const error = await running;
  expect(error.message).toBe(
    'Stack "test" failed with 2 errors:\n  - notes.note:a: no a\n  - notes.note:b: no b\nThis held up 1 other resource. With keepGoing (--keep-going), a run goes on past a failure.',
  );
  expect(summary(error.details)).toEqual(["create c"]);
  expect((await statuses()).sort()).toEqual(["a creating", "b creating", "c ready", "old ready"]);
});

test("after a failure, what still waits for a slot is not started", async () => {
  const { stack, gates, calls } = setUp({}, { concurrency: 1 });
  gates.set("create a", broken("no"));
  await failureOf(stack.up(together("a", "b", "c", "d")));
  expect(calls).not.toContain("create d");
});

test("a failure that the program catches still fails the run, and nothing is deleted", async () => {
  const { stack, up, gates, live } = setUp();
  await up({ old: {} });
  gates.set("create a", broken("no"));
  await failureOf(stack.up(({ notes }) => notes.note("a", {}).catch(() => undefined)));
  expect([...live.keys()]).toEqual(["old"]);
});

test("the program's own error is the cause, and a run is retryable only if its failures are", async () => {
  const { stack } = setUp();
  const final = new LongshoreError("ACME_NO", "never");
  expect(await failureOf(stack.up(() => Promise.reject(final)))).toMatchObject({
    code: "STACK_FAILED",
    message: 'Stack "test" failed. The program threw: never',
    cause: final,
    retryable: false,
  });
  expect((await failureOf(stack.up(broken("perhaps")))).retryable).toBe(true);
});

test("a bad input is reported with its paths before any side effect or write", async () => {
  const issues = [
    { path: "a", message: "is required" },
    { path: "b[0]", message: "is wrong" },
  ];
  const { up, calls, writes } = setUp({ check: () => Promise.reject(invalidInput("x", issues)) });
  await expect(up({ n: {} })).rejects.toThrow("for notes.note:n:\n  - a: is required\n  - b[0]: is wrong");
  expect([calls, writes.flat()]).toEqual([[], []]);
});

test("declarations that nobody awaits are waited for, with those that follow from them", async () => {
  const { stack, gates } = setUp();
  const program: NotesProgram = ({ notes }) => void notes.note("a", {}).then(() => void notes.note("b", {}));
  expect(summary(await stack.up(program))).toEqual(["create a", "create b"]);
  expect((await stack.up(program)).unchanged).toBe(2);
  gates.set("create c", broken("unseen"));
  await expect(stack.up(({ notes }) => void notes.note("c", {}))).rejects.toThrow("unseen");
});

test("a declaration after the run has ended is refused", async () => {
  const { stack, calls } = setUp();
  let late!: () => Promise<unknown>;
  await stack.up(({ notes }) => void (late = () => notes.note("a", {})));
  await expect(late()).rejects.toMatchObject({ code: "STACK_ENDED" });
  expect(calls).toEqual([]);
});

test("no more resources are worked on at once than the limit allows", async () => {
  const clock = manualClock();
  let [busy, most] = [0, 0];
  const work = async () => {
    most = Math.max(most, ++busy);
    await clock.sleep(1);
    busy--;
    return {};
  };
  const { stack } = setUp({ create: work, delete: async () => void (await work()) }, { concurrency: 3 });
  const drive = async (run: Promise<unknown>) => {
    most = 0;
    await clock.run(run);
    return most;
  };
  expect(await drive(stack.up(together(..."abcdefgh")))).toBe(3);
  expect(await drive(stack.destroy({ concurrency: 2 }))).toBe(2);
});

test("a cancelled run records what finishes, leaves the rest in doubt, and frees the lock", async () => {
  const { stack, up, gates, statuses, calls } = setUp({}, { concurrency: 2 });
  const [stop, finishing] = [new AbortController(), latch()];
  gates.set("create a", untilAborted).set("create b", finishing.gate);
  const running = failureOf(stack.up(together("a", "b", "c"), { signal: stop.signal }));
  await finishing.reached;
  stop.abort();
  finishing.open();
  expect((await running).code).toBe("ABORTED");
  expect(await statuses()).toEqual(["a creating", "b ready"]);
  gates.clear();
  await up({ a: {}, b: {} });
  expect(calls).toEqual(["create a", "create b", "create a!"]);
});

test("a resource that ignores cancellation is given up on", async () => {
  const clock = manualClock();
  const { up, gates, statuses } = setUp({}, { clock });
  const stop = new AbortController();
  gates.set("create a", () => (stop.abort(), new Promise(() => undefined)));
  expect((await clock.run(failureOf(up({ a: {} }, { signal: stop.signal })))).code).toBe("ABORTED");
  expect([clock.now(), await statuses()]).toEqual([10_000, ["a creating"]]);
});

test("a second run is refused with the holder's name, while previews and outputs go on", async () => {
  const { stack, up } = setUp({}, { holder: "deploy 7" });
  const hold = latch();
  const running = stack.up(hold.gate);
  await hold.reached;
  await expect(up({})).rejects.toThrow('Stack "test" is locked by deploy 7');
  await Promise.all([stack.preview(() => 0), stack.outputs()]);
  hold.open();
  await running;
});

test("a listener that throws does not break the run", async () => {
  const warnings = vi.spyOn(process, "emitWarning").mockImplementation(() => undefined);
  const onEvent = () => {
    throw new Error("bug");
  };
  expect(summary(await setUp().up({ a: {} }, { onEvent }))).toEqual(["create a"]);
  expect(warnings).toHaveBeenCalledWith("onEvent threw on stack.started: bug", "LongshoreWarning");
  warnings.mockRestore();
});

test("a declaration that comes during the deletions stops them, and fails the run", async () => {
  const { stack, up, gates, live } = setUp();
  await up({ a: {}, b: {} });
  const run = stack.up(({ notes }) => void gates.set("delete b", () => notes.note("a", {}).catch(() => 0)));
  await expect(run).rejects.toThrow("notes.note:a was not started");
  expect([...live.keys()]).toEqual(["a"]);
});

test("an error whose causes form a cycle is reported like any other", async () => {
  const { stack } = setUp();
  const error = new Error("round");
  error.cause = new Error("and round", { cause: error });
  const run = stack.preview(async ({ notes }) => {
    await notes
      .note("a", {})
      .then(({ ip }) => ip)
      .catch(() => 0);
    throw error;
  });
  expect((await failureOf(run)).cause).toBe(error);
});

import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { scratch } from "../../test/setup.js";
import { lockPartial, removePartial, tryLockPartial } from "./partial-file.js";

/** It stops heartbeats too, which would renew the lock of a holder that stands for a paused process. */
function stopTime(): void {
  vi.useFakeTimers({ toFake: ["Date", "setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
}

const skipAMinute = () => vi.setSystemTime(vi.getRealSystemTime() + 60_000);

test("contenders get the lock one at a time, and each resumes from the last", async () => {
  const folder = join(scratch(), "lock");
  const seen: number[] = [];
  const turn = async () => {
    const held = await lockPartial(folder, undefined);
    seen.push(held.progress);
    await held.record(held.progress + 1);
    await held.release();
  };
  await Promise.all(Array.from({ length: 20 }, turn));
  expect(seen).toEqual([...Array(20).keys()]);
});

test("another machine's lock holds until it expires", async () => {
  stopTime();
  const folder = join(scratch(), "lock");
  mkdirSync(folder);
  writeFileSync(join(folder, "0123456789ab-1-1-cafe.4"), "half");
  expect(await tryLockPartial(folder)).toBeUndefined();
  skipAMinute();
  const held = await tryLockPartial(folder);
  expect(held?.progress).toBe(4);
  await held?.release();
});

test("a paused holder that was taken over can neither corrupt the file nor commit it", async () => {
  stopTime();
  const dir = scratch();
  const sleeper = await lockPartial(join(dir, "lock"), undefined);
  await sleeper.handle.write("good", 0);
  skipAMinute();
  const successor = await lockPartial(join(dir, "lock"), undefined);
  await sleeper.handle.write("evil", 0);
  await expect(sleeper.commit(join(dir, "final"))).rejects.toMatchObject({ code: "ENOENT" });
  expect(await successor.handle.readFile("utf8")).toBe("good");
  await Promise.all([sleeper.release(), successor.release()]);
});

test("a directory of the lock's name that holds other files is left untouched", async () => {
  stopTime();
  const folder = scratch();
  writeFileSync(join(folder, "notes.txt"), "mine");
  skipAMinute();
  await expect(tryLockPartial(folder)).rejects.toMatchObject({ code: "REGISTRY_DISK_FAILED" });
  await removePartial(folder);
  expect(readdirSync(folder)).toEqual(["notes.txt"]);
});

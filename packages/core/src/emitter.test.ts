import { expect, onTestFinished, test, vi } from "vitest";
import { createEmitter } from "./emitter.js";

test("a listener that throws stops neither the work nor the other listeners", () => {
  const warn = vi.spyOn(process, "emitWarning").mockReturnValue();
  onTestFinished(() => warn.mockRestore());
  const event = { type: "test.step", subject: "a", message: "b" };
  const second = vi.fn();

  createEmitter(() => JSON.parse(""), undefined, second)(event);

  expect(second).toHaveBeenCalledExactlyOnceWith(event);
  expect(warn).toHaveBeenCalledExactlyOnceWith(
    expect.stringContaining("onEvent threw on test.step"),
    "LongshoreWarning",
  );
});

test("an async listener that rejects does not end the process", async () => {
  const warned = new Promise((resolve) => vi.spyOn(process, "emitWarning").mockImplementation(resolve));
  onTestFinished(() => void vi.restoreAllMocks());
  createEmitter(() => Promise.reject(new Error("No log.")))({
    type: "test.step",
    subject: "a",
    message: "b",
  });
  expect(await warned).toBe("onEvent threw on test.step: No log.");
});

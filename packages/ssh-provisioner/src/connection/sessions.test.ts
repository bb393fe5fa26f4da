import { EventEmitter } from "node:events";
import { expect, test } from "vitest";
import { until } from "../../test/hosts.js";
import { createSessions } from "./sessions.js";

// A real sshd gives this order of answers only when a close and a request happen to share one read.
test("a refusal just after another session has closed does not lower the limit", async () => {
  const sessions = createSessions("host", 2, new AbortController().signal, {
    closesEarly: false,
    watchLastChannel: () => () => false,
  });
  const asked: ((error: Error | undefined, channel: EventEmitter) => void)[] = [];
  const open = () => sessions.open<EventEmitter>((opened) => asked.push(opened));
  const next = () => until(() => asked.shift());
  const grant = async () => (await next())(undefined, new EventEmitter());
  const full = Object.assign(new Error("open failed"), { reason: 2 });

  const [first, second, third, fourth] = [open(), open(), open(), open()];
  await grant();
  await grant();
  const [one, two] = await Promise.all([first, second]);

  // The server still counts the first session, and then the second.
  one.emit("close");
  const refuse = await next();
  two.emit("close");
  await grant();
  refuse(full, one);
  (await next())(full, one);

  await grant();
  await expect(Promise.all([third, fourth])).resolves.toHaveLength(2);
});

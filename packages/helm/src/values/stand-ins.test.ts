import { expect, test } from "vitest";
import { maskDifferences, standIn } from "./stand-ins.js";

test.for([
  ["az-AZ_09", "ba-BA_10"],
  ["пароль", "xxxxxx"],
  ["!?#", "xxx"],
  [btoa("user:pass"), btoa("vtfs:qbtt")],
  [5432, 5433],
] as const)("the stand-in of %j is %j", ([value, expected]) => {
  expect(standIn(value)).toBe(expected);
});

test("only what differs is masked, and always whole words", () => {
  expect(maskDifferences("host=a\nurl=db://u:abX1@h/x", "host=a\nurl=db://u:abY1@h/x")).toEqual({
    masked: "host=a\nurl=db://u:[secret]@h/x",
    parts: ["abX1"],
  });
});

test("if lines come or go, each one that the other lacks is masked whole", () => {
  expect(maskDifferences("a\nkey: 1\nb", "a\nb").masked).toBe("a\n[secret]\nb");
});

import { randomBytes, randomInt, randomUUID } from "node:crypto";
import { splitRunes, toValidUtf8 } from "../go/bytes.js";
import { andThen, type Caller, type Func, func, type Functions, type MaybePromise } from "../go/func.js";
import { checkItems } from "../go/limits.js";

const DIGITS = "0123456789";
const LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const PRINTABLE = String.fromCharCode(...Array.from({ length: 95 }, (_, index) => 32 + index));

/** Draws `count` random bytes. */
export function drawBytes(caller: Caller, count: number): MaybePromise<Buffer> {
  checkItems(count);
  const drawn = caller.draw("random", `${count} bytes`, () => randomBytes(count).toString("base64"));
  return andThen(drawn, (base64) => Buffer.from(base64, "base64"));
}

const randomText = (alphabet: string): Func =>
  func(["int"], function (length) {
    if (length <= 0) return "";
    checkItems(length);
    this.spend(length);
    return this.draw("random", `${length} of ${alphabet}`, () =>
      Array.from({ length }, () => alphabet.charAt(randomInt(alphabet.length))).join(""),
    );
  });

export const random: Functions = {
  randAlphaNum: randomText(LETTERS + DIGITS),
  randAlpha: randomText(LETTERS),
  randNumeric: randomText(DIGITS),
  randAscii: randomText(PRINTABLE),
  randBytes: func(["int"], function (count) {
    if (count < 0) throw new Error("the count must not be negative");
    return andThen(drawBytes(this, count), (bytes) => bytes.toString("base64"));
  }),
  randInt: func(["int", "int"], function (min, max) {
    if (max <= min) throw new Error("invalid argument to Intn");
    // With 128 bits, the bias of the remainder is too small to see.
    return andThen(
      drawBytes(this, 16),
      (bytes) => BigInt(min) + (BigInt(`0x${bytes.toString("hex")}`) % (BigInt(max) - BigInt(min))),
    );
  }),
  uuidv4: func([], function () {
    return this.draw("random", "uuid", () => randomUUID());
  }),
  shuffle: func(["string"], function (bytes) {
    checkItems(bytes.length * 4);
    this.spend(bytes.length * 4);
    const runes = splitRunes(toValidUtf8(bytes));
    return andThen(drawBytes(this, runes.length * 4), (ranks) =>
      runes
        .map((rune, index) => ({ rune, rank: ranks.readUInt32BE(index * 4) }))
        .sort((a, b) => a.rank - b.rank)
        .map(({ rune }) => rune)
        .join(""),
    );
  }),
};

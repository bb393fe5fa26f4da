// Sprig's password hashes and its AES.

import { createCipheriv, createDecipheriv, createHmac, scrypt } from "node:crypto";
import { fromBuffer, toBuffer, toText } from "../go/bytes.js";
import { andThen, type Caller, func, type Functions } from "../go/func.js";
import { slice } from "../go/strings.js";
import { decodeBase64 } from "./encoding.js";
import { drawBytes } from "./random.js";

/** A hash takes about a tenth of a second, by design. */
const STEPS_PER_HASH = 50_000;

async function bcrypt(caller: Caller, password: string): Promise<string> {
  if (password.length > 72)
    return "failed to encrypt string with bcrypt: bcrypt: password length exceeds 72 bytes";
  caller.spend(STEPS_PER_HASH);
  const salt = await drawBytes(caller, 16);
  const { encodeBase64, hash } = await import("bcryptjs");
  return hash(toText(password), `$2a$10$${encodeBase64(salt, salt.length)}`);
}

// `derivePassword` is the Master Password algorithm. Each letter of a pattern stands for a class of characters.
const SCOPE = "com.lyndir.masterpassword";
/** Each row of long patterns has the digit and the symbol after the first, the second and the third word. */
const LONG_WORDS = [
  "Cvcv Cvcv Cvcv",
  "Cvcc Cvcv Cvcv",
  "Cvcv Cvcc Cvcv",
  "Cvcv Cvcv Cvcc",
  "Cvcc Cvcc Cvcv",
  "Cvcv Cvcc Cvcc",
  "Cvcc Cvcv Cvcc",
];
const PATTERNS = new Map([
  ["maximum", ["anoxxxxxxxxxxxxxxxxx", "axxxxxxxxxxxxxxxxxno"]],
  [
    "long",
    LONG_WORDS.flatMap((words) => [1, 2, 3].map((at) => words.split(" ").toSpliced(at, 0, "no").join(""))),
  ],
  ["medium", ["CvcnoCvc", "CvcCvcno"]],
  ["short", ["Cvcn"]],
  ["basic", ["aaanaaan", "aannaaan", "aaannaaa"]],
  ["pin", ["nnnn"]],
]);
const LETTERS = "AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz";
const CLASSES: Readonly<Record<string, string>> = {
  C: "BCDFGHJKLMNPQRSTVWXYZ",
  c: "bcdfghjklmnpqrstvwxyz",
  v: "aeiou",
  a: LETTERS,
  n: "0123456789",
  o: "@&%?,=[]_:-+*$#!'^~;()/.",
  x: `${LETTERS}0123456789!@#$%^&*()`,
};

async function derivePassword(
  this: Caller,
  counter: number,
  type: string,
  password: string,
  user: string,
  site: string,
): Promise<string> {
  const patterns = PATTERNS.get(type);
  if (!patterns) return `cannot find password template ${type}`;
  this.spend(STEPS_PER_HASH * 2);
  const uint32 = (value: number) => Buffer.from(Uint32Array.of(value).buffer).swap32();
  const scoped = (name: string) => Buffer.concat([toBuffer(SCOPE), uint32(name.length), toBuffer(name)]);
  const key = await new Promise<Buffer>((resolve, reject) => {
    const cost = { N: 32_768, r: 8, p: 2, maxmem: 64 * 1024 * 1024 };
    scrypt(toBuffer(password), scoped(user), 64, cost, (error, derived) =>
      error ? reject(error) : resolve(derived),
    );
  });
  const seed = createHmac("sha256", key).update(scoped(site)).update(uint32(counter)).digest();
  const choose = (from: string | string[] = "", index: number): string =>
    from[seed.readUInt8(index) % from.length] ?? "";
  return Array.from(choose(patterns, 0), (letter, index) => choose(CLASSES[letter], index + 1)).join("");
}

const BLOCK_BYTES = 16;
/** Sprig uses the password itself as the key. */
const aesKey = (password: string): Buffer => toBuffer(password.slice(0, 32).padEnd(32, "\0"));

export const passwords: Functions = {
  bcrypt: func(["string"], function (password) {
    return bcrypt(this, password);
  }),
  htpasswd: func(["string", "string"], async function (user, password) {
    return user.includes(":") ? `invalid username: ${user}` : `${user}:${await bcrypt(this, password)}`;
  }),
  derivePassword: func(["uint32", "string", "string", "string", "string"], derivePassword),
  encryptAES: func(["string", "string"], function (password, plain) {
    if (plain === "") return "";
    return andThen(drawBytes(this, BLOCK_BYTES), (iv) => {
      const cipher = createCipheriv("aes-256-cbc", aesKey(password), iv);
      return Buffer.concat([iv, cipher.update(toBuffer(plain)), cipher.final()]).toString("base64");
    });
  }),
  decryptAES: func(["string", "string"], (password, base64) => {
    if (base64 === "") return "";
    const data = toBuffer(decodeBase64(base64));
    if (data.length <= BLOCK_BYTES || data.length % BLOCK_BYTES !== 0)
      throw new Error("the input is not whole AES blocks");
    const decipher = createDecipheriv(
      "aes-256-cbc",
      aesKey(password),
      data.subarray(0, BLOCK_BYTES),
    ).setAutoPadding(false);
    const padded = fromBuffer(decipher.update(data.subarray(BLOCK_BYTES)));
    return slice(padded, 0, padded.length - padded.charCodeAt(padded.length - 1));
  }),
};

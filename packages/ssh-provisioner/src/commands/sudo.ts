import { is, type MaybeSecret, reveal } from "@longshore/core";
import { shellText } from "./command.js";

/** `true` is root. The password, by default that of the login, is sent only if sudo asks for one. */
export type Sudo = boolean | { user?: string; password?: MaybeSecret };

const sudoFields = is.object({
  user: is.nonEmptyString,
  password: is.refined<MaybeSecret>(shellText, (text) => /[\r\n]/.test(reveal(text)) && "must be one line"),
});
export const sudoShape: is.Validator = (value, path) =>
  typeof value === "boolean" ? [] : sudoFields(value, path);

/** One who is already the wanted user needs no sudo, which the host then need not have. */
export const needsSudo = (sudo: Sudo | undefined, username: string): boolean =>
  Boolean(sudo) && ((typeof sudo === "object" ? sudo.user : undefined) ?? "root") !== username;

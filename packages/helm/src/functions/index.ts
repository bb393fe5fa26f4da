import { type Func, func, type Functions } from "../go/func.js";
import { builtins } from "./builtins.js";
import { casing } from "./casing.js";
import { certificates } from "./certificates.js";
import { dates } from "./dates.js";
import { dicts } from "./dicts.js";
import { encoding } from "./encoding.js";
import { lists } from "./lists.js";
import { numbers } from "./numbers.js";
import { passwords } from "./passwords.js";
import { random } from "./random.js";
import { reflection } from "./reflection.js";
import { regex } from "./regex.js";
import { stringFunctions } from "./strings.js";
import { toml } from "./toml.js";
import { urls } from "./urls.js";
import { versions } from "./versions.js";
import { yaml } from "./yaml.js";

/** The functions that Helm's engine adds, other than those for YAML, JSON and TOML. */
const engine: Functions = {
  include: func(["string", "any"], function (name, data) {
    return this.include(name, data);
  }),
  tpl: func(["string", "any"], function (source, data) {
    return this.tpl(source, data);
  }),
  lookup: func(["string", "string", "string", "string"], function (...query) {
    return this.lookup(...query);
  }),
  required: func(["string", "any"], (message, value) => {
    if (value === null || value === "") throw new Error(message);
    return value;
  }),
  fail: func(["string"], (message) => {
    throw new Error(message);
  }),
  // Helm resolves nothing either, unless it is given `--enable-dns`.
  getHostByName: func(["string"], () => ""),
};

/** Every function that a template can call. Like Helm, it leaves out Sprig's `env` and `expandenv`. */
export const functions: ReadonlyMap<string, Func> = new Map(
  [
    builtins,
    casing,
    certificates,
    dates,
    dicts,
    encoding,
    engine,
    lists,
    numbers,
    passwords,
    random,
    reflection,
    regex,
    stringFunctions,
    toml,
    urls,
    versions,
    yaml,
  ].flatMap((group) => Object.entries(group)),
);

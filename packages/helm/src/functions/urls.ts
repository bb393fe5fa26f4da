import { func, type Functions } from "../go/func.js";
import { formatUrl, hostnameOf, normalizeUserinfo, parseUrl } from "../go/url.js";
import { kindOf, mapOf } from "../go/value.js";

export const urls: Functions = {
  urlParse: func(["string"], function (text) {
    this.spend(text.length);
    const url = parseUrl(text);
    return mapOf({ ...url, userinfo: url.userinfo ?? "", hostname: hostnameOf(url.host) });
  }),
  urlJoin: func(["map"], function (parts) {
    const part = (key: string): string => {
      const value = parts.has(key) ? (parts.get(key) ?? null) : "";
      if (typeof value !== "string")
        throw new Error(`unable to parse ${key} key, must be of type string, but ${kindOf(value)} found`);
      this.spend(value.length);
      return value;
    };
    return formatUrl({
      scheme: part("scheme"),
      opaque: part("opaque"),
      userinfo: part("userinfo") ? normalizeUserinfo(part("userinfo")) : undefined,
      host: part("host"),
      path: part("path"),
      query: part("query"),
      fragment: part("fragment"),
    });
  }),
};

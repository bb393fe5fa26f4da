export type * from "@longshore/helm";

export type * from "@longshore/ssh-provisioner";
export { connect, createSshPool, fanOut, sh, ssh } from "@longshore/ssh-provisioner";
export type {} from "./waiter.js";

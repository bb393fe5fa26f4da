export type * from "@longshore/waiter";
export {
  backoffDelay,
  createDeadline,
  createSchedule,
  manualClock,
  retry,
  systemClock,
  waitUntil,
} from "@longshore/waiter";
export type {} from "./core.js";

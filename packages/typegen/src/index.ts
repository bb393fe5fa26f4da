export { typesCommands } from "./commands.js";

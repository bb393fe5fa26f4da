export * from "../../helm/test/scratch-files.js";

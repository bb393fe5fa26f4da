export * from "../../helm/test/helm-program.js";

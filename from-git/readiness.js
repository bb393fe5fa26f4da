export * from "#build/readiness";

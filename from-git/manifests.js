export * from "#build/manifests";

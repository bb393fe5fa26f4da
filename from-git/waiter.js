export * from "#build/waiter";

// Bulkhead's interfaces are linked when the plugin runs, so the bundler must leave them alone.
export default { external: [/^bulkhead:/], transform: { target: "es2022" } };

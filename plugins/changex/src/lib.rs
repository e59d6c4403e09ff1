use bulkhead_sdk::Plugin;

bulkhead_sdk::plugin! {
    Plugin::new(include_str!("../plugin.toml"))
}

//! Whether the server's memory stays the same as a download or an upload grows.

use anyhow::Result;
use bulkhead_tests::TestPlugin;
use bulkhead_tests::web::{Response, Server};
use serde_json::json;

use crate::measure::{peak_memory, timed};

pub fn run() -> Result<()> {
    println!("| A file of | Download | Upload | Peak memory |\n|---|---|---|---|");
    let mut first = None;
    for mebibytes in [4, 400] {
        let file: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..)).take(mebibytes << 20).collect();
        let backend = Server::start(move |request| {
            Response::new(200).body(if request.method == "GET" { &file[..] } else { &[] })
        });
        let sandbox = TestPlugin::probe().sandbox("");
        sandbox.folder("work");
        sandbox.write("token", "a token that is searched for");
        let origin = format!("endpoints.api={}", backend.origin());
        sandbox.run(["grant", "probe", "dirs.work=work", &origin, "endpoints.api.bearer.file=token"]).ok();
        let server = sandbox.serve(&[]);
        let (_, down) = timed(|| server.call("request", json!({"target": "/open/file", "download": "file"})).ok());
        let (_, up) =
            timed(|| server.call("request", json!({"method": "POST", "target": "/items/1", "upload": "file"})).ok());
        let peak = peak_memory(&server)?;
        println!(
            "| {mebibytes} MiB | {down:.0} ms | {up:.0} ms | {peak:.0} MiB ({:.2}×) |",
            peak / *first.get_or_insert(peak)
        );
    }
    Ok(())
}

//! One server that has used all five plugins, beside each upstream Python server that has used its one.

use anyhow::Result;
use bulkhead_tests::benchmark_peer;
use bulkhead_tests::five::Five;
use bulkhead_tests::parampilot::{Profile, upstream_command};
use bulkhead_tests::wire::Wire;
use serde_json::json;

use crate::measure::memory;

pub fn use_all() -> Result<()> {
    let five = Five::set_up();
    let Five { sandbox, backend, document } = &five;
    let cold = five.use_all(&mut Wire::start(&mut five.serve())?.0)?;
    let mut ours = Wire::start(&mut five.serve())?.0;
    let warm = five.use_all(&mut ours)?;
    println!("| First call | Cold cache | Warm cache |\n|---|---|---|");
    for ((tool, cold), (_, warm)) in cold.into_iter().zip(warm) {
        println!("| `{tool}` | {cold:.0} ms | {warm:.1} ms |");
    }

    let resident = memory(ours.pid(), "VmRSS")?;
    println!("\n| Server | Resident | Bulkhead's share |\n|---|---|---|");
    println!(
        "| Bulkhead, five plugins | {resident:.1} MiB, of which {:.1} private | |",
        memory(ours.pid(), "RssAnon")?
    );
    let unopened = sandbox.write("documents/theirs.docx", std::fs::read(document)?);
    let upstream = [
        (
            "changex-mcp",
            benchmark_peer("changex-mcp").map(|path| sandbox.program(path)),
            "open_tracked",
            json!({"path": unopened}),
        ),
        (
            "parampilot-mcp",
            benchmark_peer("parampilot-mcp-stdio").map(|path| upstream_command(&path, sandbox, backend, Profile::Read)),
            "campaigns_list",
            json!({}),
        ),
    ];
    for (name, command, tool, arguments) in upstream {
        let Some(mut command) = command else { continue };
        let mut server = Wire::start(&mut command)?.0;
        server.call(tool, &arguments)?;
        let theirs = memory(server.pid(), "VmRSS")?;
        println!("| {name} | {theirs:.1} MiB | {:.2} |", resident / theirs);
    }
    Ok(())
}

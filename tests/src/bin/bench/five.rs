//! One server that has used all five plugins, beside each upstream Python server that has used its one.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use bulkhead_tests::benchmark_peer;
use bulkhead_tests::five::{BUILT_INS, Five};
use bulkhead_tests::parampilot::{Profile, upstream_command};
use bulkhead_tests::wire::Wire;
use serde_json::json;

use crate::measure::private_memory;

/// About what a user takes to write a first message.
const PAUSE: Duration = Duration::from_secs(10);

pub fn use_all() -> Result<()> {
    let five = Five::set_up();
    let Five { sandbox, backend, document } = &five;
    let cold = five.use_all(&mut Wire::start(&mut five.serve())?.0)?;
    let granted = Five::set_up();
    for plugin in BUILT_INS {
        granted.sandbox.run(["grant", plugin]).ok();
    }
    let mut ours = Wire::start(&mut granted.serve())?.0;
    let after_grant = granted.use_all(&mut ours)?;
    let listed = Five::set_up();
    let mut unprepared = Wire::start(&mut listed.serve())?.0;
    thread::sleep(PAUSE);
    let after_pause = listed.use_all(&mut unprepared)?;
    println!(
        "| First call on a new home | After `grant` | No `grant`, {PAUSE:?} after listing | No `grant`, at once |"
    );
    println!("|---|---|---|---|");
    for (((tool, granted), (_, paused)), (_, cold)) in after_grant.into_iter().zip(after_pause).zip(cold) {
        println!("| `{tool}` | {granted:.1} ms | {paused:.1} ms | {cold:.0} ms |");
    }

    let private = private_memory(ours.pid())?;
    println!("\n| Server | Private memory | Bulkhead's share |\n|---|---|---|");
    println!("| Bulkhead, five plugins | {private:.1} MiB | |");
    println!("| The same, having compiled them itself | {:.1} MiB | |", private_memory(unprepared.pid())?);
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
        let theirs = private_memory(server.pid())?;
        println!("| {name} | {theirs:.1} MiB | {:.2} |", private / theirs);
    }
    Ok(())
}

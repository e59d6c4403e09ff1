//! One server that has used all five plugins, beside each upstream Python server that has used its one.

use anyhow::{Result, ensure};
use bulkhead_tests::docx::Docx;
use bulkhead_tests::parampilot::{Backend, Profile, bulkhead_command, upstream_command};
use bulkhead_tests::{Sandbox, binary, program};
use serde_json::{Value, json};

use crate::measure::memory;
use crate::wire::Wire;

pub fn use_all() -> Result<()> {
    let (backend, sandbox) = (Backend::start(), Sandbox::with_cold_cache());
    backend.started();
    sandbox.folder("repo");
    let document = sandbox.write("documents/contract.docx", Docx::of(&["The Supplier shall deliver."; 200]).bytes());
    let copperhead = binary().with_file_name("copperhead-stand-in");
    sandbox.configure(&format!(
        "[plugins.changex]\ndirs.documents = '~/documents'\n\
         [plugins.copperhead]\ndirs.repo = '~/repo'\nprograms.copperhead = '{}'\n\
         [plugins.muppy.settings]\nbackend = 'helm'\npackages.default.shop.writable = true",
        copperhead.display()
    ));
    let calls: [(&str, Value); 5] = [
        ("open_tracked", json!({"path": document})),
        ("campaigns_list", json!({})),
        ("papio_command_search", json!({"query": "acquire"})),
        ("copperhead_doctor", json!({})),
        (
            "update_parts_config",
            json!({"package_name": "shop", "namespace": "default", "yaml_content": "mpy_meta_config: {}"}),
        ),
    ];
    // The last two find faults, with no KiCad and no part. Their own verdict shows that they ran.
    let verdicts = ["\"handle\"", "\"items\"", "acquire", "\"checks\"", "\"validation_errors\""];
    let use_all = || -> Result<(Wire, Vec<f64>)> {
        let mut command = bulkhead_command(&sandbox, &backend, Profile::Read);
        command.args(["changex", "copperhead", "muppy", "papio"].iter().flat_map(|plugin| ["--plugin", plugin]));
        let mut server = Wire::start(&mut command)?.0;
        let times = calls.iter().zip(verdicts).map(|((tool, arguments), verdict)| {
            let (text, time) = server.answer(tool, arguments)?;
            ensure!(text.contains(verdict), "{tool} answered {text}");
            Ok(time)
        });
        let times = times.collect::<Result<_>>()?;
        Ok((server, times))
    };
    let cold = use_all()?.1;
    let (ours, warm) = use_all()?;
    println!("| First call | Cold cache | Warm cache |\n|---|---|---|");
    for (((tool, _), cold), warm) in calls.iter().zip(cold).zip(warm) {
        println!("| `{tool}` | {cold:.0} ms | {warm:.1} ms |");
    }

    let resident = memory(ours.pid(), "VmRSS")?;
    println!("\n| Server | Resident | Bulkhead's share |\n|---|---|---|");
    println!(
        "| Bulkhead, five plugins | {resident:.1} MiB, of which {:.1} private | |",
        memory(ours.pid(), "RssAnon")?
    );
    let unopened = sandbox.write("documents/theirs.docx", std::fs::read(&document)?);
    let upstream = [
        (
            "changex-mcp",
            program("changex-mcp").map(|path| sandbox.program(path)),
            "open_tracked",
            json!({"path": unopened}),
        ),
        (
            "parampilot-mcp",
            program("parampilot-mcp-stdio").map(|path| upstream_command(&path, &sandbox, &backend, Profile::Read)),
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

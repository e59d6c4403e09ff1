//! A plugin made from ParamPilot's OpenAPI document, beside FastMCP's `from_openapi` on the same.

use std::process::Command;

use anyhow::Result;
use bulkhead_tests::parampilot::{self, Backend};
use bulkhead_tests::web::{Response, Server};
use bulkhead_tests::{Sandbox, benchmark_peer, in_project, test_data};
use serde_json::json;

use crate::peers::{self, Contender};

const CAMPAIGNS: usize = 10;

pub fn run() -> Result<()> {
    let (document, stand_in, sandbox) = (test_data(parampilot::DOCUMENT), Backend::start(), Sandbox::with_cold_cache());
    (0..CAMPAIGNS).for_each(|_| _ = stand_in.draft());
    // Made once, so that the backend's own time is the least that it can be.
    let campaigns = Response::new(200).json(stand_in.read("listCampaigns", &[]));
    let (backend, mut contenders) = (Server::start(move |_| campaigns.clone()), Vec::new());
    if let Some(python) = benchmark_peer("python-with-fastmcp") {
        let mut command = Command::new(python);
        command.arg(in_project("tests/python/fastmcp_openapi.py")).arg(&document).arg(backend.origin());
        command.env("TOKEN", parampilot::TOKEN).env("FASTMCP_CHECK_FOR_UPDATES", "off");
        contenders.push(Contender { name: "FastMCP".into(), command, tool: "listCampaigns" });
    }
    println!("{}", sandbox.draft_plugin("pilot", &document.to_string_lossy(), "").lines().next().unwrap_or_default());
    sandbox.pack_and_install("pilot");
    sandbox.write("token", parampilot::TOKEN);
    sandbox.run(["grant", "pilot", &format!("endpoints.api={}", backend.origin()), "settings.write=true"]).ok();
    sandbox.run(["login", "pilot", "--token", "--secret-file", "token", "--no-keychain"]).ok();
    contenders.push(Contender {
        name: "Bulkhead".into(),
        command: sandbox.command(["serve"]),
        tool: "pilot_list_campaigns",
    });
    peers::compare(contenders, &json!({"limit": CAMPAIGNS}), &backend)
}

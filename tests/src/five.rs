//! A server with all five plugins, and an ordinary call for each.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::docx::Docx;
use crate::parampilot::{Backend, Profile, bulkhead_command};
use crate::wire::Wire;
use crate::{Sandbox, binary};

pub const BUILT_INS: [&str; 5] = ["changex", "copperhead", "muppy", "papio", "parampilot"];

pub struct Five {
    pub sandbox: Sandbox,
    pub backend: Backend,
    pub document: PathBuf,
}

impl Five {
    /// The code cache is cold at first.
    pub fn set_up() -> Self {
        let (backend, sandbox) = (Backend::start(), Sandbox::with_cold_cache());
        backend.started();
        sandbox.folder("repo");
        let document =
            sandbox.write("documents/contract.docx", Docx::of(&["The Supplier shall deliver."; 200]).bytes());
        let copperhead = binary().with_file_name("copperhead-stand-in");
        sandbox.configure(&format!(
            "[plugins.changex]\ndirs.documents = '~/documents'\n\
             [plugins.copperhead]\ndirs.repo = '~/repo'\nprograms.copperhead = '{}'\n\
             [plugins.muppy.settings]\nbackend = 'helm'\npackages.default.shop.writable = true",
            copperhead.display()
        ));
        Self { sandbox, backend, document }
    }

    pub fn serve(&self) -> Command {
        let mut command = bulkhead_command(&self.sandbox, &self.backend, Profile::Read);
        command.args(["changex", "copperhead", "muppy", "papio"].iter().flat_map(|plugin| ["--plugin", plugin]));
        command
    }

    /// Returns each call's tool and milliseconds.
    pub fn use_all(&self, server: &mut Wire) -> Result<Vec<(&'static str, f64)>> {
        let parts = json!({"package_name": "shop", "namespace": "default", "yaml_content": "mpy_meta_config: {}"});
        // The last two find faults, with no KiCad and no part. Their own verdict shows that they ran.
        let calls = [
            ("open_tracked", json!({"path": self.document}), "\"handle\""),
            ("campaigns_list", json!({}), "\"items\""),
            ("papio_command_search", json!({"query": "acquire"}), "acquire"),
            ("copperhead_doctor", json!({}), "\"checks\""),
            ("update_parts_config", parts, "\"validation_errors\""),
        ];
        let times = calls.into_iter().map(|(tool, arguments, verdict)| {
            let (text, time) = server.answer(tool, &arguments)?;
            ensure!(text.contains(verdict), "{tool} answered {text}");
            Ok((tool, time))
        });
        times.collect()
    }
}

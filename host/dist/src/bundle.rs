//! An MCP bundle, which Claude Desktop installs with a double click. It serves ChangeX on the folders that it asks for.

use std::env::consts::OS;

use anyhow::Result;
use serde_json::{Value, json};

use crate::VERSION;
use crate::containers::{self, Member};

pub fn pack(binary: &Member, license: &Member) -> Result<Vec<u8>> {
    let server = binary.within("server");
    let mut manifest: Value = serde_json::from_str(include_str!("bundle.json"))?;
    manifest["version"] = VERSION.into();
    manifest["server"]["entry_point"] = server.name.clone().into();
    manifest["server"]["mcp_config"]["command"] = format!("${{__dirname}}/{}", server.name).into();
    manifest["compatibility"]["platforms"] = json!([match OS {
        "macos" => "darwin",
        "windows" => "win32",
        other => other,
    }]);
    containers::zip(&[Member::text("manifest.json".into(), format!("{manifest:#}\n")), license.clone(), server])
}

//! What is used of kicad-cli.

use std::fs;

use anyhow::{Context, Result};

use crate::project::{Project, write};

const VIOLATIONS: u8 = 5;

pub fn run(arguments: &[&str]) -> Result<u8> {
    let output = arguments.iter().find_map(|argument| argument.strip_prefix("--output=")).context("no output")?;
    let file = match arguments {
        ["sch", "erc", ..] if Project::load()?.erc() != "ERC: clean" => return Ok(VIOLATIONS),
        ["sch", "export", ..] => format!("{output}/load.svg"),
        ["pcb", "export", ..] => output.into(),
        _ => return Ok(0),
    };
    // A bar whose length depends on the design.
    let length = fs::read(arguments[arguments.len() - 1])?.iter().map(|byte| usize::from(*byte)).sum::<usize>() % 97;
    let size = r#"width="297mm" height="210mm" viewBox="0 0 297 210""#;
    let bar = format!(
        r#"<title>{}</title><rect x="100" y="100" width="{length}" height="5" fill="red"/>"#,
        jiff::Timestamp::now()
    );
    write(&file, &format!(r#"<svg xmlns="http://www.w3.org/2000/svg" {size}>{bar}</svg>"#)).map(|()| 0)
}

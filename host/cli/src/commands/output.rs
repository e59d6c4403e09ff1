//! What commands print on stdout.

use std::io::{self, Write};

use anyhow::Result;
use bulkhead_sys::terminal::{harmless, harmless_json};
use serde::Serialize;

/// A reader that has left, as in `bulkhead tools | head`, changes neither what a command does nor its exit code.
pub fn bytes(bytes: &[u8]) -> Result<()> {
    match io::stdout().write_all(bytes) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

pub fn line(text: impl AsRef<str>) -> Result<()> {
    bytes((harmless(text.as_ref()) + "\n").as_bytes())
}

pub fn json(value: &impl Serialize) -> Result<()> {
    bytes((harmless_json(&serde_json::to_string_pretty(value)?) + "\n").as_bytes())
}

/// Aligns the columns. Cells may come from a manifest, so they are made harmless.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> Result<()> {
    let rows: Vec<[String; N]> = rows.into_iter().map(|row| row.map(|cell| harmless(&cell))).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    for row in rows {
        let cells: Vec<String> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        line(cells.join("  ").trim_end())?;
    }
    Ok(())
}

pub fn first_sentence(text: &str) -> String {
    let line = text.lines().next().unwrap_or_default();
    line.split_inclusive(". ").next().unwrap_or_default().trim_end().into()
}

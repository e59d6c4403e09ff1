//! What commands print on stdout.

use std::io::{self, Write};

use anyhow::Result;
use bulkhead_sys::terminal::{harmless, harmless_json};
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

/// One huge cell does not widen every row.
const MAX_PADDED_COLUMNS: usize = 200;

/// A reader that has left, as in `bulkhead tools | head`, changes neither what a command does nor its exit code.
pub fn bytes(bytes: &[u8]) -> Result<()> {
    reaches_reader(bytes).map(drop)
}

pub fn reaches_reader(bytes: &[u8]) -> Result<bool> {
    match io::stdout().write_all(bytes) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        written => Ok(written.map(|()| true)?),
    }
}

pub fn line(text: impl AsRef<str>) -> Result<()> {
    bytes((harmless(text.as_ref()) + "\n").as_bytes())
}

pub fn json(value: &impl Serialize) -> Result<()> {
    bytes((harmless_json(&serde_json::to_string_pretty(value)?) + "\n").as_bytes())
}

pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> Result<()> {
    aligned(rows).iter().try_for_each(line)
}

/// Cells may come from a manifest, so they are made harmless.
pub fn aligned(rows: impl IntoIterator<Item = impl AsRef<[String]>>) -> Vec<String> {
    let harmless_row = |row: &[String]| row.iter().map(|cell| harmless(cell)).collect::<Vec<_>>();
    let rows: Vec<_> = rows.into_iter().map(|row| harmless_row(row.as_ref())).collect();
    let width = |column| rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| cell.width()).max();
    let widths: Vec<_> = (0..).map_while(width).map(|width| width.min(MAX_PADDED_COLUMNS)).collect();
    let padded = |(cell, width): (&String, &usize)| cell.clone() + &" ".repeat(width.saturating_sub(cell.width()));
    rows.iter()
        .map(|row| row.iter().zip(&widths).map(padded).collect::<Vec<_>>().join("  ").trim_end().into())
        .collect()
}

pub fn first_sentence(text: &str) -> String {
    let line = text.lines().next().unwrap_or_default();
    line.split_inclusive(". ").next().unwrap_or_default().trim_end().into()
}

//! What commands print on stdout.

use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;

use crate::text::{harmless, harmless_json};

pub fn line(text: impl AsRef<str>) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", harmless(text.as_ref()))?)
}

pub fn json(value: &impl Serialize) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", harmless_json(&serde_json::to_string_pretty(value)?))?)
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

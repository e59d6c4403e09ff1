//! A design, as far as tests need one: part values, labels, and a parts list that can drift from them.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const CONFIG: &str = ".copperhead/config.json";
const PARTS_LIST: &str = "docs/BOM.md";

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Project {
    schematic: Option<String>,
    board: Option<String>,
    /// The parts list as `init` last wrote it.
    generated: String,
    pub model: Option<String>,
    #[serde(rename = "baseURL")]
    pub base_url: Option<String>,
    pub api_key_env: Option<String>,
}

impl Project {
    pub fn load() -> Result<Self> {
        fs::read(CONFIG).map_or(Ok(Self::default()), |config| Ok(serde_json::from_slice(&config)?))
    }

    pub fn init(folder: &str) -> Result<Value> {
        let mut project = Self::load()?;
        let schematic = first_file(folder.as_ref(), "kicad_sch");
        project.schematic =
            Some(schematic.with_context(|| format!("no .kicad_sch found under {folder} — use --path"))?);
        project.board = first_file(folder.as_ref(), "kicad_pcb");
        let rows: String = project.parts().iter().map(|(part, value)| format!("| {part} | {value} |\n")).collect();
        let (mut created, mut skipped, mut refused) = (vec![], vec![], vec![]);
        match fs::read_to_string(PARTS_LIST) {
            Ok(found) if found == rows => skipped.push(PARTS_LIST),
            Ok(found) if found != project.generated => refused.push(PARTS_LIST),
            _ => {
                write(PARTS_LIST, &rows)?;
                project.generated = rows;
                created.push(PARTS_LIST);
            }
        }
        write(CONFIG, &serde_json::to_string_pretty(&project)?)?;
        Ok(json!({"created": created, "skipped": skipped, "refused": refused}))
    }

    /// What it cannot find, it counts as passed.
    pub fn check(&self) -> Value {
        let (lone, drift, violations) = (self.lone_labels().len(), self.drift(), self.violations());
        let has_board = self.board.as_ref().is_some_and(|board| Path::new(board).exists());
        json!({
            "ok": lone == 0 && drift.is_empty() && violations.is_empty(),
            "erc": self.sheet().map(|_| json!({"ok": lone == 0, "violations": lone})),
            "drc": has_board.then(|| json!({"ok": true, "violations": 0})),
            "drift": {"ok": drift.is_empty(), "mismatches": drift},
            "openspec": null,
            "constraints": {"ok": violations.is_empty(), "violations": violations},
        })
    }

    pub fn erc(&self) -> String {
        let lone = self.lone_labels();
        let lines: String = lone.iter().map(|label| format!("\n  warning global_label_dangling: {label}")).collect();
        if lone.is_empty() { "ERC: clean".into() } else { format!("ERC: {} violation(s){lines}", lone.len()) }
    }

    pub fn drift(&self) -> Vec<Value> {
        let listed = fs::read_to_string(PARTS_LIST).unwrap_or_default();
        let drifted =
            self.parts().into_iter().filter(|(part, value)| !listed.contains(&format!("| {part} | {value} |")));
        drifted
            .map(|(part, value)| json!({"kind": "drift", "doc": "BOM.md", "actual": format!("{part} value {value}")}))
            .collect()
    }

    /// Every constraint that forbids something counts as violated.
    pub fn violations(&self) -> Vec<Value> {
        let constraints = fs::read_to_string(".copperhead/constraints.json").unwrap_or_default();
        constraints.matches("forbidden").map(|_| json!({"kind": "requirement-violation"})).collect()
    }

    fn sheet(&self) -> Option<String> {
        fs::read_to_string(self.schematic.as_ref()?).ok()
    }

    fn parts(&self) -> Vec<(String, String)> {
        let sheet = self.sheet().unwrap_or_default();
        let part = |symbol| Some((texts(symbol, "\"Reference\" \"").next()?, texts(symbol, "\"Value\" \"").next()?));
        sheet.split("(lib_id").skip(1).filter_map(part).collect()
    }

    fn lone_labels(&self) -> Vec<String> {
        let labels: Vec<String> = texts(&self.sheet().unwrap_or_default(), "(global_label \"").collect();
        labels.iter().filter(|label| labels.iter().filter(|other| other == label).count() == 1).cloned().collect()
    }
}

/// The quoted text that follows each `start`.
fn texts(sheet: &str, start: &str) -> impl Iterator<Item = String> {
    sheet.split(start).skip(1).filter_map(|rest| Some(rest.split_once('"')?.0.into()))
}

fn first_file(folder: &Path, extension: &str) -> Option<String> {
    let mut paths: Vec<_> = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths.iter().find_map(|path| match path.extension() {
        Some(found) if found == extension => Some(path.to_str()?.trim_start_matches("./").into()),
        _ => first_file(path, extension),
    })
}

pub fn write(path: &str, text: &str) -> Result<()> {
    fs::create_dir_all(Path::new(path).parent().context("no folder")?)?;
    Ok(fs::write(path, text)?)
}

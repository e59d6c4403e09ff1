use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use bulkhead_tests::docx::{Docx, bold, paragraph, run, unzip, zip};
use bulkhead_tests::{Client, Lifecycle, Sandbox, benchmark_peer};
use serde_json::{Value, json};

use crate::measure::{cpu_time, median, peak_memory, timed};

const EDITS: usize = 100;
const RUNS: usize = 11;
const FIGURES: [&str; 5] = ["Open, ms", "Save, ms", "Open and save, ms", "Open and save, CPU ms", "Peak memory, MiB"];
/// changex-mcp's time grows with the number of styles. [`Docx`] defines few; python-docx's template has many.
const FEW_STYLES: usize = 6;
const MANY_STYLES: usize = 164;

pub fn open_and_save() -> Result<()> {
    compare(2_000, FEW_STYLES, 3)?;
    println!();
    compare(2_000, MANY_STYLES, 3)
}

pub fn open_and_save_large() -> Result<()> {
    compare(20_000, FEW_STYLES, 1)
}

/// Ten times the paragraphs, in Bulkhead alone. The two sizes take turns.
pub fn growth() -> Result<()> {
    let documents = [2_000, 20_000].map(|paragraphs| (document(paragraphs, FEW_STYLES), paragraphs));
    // Fills the code cache, so that compiling is in no server's peak memory.
    Server::start(None);
    let mut runs = [Vec::new(), Vec::new()];
    for _ in 0..RUNS {
        for ((document, paragraphs), runs) in documents.iter().zip(&mut runs) {
            runs.push(Server::start(None).work_on(document, *paragraphs)?);
        }
    }
    let [small, large] = runs.map(|runs| medians(&runs));
    println!("| Paragraphs | 2,000 | 20,000 | Ratio |\n|---|---|---|---|");
    for ((figure, small), large) in FIGURES.iter().zip(small).zip(large) {
        println!("| {figure} | {small:.1} | {large:.1} | {:.1} |", large / small);
    }
    Ok(())
}

/// The sizes take turns, so that a change in the machine's load meets all of them.
pub fn edit() -> Result<()> {
    let sizes = [200, 2_000, 20_000];
    let servers = sizes.map(|size| {
        let server = Server::start(None);
        (server.open("large", &document(size, FEW_STYLES)).0, server)
    });
    let mut samples = sizes.map(|_| Vec::new());
    for number in 0..EDITS {
        for (((handle, server), size), samples) in servers.iter().zip(sizes).zip(&mut samples) {
            samples.push(server.edit(handle, number * size / EDITS));
        }
    }
    let medians = samples.map(median);
    println!("| Paragraphs | Median edit | Against {} paragraphs |\n|---|---|---|", sizes[0]);
    for (size, time) in sizes.iter().zip(medians) {
        println!("| {size} | {time:.2} ms | {:.2} |", time / medians[0]);
    }
    Ok(())
}

fn compare(paragraphs: usize, styles: usize, upstream_runs: usize) -> Result<()> {
    let document = document(paragraphs, styles);
    let measure = |upstream: Option<&Path>, runs: usize| -> Result<[f64; 5]> {
        let runs =
            (0..runs).map(|_| Server::start(upstream).work_on(&document, paragraphs)).collect::<Result<Vec<_>>>()?;
        Ok(medians(&runs))
    };
    // Fills the code cache, so that compiling is in no server's peak memory.
    Server::start(None);
    let ours = measure(None, RUNS)?;
    let theirs = benchmark_peer("changex-mcp").map(|upstream| measure(Some(&upstream), upstream_runs)).transpose()?;
    println!("| {paragraphs} paragraphs, {styles} styles | Bulkhead | changex-mcp | Ratio |\n|---|---|---|---|");
    for (index, figure) in FIGURES.iter().enumerate() {
        let compared = theirs.map(|theirs| format!("{:.0} | {:.1}", theirs[index], theirs[index] / ours[index]));
        println!("| {figure} | {:.1} | {} |", ours[index], compared.as_deref().unwrap_or("not installed | "));
    }
    Ok(())
}

fn medians(runs: &[[f64; 5]]) -> [f64; 5] {
    std::array::from_fn(|figure| median(runs.iter().map(|run| run[figure])))
}

/// Each paragraph has three runs and about 165 characters.
fn document(paragraphs: usize, styles: usize) -> Vec<u8> {
    let clause = |number: usize| {
        paragraph(&[
            &run(&format!("Clause {number}. The Supplier shall deliver each item of order {} to the ", number * 7919)),
            &bold("agreed place"),
            &run(&format!(" within {} days, and shall promptly tell the Customer of any likely delay.", number % 90)),
        ])
    };
    let style = |id| format!(r#"<w:style w:type="paragraph" w:styleId="S{id}"><w:name w:val="S{id}"/></w:style>"#);
    let end_of_styles = (FEW_STYLES..styles).map(style).collect::<String>() + "</w:styles>";
    let mut entries = Docx::new((0..paragraphs).map(clause).collect::<String>()).entries();
    for (_, xml) in &mut entries {
        *xml = String::from_utf8_lossy(xml).replace("</w:styles>", &end_of_styles).into_bytes();
    }
    zip(&entries)
}

struct Server {
    client: Client,
    sandbox: Sandbox,
}

impl Server {
    /// Starts `upstream`, or else Bulkhead, and has it open and save one paragraph so that its code is loaded.
    fn start(upstream: Option<&Path>) -> Self {
        let sandbox = Sandbox::new();
        let grant = format!("changex.dirs.documents={}", sandbox.folder("documents").display());
        let command = match upstream {
            Some(upstream) => sandbox.program(upstream),
            None => sandbox.command(["serve", "--plugin", "changex", "--grant", &grant]),
        };
        let server = Self { client: Client::start(command, Lifecycle::Initialize), sandbox };
        server.save(&server.open("small", &document(1, FEW_STYLES)).0);
        server
    }

    /// Returns the [`FIGURES`].
    fn work_on(&self, document: &[u8], paragraphs: usize) -> Result<[f64; 5]> {
        let before_open = cpu_time(&self.client)?;
        let (handle, open) = self.open("large", document);
        let open_cpu = cpu_time(&self.client)? - before_open;
        for number in 0..EDITS {
            self.edit(&handle, number * paragraphs / EDITS);
        }
        let before_save = cpu_time(&self.client)?;
        let save = self.save(&handle);
        let save_cpu = cpu_time(&self.client)? - before_save;

        let saved = unzip(&fs::read(self.sandbox.path("documents/out.docx"))?);
        let insertions: usize =
            saved.iter().map(|(_, xml)| String::from_utf8_lossy(xml).matches("<w:ins ").count()).sum();
        ensure!(insertions == EDITS, "the saved file has {insertions} insertions");
        Ok([open, save, open + save, open_cpu + save_cpu, peak_memory(&self.client)?])
    }

    fn open(&self, name: &str, document: &[u8]) -> (Value, f64) {
        let path = self.sandbox.write(&format!("documents/{name}.docx"), document);
        let (mut opened, time) = self.call("open_tracked", json!({"path": path}));
        (opened["handle"].take(), time)
    }

    fn edit(&self, handle: &Value, index: usize) -> f64 {
        let node = format!("p:{:08X}", index + 1);
        let edit =
            json!({"handle": handle, "op": "replace_text", "node_id": node, "before": "promptly", "after": "soon"});
        self.call("edit", edit).1
    }

    fn save(&self, handle: &Value) -> f64 {
        let out = self.sandbox.path("documents/out.docx");
        _ = std::fs::remove_file(&out);
        self.call("save_tracked", json!({"handle": handle, "out": out})).1
    }

    fn call(&self, tool: &str, arguments: Value) -> (Value, f64) {
        let (outcome, time) = timed(|| self.client.call(tool, arguments));
        (outcome.ok(), time)
    }
}

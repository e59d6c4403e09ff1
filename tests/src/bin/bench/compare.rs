//! `compare_documents` beside adeu and Docxodus, and at ten times the size.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use bulkhead_tests::docx::{Docx, bold, paragraph, run, unzip};
use bulkhead_tests::{Client, Lifecycle, Run, Sandbox, benchmark_peer};
use fastrand::Rng;
use serde_json::json;

use crate::measure::{median, peak_memory, timed};

const RUNS: usize = 7;
const PEER_RUNS: usize = 3;
const WORDS: &str = "the the the of of and and to to shall shall any in a or by with for under that all its each Supplier \
    Customer Services Agreement Charges notice written days party data invoice period right obligation liability loss \
    claim provide pay keep ensure deliver comply terminate reasonable applicable material prior consent records staff \
    security breach remedy schedule order term fee report audit access system change request approval delay damage law";
/// Each times its own work, so that starting Python and importing are left out.
const ADEU: &str = "
import contextlib, io, sys, time
from adeu.cli import main
def compare(original, revised, out):
    for arguments in (['diff', original, revised, '--json', '-o', out + '.json'], ['apply', original, out + '.json', '-o', out]):
        sys.argv = ['adeu', *arguments]
        with contextlib.redirect_stdout(io.StringIO()), contextlib.suppress(SystemExit):
            main()
";
const DOCXODUS: &str = "
import pathlib, sys, time
from python_redlines import DocxodusEngine
engine = DocxodusEngine()
def compare(original, revised, out):
    pathlib.Path(out).write_bytes(engine.run_redline('Peer', pathlib.Path(original), pathlib.Path(revised))[0])
";
const CLOCK: &str = "
files, start = sys.argv[1:], time.perf_counter()
compare(*files)
print(1000 * (time.perf_counter() - start))
";

pub fn beside_peers() -> Result<()> {
    let sandbox = Sandbox::new();
    let original = clauses(1, 2_000);
    let [original, revised] = write(&sandbox, [&original, &changed(&original, 100)]);
    let out = sandbox.path("documents/out.docx");
    let server = start(&sandbox);
    let ours = median((0..RUNS).map(|_| compare(&server, [&original, &revised], &out)));
    println!("| 2,000 paragraphs, 100 changes | Time | Against Bulkhead | Marked characters |\n|---|---|---|---|");
    println!("| Bulkhead | {ours:.0} ms | 1 | {} |", marked_characters(&out)?);
    let Some(python) = benchmark_peer("python-with-comparers") else { return Ok(()) };
    for (name, script) in [("adeu", ADEU), ("Docxodus", DOCXODUS)] {
        let time = |_| {
            fs::remove_file(&out)?;
            let mut command = sandbox.program(&python);
            Ok(Run::of(command.args(["-c", &[script, CLOCK].concat()]).args([&original, &revised, &out]))
                .ok()
                .trim()
                .parse()?)
        };
        let theirs = median((0..PEER_RUNS).map(time).collect::<Result<Vec<f64>>>()?);
        println!("| {name} | {theirs:.0} ms | {:.0} | {} |", theirs / ours, marked_characters(&out)?);
    }
    Ok(())
}

/// The sizes take turns, each on a new server.
pub fn growth() -> Result<()> {
    println!("| | 2,000 paragraphs | 20,000 | Time | Peak memory |\n|---|---|---|---|---|");
    for (name, is_related) in [("One change in 20 paragraphs", true), ("Nothing in common", false)] {
        let sandboxes = [2_000, 20_000].map(|size| {
            let (sandbox, original) = (Sandbox::new(), clauses(1, size));
            let revised = if is_related { changed(&original, size / 20) } else { clauses(2, size) };
            (write(&sandbox, [&original, &revised]), sandbox)
        });
        // Fills the code cache, so that compiling is in no server's peak memory.
        start(&sandboxes[0].1);
        let mut samples = [Vec::new(), Vec::new()];
        for _ in 0..RUNS {
            for (([original, revised], sandbox), samples) in sandboxes.iter().zip(&mut samples) {
                let server = start(sandbox);
                samples.push([
                    compare(&server, [original, revised], &sandbox.path("documents/out.docx")),
                    peak_memory(&server)?,
                ]);
            }
        }
        let [small, large] = samples.map(|runs| [0, 1].map(|figure| median(runs.iter().map(|run| run[figure]))));
        let shown = |[time, memory]: [f64; 2]| format!("{time:.0} ms, {memory:.0} MiB");
        let [time, memory] = [0, 1].map(|figure| large[figure] / small[figure]);
        println!("| {name} | {} | {} | {time:.1} times | {memory:.1} times |", shown(small), shown(large));
    }
    Ok(())
}

/// A server that has compared two paragraphs, so that its code is loaded.
fn start(sandbox: &Sandbox) -> Client {
    let grant = format!("changex.dirs.documents={}", sandbox.folder("documents").display());
    let server =
        Client::start(sandbox.command(["serve", "--plugin", "changex", "--grant", &grant]), Lifecycle::Initialize);
    let [one, other] =
        ["one", "other"].map(|it| sandbox.write(&format!("documents/{it}.docx"), Docx::of(&[it]).bytes()));
    compare(&server, [&one, &other], &sandbox.path("documents/small.docx"));
    server
}

fn compare(server: &Client, [original, revised]: [&Path; 2], out: &Path) -> f64 {
    _ = fs::remove_file(out);
    timed(|| server.call("compare_documents", json!({"original": original, "revised": revised, "out": out})).ok()).1
}

type Clause = (String, Vec<&'static str>);

fn clauses(seed: u64, count: usize) -> Vec<Clause> {
    let mut rng = Rng::with_seed(seed);
    (0..count).map(|_| clause(&mut rng)).collect()
}

fn clause(rng: &mut Rng) -> Clause {
    let length = rng.usize(15..40);
    (format!("Item {}.", rng.u32(..1_000_000)), words(rng, length))
}

fn words(rng: &mut Rng, count: usize) -> Vec<&'static str> {
    let all: Vec<_> = WORDS.split_whitespace().collect();
    (0..count).map(|_| all[rng.usize(..all.len())]).collect()
}

/// Of each ten changes, five replace words, two add some, one deletes some, and a paragraph comes and one goes.
fn changed(original: &[Clause], count: usize) -> Vec<Clause> {
    let (mut rng, mut clauses) = (Rng::with_seed(3), original.to_vec());
    for number in (0..count).rev() {
        let (index, at, length) = (number * original.len() / count + 1, rng.usize(1..10), rng.usize(1..5));
        match number % 10 {
            0..5 => {
                _ = clauses[index]
                    .1
                    .splice(at..at + length, ["amended", "wording", "45", "applies"].into_iter().take(length))
            }
            5 | 6 => _ = clauses[index].1.splice(at..at, words(&mut rng, length + 3)),
            7 => _ = clauses[index].1.drain(at..at + length),
            8 => clauses.insert(index, clause(&mut rng)),
            _ => _ = clauses.remove(index),
        }
    }
    clauses
}

fn write(sandbox: &Sandbox, [original, revised]: [&[Clause]; 2]) -> [PathBuf; 2] {
    [("original", original), ("revised", revised)].map(|(name, clauses)| {
        let paragraphs = clauses
            .iter()
            .map(|(heading, words)| paragraph(&[&bold(heading), &run(&format!(" {}.", words.join(" ")))]));
        sandbox.write(&format!("documents/{name}.docx"), Docx::new(paragraphs.collect::<String>()).bytes())
    })
}

fn marked_characters(redline: &Path) -> Result<usize> {
    let entries = unzip(&fs::read(redline)?);
    let body =
        entries.iter().find(|(name, _)| name == "word/document.xml").map(|(_, xml)| String::from_utf8_lossy(xml));
    let document = roxmltree::Document::parse(body.as_deref().unwrap_or_default())?;
    let is_marked = |text: &roxmltree::Node| {
        text.ancestors().any(|it| matches!(it.tag_name().name(), "ins" | "del" | "moveFrom" | "moveTo"))
    };
    let count = document
        .descendants()
        .filter(|it| it.is_text() && is_marked(it))
        .filter_map(|it| it.text())
        .map(|it| it.chars().count())
        .sum();
    ensure!(count > 0, "{} marks nothing", redline.display());
    Ok(count)
}

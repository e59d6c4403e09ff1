//! Pictures of the sheets and the sides of the board that a commit changes, before and after.

mod render;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bulkhead_sdk::programs::Command;
use bulkhead_sdk::{call, copies, text};
use serde::Serialize;

use self::render::Paper;
use crate::cli::{self, Finished};
use crate::design::Design;
use crate::fault::{Fault, Kind};
use crate::repo::REPO;

const SIDES: [(&str, &str); 2] =
    [("front", "F.Cu,F.Fab,F.Silkscreen,Edge.Cuts"), ("back", "B.Cu,B.Fab,B.Silkscreen,Edge.Cuts")];
const MAX_SUBJECTS: usize = 4;
/// A larger one takes too much time and memory to turn into pixels.
const MAX_DRAWING_BYTES: usize = 24 << 20;
/// For each use of kicad-cli. The caller is waiting for a result that is already there.
const TIME_TO_DRAW: Duration = Duration::from_secs(15);

/// One image of the result, in their order.
#[derive(Serialize)]
pub struct Picture {
    of: String,
    when: &'static str,
    /// For a client that shows no images.
    file: Option<String>,
}

/// SVG, by what it shows.
type Drawings = BTreeMap<String, Vec<u8>>;

/// Attaches them to the result and saves them in `folder`. Also gives what the caller should know of them.
pub fn show(commits: [&String; 2], changed: &[String], folder: Option<&str>) -> (Vec<Picture>, Option<String>) {
    let mut shown = Vec::new();
    let remark = match attach(commits, changed, folder, &mut shown) {
        Ok(omitted) if omitted.is_empty() => None,
        Ok(omitted) => Some(format!("These changed too, and are not pictured: {}.", text::listed(&omitted, 20))),
        Err(fault) => Some(format!("The change could not be pictured: {}", fault.message)),
    };
    (shown, remark)
}

/// Gives the subjects that were too many or too large.
fn attach(
    commits: [&String; 2],
    changed: &[String],
    folder: Option<&str>,
    shown: &mut Vec<Picture>,
) -> Result<Vec<String>, Fault> {
    let design = Design::read()?;
    let commands = commands(&design, changed);
    if commands.is_empty() {
        return Ok(Vec::new());
    }
    let before = draw(&commands, &design.for_drawing(commits[0], changed))?;
    let after = draw(&commands, &design.for_drawing(commits[1], changed))?;
    let (mut omitted, mut subjects) = (Vec::new(), 0);
    for subject in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
        let pair = [&before, &after].map(|drawings| drawings.get(subject).map(Vec::as_slice));
        if pair[0].map(without_title) == pair[1].map(without_title) {
            continue;
        }
        if subjects == MAX_SUBJECTS || pair.iter().flatten().any(|drawing| drawing.len() > MAX_DRAWING_BYTES) {
            omitted.push(subject.clone());
            continue;
        }
        let paper = if subject.starts_with("sheet") { Paper::Sheet } else { Paper::Board };
        let images = render::around_the_change(pair, paper).map_err(|fault| Kind::Exception.because(fault))?;
        subjects += usize::from(images.iter().any(Option::is_some));
        for (when, image) in
            ["before", "after"].into_iter().zip(images).filter_map(|(when, image)| Some((when, image?)))
        {
            call::attach_image("image/png", &image)?;
            let name = subject.replace(|letter: char| !letter.is_alphanumeric(), "-");
            let file = folder.map(|folder| format!("{folder}/{name}-{when}.png"));
            shown.push(Picture {
                of: subject.clone(),
                when,
                file: file.filter(|file| REPO.write(file, &image).is_ok()),
            });
        }
    }
    Ok(omitted)
}

fn commands(design: &Design, changed: &[String]) -> Vec<Command> {
    let if_changed = |file: &Option<String>, suffix| {
        file.as_ref().filter(|_| changed.iter().any(|path| path.ends_with(suffix))).map(|file| format!("./{file}"))
    };
    let export =
        |shape, kind| cli::command(shape, &[kind, "export", "svg", "--exclude-drawing-sheet"]).timeout(TIME_TO_DRAW);
    let mut commands = Vec::new();
    if let Some(schematic) = if_changed(&design.project.schematic, ".kicad_sch") {
        commands.push(export("draw_sheets", "sch").args([
            "--no-background-color",
            "--output=.drawings/sheets",
            &schematic,
        ]));
    }
    if let Some(board) = if_changed(&design.project.board, ".kicad_pcb") {
        commands.extend(SIDES.map(|(side, layers)| {
            let (layers, output) = (format!("--layers={layers}"), format!("--output=.drawings/{side}.svg"));
            export("draw_board", "pcb").args(["--page-size-mode=2", &layers, &output, &board])
        }));
    }
    commands
}

fn draw(commands: &[Command], source: &copies::Source) -> Result<Drawings, Fault> {
    let (output, written) = copies::run(commands, source)?;
    if !output.is_success() {
        let exit = output.exit.to_string();
        return Err(Kind::Exception.because(format!("kicad-cli {exit}: {}", Finished(output).last_words())));
    }
    let named = written.into_iter().filter_map(|copies::File { path, contents }| {
        let name = path.strip_prefix(".drawings/")?.strip_suffix(".svg")?;
        let subject =
            name.strip_prefix("sheets/").map_or_else(|| format!("board {name}"), |sheet| format!("sheet {sheet}"));
        Some((subject, contents))
    });
    Ok(named.collect())
}

/// The title has the time at which it was drawn.
fn without_title(drawing: &[u8]) -> &[u8] {
    const END: &[u8] = b"</title>";
    &drawing[drawing.windows(END.len()).position(|window| window == END).unwrap_or(0)..]
}

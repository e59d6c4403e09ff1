//! Pictures of the sheets and the sides of the board that a commit changes, before and after.

mod render;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bulkhead_sdk::programs::Command;
use bulkhead_sdk::{call, copies, system, text};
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
/// For all pictures. The caller is waiting for a result that is already there.
const TIME_TO_DRAW: Duration = Duration::from_secs(35);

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

#[derive(Default)]
pub struct Gallery {
    pub pictures: Vec<Picture>,
    /// What the caller should know of them.
    pub remarks: Vec<String>,
    subjects: usize,
    /// The subjects that were too many or too large.
    omitted: Vec<String>,
}

pub fn are_due(changed: &[String]) -> bool {
    [Paper::Sheet, Paper::Board].into_iter().any(|paper| is_changed(paper, changed))
}

/// Attaches them to the result, and saves them in `folder`.
pub fn show(commits: [&String; 2], changed: &[String], folder: Option<&str>) -> Gallery {
    let (mut gallery, deadline) = (Gallery::default(), system::monotonic() + TIME_TO_DRAW);
    for paper in [Paper::Sheet, Paper::Board].into_iter().filter(|paper| is_changed(*paper, changed)) {
        let drawn = Design::read().and_then(|design| {
            let draw = |commit: &str| draw(commands(paper, &design), &design.for_drawing(commit, changed), deadline);
            gallery.add(paper, [draw(commits[0])?, draw(commits[1])?], folder, deadline)
        });
        gallery.remarks.extend(drawn.err().map(|fault| format!("A change could not be pictured: {}", fault.message)));
    }
    if !gallery.omitted.is_empty() {
        gallery
            .remarks
            .push(format!("These changed too, and are not pictured: {}.", text::listed(&gallery.omitted, 20)));
    }
    if are_due(changed) && gallery.pictures.is_empty() && gallery.remarks.is_empty() {
        gallery.remarks.push("No picture differs. Hidden fields and a board's inner layers are not drawn.".into());
    }
    gallery
}

impl Gallery {
    fn add(
        &mut self,
        paper: Paper,
        drawings: [Drawings; 2],
        folder: Option<&str>,
        deadline: Duration,
    ) -> Result<(), Fault> {
        for subject in drawings.iter().flat_map(Drawings::keys).collect::<BTreeSet<_>>() {
            let pair = drawings.each_ref().map(|drawings| drawings.get(subject).map(Vec::as_slice));
            if pair[0].map(without_title) == pair[1].map(without_title) {
                continue;
            }
            let is_large = pair.iter().flatten().any(|drawing| drawing.len() > MAX_DRAWING_BYTES);
            if self.subjects == MAX_SUBJECTS || is_large || system::monotonic() > deadline {
                self.omitted.push(subject.clone());
                continue;
            }
            let images = render::around_the_change(pair, paper).map_err(|fault| Kind::Exception.because(fault))?;
            self.subjects += usize::from(images.iter().any(Option::is_some));
            for (when, image) in
                ["before", "after"].into_iter().zip(images).filter_map(|(when, image)| Some((when, image?)))
            {
                call::attach_image("image/png", &image)?;
                let name = subject.replace(|letter: char| !letter.is_alphanumeric(), "-");
                let file = folder.map(|folder| format!("{folder}/{name}-{when}.png"));
                let file = file.filter(|file| REPO.write(file, &image).is_ok());
                self.pictures.push(Picture { of: subject.clone(), when, file });
            }
        }
        Ok(())
    }
}

fn is_changed(paper: Paper, changed: &[String]) -> bool {
    let suffix = match paper {
        Paper::Sheet => ".kicad_sch",
        Paper::Board => ".kicad_pcb",
    };
    changed.iter().any(|path| path.ends_with(suffix))
}

fn commands(paper: Paper, design: &Design) -> Vec<Command> {
    let export = |shape, kind| cli::command(shape, &[kind, "export", "svg", "--exclude-drawing-sheet"]);
    match (paper, &design.project.schematic, &design.project.board) {
        (Paper::Sheet, Some(schematic), _) => {
            let options = ["--no-background-color", "--output=.drawings/sheets"];
            vec![export("draw_sheets", "sch").args(options).arg(format!("./{schematic}"))]
        }
        (Paper::Board, _, Some(board)) => Vec::from(SIDES.map(|(side, layers)| {
            let view =
                export("draw_board", "pcb").arg("--page-size-mode=2").args((side == "back").then_some("--mirror"));
            view.args([format!("--layers={layers}"), format!("--output=.drawings/{side}.svg"), format!("./{board}")])
        })),
        _ => Vec::new(),
    }
}

fn draw(commands: Vec<Command>, source: &copies::Source, deadline: Duration) -> Result<Drawings, Fault> {
    let Some(time) = deadline.saturating_sub(system::monotonic()).checked_div(commands.len() as u32) else {
        return Ok(Drawings::new());
    };
    let commands = Vec::from_iter(commands.into_iter().map(|command| command.timeout(time)));
    let (output, written) = copies::run(&commands, source)?;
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

//! Random ops of every kind, with rejects and accepts, checked against a model that is a flat list of lines.

use std::collections::{BTreeMap, BTreeSet};

use bulkhead_tests::docx::*;
use fastrand::Rng;
use serde_json::{Value, json};

use super::oracle::{Branch, Package, Verdict};
use super::session::*;

#[test]
fn rejecting_all_gives_the_original_and_accepting_all_the_expected_paragraphs() {
    let mut seen = BTreeMap::<&str, u32>::new();
    for seed in 0..10 {
        println!("seed {seed}");
        let mut game = Game::new(seed);
        for step in 1..=40 {
            let happened = if game.events.is_empty() || game.rng.u8(..4) > 0 { game.edit() } else { game.review() };
            *seen.entry(happened).or_default() += 1;
            if step == 25 {
                game.session.crash();
            }
            if step % 8 == 0 {
                game.check();
            }
        }
        for event in game.events.iter().rev().filter(|event| event.is_active) {
            game.session.reject(&event.result).ok();
        }
        assert!(unzip(&game.session.save()) == unzip(&game.session.original), "rejected edits left a trace");
    }
    let mut all = OPS.iter().chain(&["reject", "accept", "refusal"]);
    assert!(all.all(|kind| seen.get(kind).is_some_and(|count| *count >= 3)), "{seen:?}");
}

const THEM: &str = "Supplier counsel";
const OPS: [&str; 9] = [
    "comment",
    "resolve_revisions",
    "insert_paragraph",
    "delete_paragraph",
    "move_paragraph",
    "insert_row",
    "delete_row",
    "insert_text_after",
    "format_text",
];

#[derive(Clone)]
struct Line {
    id: String,
    text: String,
    /// What its "x" turns into if the other side's revisions are rejected.
    reverted: &'static str,
    comments: usize,
    /// Its indent, which tells whose look it has. The model does not follow that of a new cell.
    look: Option<String>,
    spot: Spot,
    is_deleted: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Spot {
    story: &'static str,
    row: Option<String>,
    /// The cell, or the stretch of the story, which keeps one blank paragraph if all others go.
    stretch: usize,
}

#[derive(Clone, Default)]
struct Model {
    lines: Vec<Line>,
    deleted_rows: BTreeSet<String>,
    verdict: Option<Verdict>,
}

struct Event {
    op: &'static str,
    node: String,
    target: String,
    after: bool,
    text: String,
    row: Option<String>,
    is_active: bool,
    result: Value,
}

struct Game {
    rng: Rng,
    session: Session,
    source: Model,
    events: Vec<Event>,
}

impl Model {
    /// `None` if the event cannot apply.
    fn apply(&mut self, event: &Event) -> Option<()> {
        let find = |lines: &[Line], id: &str| lines.iter().position(|line| line.id == id);
        let index = if event.op == "resolve_revisions" { 0 } else { find(&self.lines, &event.node)? };
        let line = self.lines[index].clone();
        let is_enclosed = |line: &Line| line.spot.row.as_ref().is_some_and(|row| self.deleted_rows.contains(row));
        let fits = match event.op {
            "insert_paragraph" => !is_enclosed(&line),
            "resolve_revisions" => self.verdict.is_none(),
            "insert_row" => line.spot.row == event.row,
            "delete_row" => line.spot.row == event.row && !line.is_deleted,
            _ => !line.is_deleted,
        };
        fits.then_some(())?;
        let new = Line {
            id: event.result["node_id"].as_str().unwrap_or_default().into(),
            comments: 0,
            text: event.text.clone(),
            is_deleted: false,
            ..line.clone()
        };
        let in_row = |other: &Line| other.spot.row == line.spot.row;
        match event.op {
            "insert_paragraph" => self.lines.insert(index + usize::from(event.after), new),
            "delete_paragraph" => self.lines[index].is_deleted = true,
            "move_paragraph" => {
                let target = find(&self.lines, &event.target).filter(|target| !is_enclosed(&self.lines[*target]))?;
                let spot = self.lines[target].spot.clone();
                // A deleted line stays behind, so that an emptied cell is still known.
                self.lines[index] = Line { id: String::new(), is_deleted: true, comments: 0, ..line.clone() };
                self.lines.insert(target + usize::from(event.after), Line { spot, ..line });
            }
            "insert_row" => {
                let at = match event.after {
                    true => self.lines.iter().rposition(in_row)? + 1,
                    false => self.lines.iter().position(in_row)?,
                };
                let cell = |stretch: usize| Line {
                    id: string(&event.result["cell_ids"][stretch]),
                    look: None,
                    spot: Spot { story: line.spot.story, row: Some(new.id.clone()), stretch },
                    ..new.clone()
                };
                self.lines.splice(at..at, [cell(0), cell(1)]);
            }
            "delete_row" => {
                self.lines.iter_mut().filter(|other| in_row(other)).for_each(|other| other.is_deleted = true);
                self.deleted_rows.extend(line.spot.row);
            }
            "insert_text_after" => self.lines[index].text += &event.text,
            "comment" => self.lines[index].comments += 1,
            "resolve_revisions" if event.after => self.verdict = Some(Verdict::Accept),
            "resolve_revisions" => {
                self.verdict = Some(Verdict::Reject);
                self.lines.iter_mut().for_each(|line| line.text = line.text.replace('x', line.reverted));
            }
            _ => {}
        }
        Some(())
    }

    fn live(&self) -> Vec<&Line> {
        self.lines.iter().filter(|line| !line.is_deleted).collect()
    }
}

impl Game {
    fn new(seed: u64) -> Self {
        let mut source = Model::default();
        let mut lines = |count, story, row: Option<&str>, stretch| {
            let line = |_| {
                let number = source.lines.len() as u32 + 1;
                let (spot, look) = (Spot { story, row: row.map(Into::into), stretch }, Some(number.to_string()));
                let kind = (number as usize + seed as usize) % 5;
                let (text, reverted) = (format!("s{number}x"), ["x", "x", "", "x", "yx"][kind]);
                source.lines.push(Line {
                    id: String::new(),
                    text,
                    reverted,
                    comments: 0,
                    look,
                    spot,
                    is_deleted: false,
                });
                let last = match kind {
                    0 => link("x"),
                    1 => field("REF term", "x"),
                    2 => inserted(number, THEM, "x"),
                    3 => bookmark(number, &bold("x")),
                    _ => deleted(number, THEM, "y") + &run("x"),
                };
                paragraph(&[
                    &format!(r#"<w:pPr><w:ind w:left="{number}"/></w:pPr>"#),
                    &run(&format!("s{number}")),
                    &last,
                ])
            };
            (0..count).map(line).collect::<String>()
        };
        let mut body = lines(3, "body", None, 0) + &table(&[&["a0", "a1"], &["b0", "b1"]]);
        for (row, cell) in [("a", 0), ("a", 1), ("b", 0), ("b", 1)] {
            body = body.replace(&plain(&format!("{row}{cell}")), &lines(cell + 1, "body", Some(row), cell));
        }
        body += &lines(2, "body", None, 1);
        let footer = paragraph(&[&text_box(&lines(2, "box", None, 0))]);
        let session = Session::open(&Docx::new(body).footer(&footer).bytes());
        let nodes = session.nodes().into_iter().filter(|node| node["preview"] != "");
        source.lines.iter_mut().zip(nodes).for_each(|(line, node)| line.id = string(&node["node_id"]));
        Self { rng: Rng::with_seed(seed), session, source, events: Vec::new() }
    }

    fn expected(&self) -> Option<Model> {
        let mut model = self.source.clone();
        self.events.iter().filter(|event| event.is_active).try_for_each(|event| model.apply(event)).map(|()| model)
    }

    fn edit(&mut self) -> &'static str {
        let (model, op) = (self.expected().unwrap(), OPS[self.rng.usize(..OPS.len())]);
        let lines = model.live().into_iter().filter(|line| !op.ends_with("row") || line.spot.row.is_some());
        let Some(line) = self.rng.choice(lines.collect::<Vec<_>>()) else { return "nothing" };
        let others =
            model.live().into_iter().filter(|other| other.id != line.id && other.spot.story == line.spot.story);
        let Some(target) = self.rng.choice(others.collect::<Vec<_>>()) else { return "nothing" };
        let (after, text) = (self.rng.bool(), format!("n{}", self.events.len()));
        let position = if after { "after" } else { "before" };
        let fields = match op {
            "insert_paragraph" => json!({"text": text, "position": position}),
            "insert_row" => json!({"cells": [text, text], "position": position}),
            "move_paragraph" => json!({"target_id": target.id, "position": position}),
            "format_text" => json!({"bold": true}),
            _ => json!({"text": text}),
        };
        println!("{op} {} {fields}", line.id);
        let outcome = match op {
            "comment" if line.spot.story == "box" => return "nothing",
            "comment" => self.session.call(op, json!({"node_id": line.id, "text": text})),
            "resolve_revisions" if model.verdict.is_some() => return "nothing",
            "resolve_revisions" => {
                self.session.call(op, json!({"action": if after { "accept" } else { "reject" }, "all": true}))
            }
            _ => self.session.edit(op, &line.id, fields),
        };
        let result = outcome.ok();
        let (node, target, row) = (line.id.clone(), target.id.clone(), line.spot.row.clone());
        self.events.push(Event { op, node, target, after, text, row, is_active: true, result });
        op
    }

    fn review(&mut self) -> &'static str {
        let rejected = self.events.iter().position(|event| !event.is_active).filter(|_| self.rng.u8(..3) == 0);
        let index = rejected.unwrap_or_else(|| self.rng.usize(..self.events.len()));
        let tool = if self.events[index].is_active { "reject" } else { "accept" };
        println!("{tool} {}", index + 1);
        let outcome = self.session.call(tool, json!({"op_id": self.events[index].result["op_id"]}));
        self.events[index].is_active ^= true;
        if self.expected().is_some() {
            outcome.ok();
            return tool;
        }
        outcome.refusal("dependent_change");
        self.events[index].is_active ^= true;
        "refusal"
    }

    fn check(&self) {
        let model = self.expected().unwrap();
        let texts: Vec<_> = model.live().iter().map(|line| line.text.clone()).collect();
        let without_blanks = |texts: Vec<String>| texts.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>();
        assert_eq!(without_blanks(self.session.lines()), texts);

        let spots = model.lines.iter().map(|line| &line.spot);
        let mut emptied: BTreeSet<_> =
            spots.filter(|spot| !spot.row.iter().any(|row| model.deleted_rows.contains(row))).collect();
        emptied.retain(|spot| model.live().iter().all(|line| line.spot != **spot));
        let original = Package::read(&self.session.original);
        let saved =
            self.session.save_based_on(&model.verdict.map_or(original.clone(), |it| original.resolved(THEM, it)));
        let anchors = model.lines.iter().filter(|line| !line.is_deleted || line.text.starts_with('s'));
        assert_eq!(saved.comments().len(), anchors.map(|line| line.comments).sum::<usize>());
        let (accepted, clean) = (saved.resolved(AUTHOR, Verdict::Accept), Package::read(&self.session.save_clean()));
        for branch in [Branch::Choice, Branch::Fallback] {
            assert_eq!(clean.texts(branch), accepted.texts(branch));
            assert_eq!(without_blanks(accepted.texts(branch)), texts);
            assert_eq!(accepted.texts(branch).len(), texts.len() + emptied.len() + 1, "one blank holds the text box");
        }
        for (text, look) in accepted.looks("w:ind", "w:left") {
            let expected = model.live().iter().find(|line| line.text == text).and_then(|line| line.look.as_deref());
            assert!(expected.is_none() || look == expected, "{text} has the look of {look:?}, not {expected:?}");
        }
    }
}

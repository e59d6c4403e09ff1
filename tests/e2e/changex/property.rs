//! Random edits, rejects and accepts, checked against a model that only replaces strings.
//! No character occurs twice, so each edit has one possible place, whichever others are active.

use bulkhead_tests::docx::*;
use fastrand::Rng;
use serde_json::Value;

use super::journal::assert_chain;
use super::oracle::{Branch, Package, Verdict};
use super::session::*;

#[test]
fn rejecting_all_gives_the_original_and_accepting_all_the_expected_text() {
    let mut seen = Tally::default();
    for seed in 0..16 {
        println!("seed {seed}");
        let mut game = Game::new(seed);
        for step in 1..=60 {
            if game.events.is_empty() || game.source.rng.u8(..3) > 0 {
                game.edit();
            } else {
                game.review(&mut seen);
            }
            if step == 40 {
                game.session.crash();
            }
            if step % 20 == 0 {
                game.check_saved();
            }
        }
        assert_chain(&game.session.records());
        for event in game.events.iter().rev().filter(|event| event.is_active) {
            game.session.reject(&event.result).ok();
        }
        assert!(unzip(&game.session.save()) == unzip(&game.session.original), "rejected edits left a trace");
    }
    assert!(seen.rejects > 20 && seen.accepts > 5 && seen.refusals > 20, "{seen:?}");
}

#[derive(Debug, Default)]
struct Tally {
    rejects: u32,
    accepts: u32,
    refusals: u32,
}

struct Game {
    source: Source,
    session: Session,
    ids: Vec<String>,
    /// Each paragraph's text in the source.
    texts: Vec<String>,
    events: Vec<Event>,
}

/// Replaces `old` with `new`, or appends `new` if `old` is empty.
struct Event {
    paragraph: usize,
    old: String,
    new: String,
    is_active: bool,
    result: Value,
}

impl Game {
    fn new(seed: u64) -> Self {
        let mut source =
            Source { rng: Rng::with_seed(seed), count: 0, special: vec!['&', '<', '>', '"', ' ', '\u{a0}'] };
        let boxed = paragraph(&[&source.content(), &text_box(&paragraph(&[&source.content()])), &source.content()]);
        let document = Docx::new(boxed + &paragraph(&[&source.content()])).footer(&paragraph(&[&source.content()]));
        source.special.extend(['\t', '\n']);
        let session = Session::open(&document.bytes());
        let texts = Package::read(&session.original).texts(Branch::Choice);
        Self { source, ids: session.ids(), session, texts, events: Vec::new() }
    }

    /// `None` if an active event cannot find its text.
    fn expected(&self) -> Option<Vec<String>> {
        let mut texts = self.texts.clone();
        for event in self.events.iter().filter(|event| event.is_active) {
            let text = &mut texts[event.paragraph];
            let start = if event.old.is_empty() { text.len() } else { text.find(&event.old)? };
            text.replace_range(start..start + event.old.len(), &event.new);
        }
        Some(texts)
    }

    fn edit(&mut self) {
        let paragraph = self.source.rng.usize(..self.ids.len());
        let letters: Vec<_> = self.expected().unwrap()[paragraph].chars().collect();
        let most = (letters.len() / 2).min(8);
        if most == 0 {
            return;
        }
        let length = self.source.rng.usize(1..=most);
        let start = self.source.rng.usize(..=letters.len() - length);
        let (id, old) = (&self.ids[paragraph], String::from_iter(&letters[start..start + length]));
        let text = self.source.text(most);
        let (outcome, new, old) = match self.source.rng.u8(..8) {
            0..3 => (self.session.replace(id, &old, &text), text, old),
            3..5 => (self.session.delete(id, &old), String::new(), old),
            5..7 => (self.session.insert(id, Some(&old), &text), format!("{old}{text}"), old),
            _ => (self.session.insert(id, None, &text), text, String::new()),
        };
        println!("{id}: {old:?} becomes {new:?}");
        self.events.push(Event { paragraph, old, new, is_active: true, result: outcome.ok() });
        assert_eq!(self.session.text(id), self.expected().unwrap()[paragraph]);
    }

    fn review(&mut self, seen: &mut Tally) {
        let index = self.source.rng.usize(..self.events.len());
        let Event { paragraph, is_active, ref result, .. } = self.events[index];
        println!("{} {}", if is_active { "reject" } else { "accept" }, result["seq"]);
        let outcome = if is_active { self.session.reject(result) } else { self.session.accept(result) };
        self.events[index].is_active = !is_active;
        if self.expected().is_some() {
            outcome.ok();
            *(if is_active { &mut seen.rejects } else { &mut seen.accepts }) += 1;
        } else {
            outcome.refusal("dependent_change");
            self.events[index].is_active = is_active;
            seen.refusals += 1;
        }
        assert_eq!(self.session.text(&self.ids[paragraph]), self.expected().unwrap()[paragraph]);
    }

    fn check_saved(&self) {
        let accepted = self.session.save_intact().resolved(AUTHOR, Verdict::Accept);
        for branch in [Branch::Choice, Branch::Fallback] {
            assert_eq!(accepted.texts(branch), self.expected().unwrap());
        }
        assert_eq!(accepted.all("w:fldChar").len() % 3, 0, "a field was cut apart");
    }
}

/// Makes text and markup of characters that it has not used yet.
struct Source {
    rng: Rng,
    count: u32,
    special: Vec<char>,
}

impl Source {
    fn content(&mut self) -> String {
        (0..8).map(|_| self.piece()).collect()
    }

    fn piece(&mut self) -> String {
        let (text, id) = (self.text(5), self.count);
        match self.rng.u8(..9) {
            0 => bold(&text),
            1 => link(&text),
            2 => field("REF term", &text),
            3 => bookmark(id, &run(&text)),
            4 => inserted(id, "Supplier counsel", &text),
            5 => deleted(id, "Supplier counsel", &text),
            6 => content_control(&run(&text)),
            _ => run(&text),
        }
    }

    fn text(&mut self, most: usize) -> String {
        (0..self.rng.usize(1..=most)).map(|_| self.letter()).collect()
    }

    fn letter(&mut self) -> char {
        self.count += 1;
        let special = if self.rng.u8(..30) == 0 { self.special.pop() } else { None };
        // Half of the ideographs lie outside the Basic Multilingual Plane.
        special.unwrap_or_else(|| char::from_u32(self.count + if self.rng.bool() { 0x4e00 } else { 0x20000 }).unwrap())
    }
}

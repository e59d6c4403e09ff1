//! Knows a paragraph again in another version of its document. Ids cannot: most count paragraphs from the top.

use std::collections::{HashMap, HashSet};

use crate::docx::Docx;
use crate::journal::{Landmark, sha256};
use crate::redline::Redline;

/// How many characters of a paragraph, and of each neighbour, are kept.
const OWN_LENGTH: usize = 240;
const NEIGHBOUR_LENGTH: usize = 80;
/// How many paragraphs to each side are looked at.
const REACH: usize = 6;
/// The share of words that two versions of a paragraph have in common at least.
const ALIKE: f32 = 0.5;
/// A text of this many characters is unlikely to turn up twice by chance.
pub const DISTINCTIVE: usize = 20;

/// The landmarks of all of a document's paragraphs, by node.
pub struct Survey {
    landmarks: Vec<Landmark>,
    by_digest: HashMap<String, Vec<usize>>,
}

impl Landmark {
    /// A paragraph of the source is described as the source has it, and a new one as it is now.
    pub fn of(redline: &Redline, node: usize) -> Self {
        let text =
            |node| if node < redline.docx.nodes.len() { redline.source() } else { redline }.paragraph(node).shown();
        Self::among(&redline.docx, node, text)
    }

    /// Whether this could be its whole text.
    pub fn begins(&self, text: &str) -> bool {
        start(text, OWN_LENGTH) == self.start
    }

    fn among(docx: &Docx, node: usize, text: impl Fn(usize) -> String) -> Self {
        let count = docx.nodes.len();
        let side = |step: isize| {
            let nodes = (1..=REACH as isize).map_while(|distance| {
                node.checked_add_signed(step * distance).filter(|it| *it < count && node < count)
            });
            nodes.map(&text).collect::<Vec<_>>()
        };
        let (own, sides) = (text(node), [side(-1), side(1)]);
        let gaps = sides.each_ref().map(|side| side.iter().take_while(|text| text.trim().is_empty()).count());
        let [previous, next] =
            [0, 1].map(|side| start(sides[side].get(gaps[side]).map_or("", String::as_str), NEIGHBOUR_LENGTH));
        let element = (node < count).then(|| docx.copies_of(node).next()).flatten();
        Self {
            paragraph_id: element.and_then(|it| it.attribute("paraId")).map(Into::into),
            digest: digest(&own),
            start: start(&own, OWN_LENGTH),
            previous,
            next,
            gaps,
            surroundings: sides.map(|side| digest(&side.join("\n"))),
            position: (node, count),
        }
    }
}

impl Survey {
    /// `texts` has that of each node.
    pub fn of(docx: &Docx, texts: &[String]) -> Self {
        let landmarks: Vec<_> =
            (0..texts.len()).map(|node| Landmark::among(docx, node, |node| texts[node].clone())).collect();
        let mut by_digest = HashMap::<_, Vec<_>>::new();
        landmarks.iter().enumerate().for_each(|(node, it)| by_digest.entry(it.digest.clone()).or_default().push(node));
        Self { landmarks, by_digest }
    }

    pub fn is_unchanged(&self, node: usize, wanted: &Landmark) -> bool {
        self.landmarks[node].digest == wanted.digest
    }

    pub fn is_gone(&self, wanted: &Landmark) -> bool {
        self.is_closed_up(wanted) && !self.by_digest.contains_key(&wanted.digest)
    }

    /// Whether its neighbours now follow each other.
    fn is_closed_up(&self, wanted: &Landmark) -> bool {
        let is = |found: &Landmark, text: &str| !text.is_empty() && start(&found.start, NEIGHBOUR_LENGTH) == text;
        let closes = |it: &Landmark| {
            is(it, &wanted.next) && it.previous == wanted.previous || is(it, &wanted.previous) && it.next == wanted.next
        };
        self.landmarks.iter().any(|it| it.digest != wanted.digest && closes(it))
    }

    /// Absent unless one paragraph is clearly the one.
    pub fn find(&self, wanted: &Landmark) -> Option<usize> {
        let same = self.by_digest.get(&wanted.digest).map_or(&[][..], Vec::as_slice);
        // Each test narrows down those that passed the one before.
        let tests: [fn(&Landmark, &Landmark) -> bool; 5] = [
            |a, b| (&a.previous, &a.next) == (&b.previous, &b.next),
            |a, b| a.gaps == b.gaps,
            |a, b| a.surroundings[0] == b.surroundings[0] || a.surroundings[1] == b.surroundings[1],
            |a, b| a.surroundings == b.surroundings,
            |a, b| a.position == b.position,
        ];
        let is_named =
            |node: usize| wanted.paragraph_id.is_some() && self.landmarks[node].paragraph_id == wanted.paragraph_id;
        if let [node] = same.iter().filter(|node| is_named(**node)).collect::<Vec<_>>()[..] {
            return Some(*node);
        }
        let mut left = same.to_vec();
        for test in tests {
            left.retain(|node| test(&self.landmarks[*node], wanted));
            if let [node] = left[..] {
                return Some(node);
            }
        }
        let own_words = words(&wanted.start);
        let score = |(node, found): (usize, &Landmark)| {
            let is_named = found.paragraph_id.is_some() && found.paragraph_id == wanted.paragraph_id;
            let own =
                if found.digest == wanted.digest { 1.0 } else { 0.9 * likeness(&own_words, &words(&found.start)) };
            if !is_named && own < 0.9 * ALIKE {
                return None;
            }
            let beside = [(&found.previous, &wanted.previous), (&found.next, &wanted.next)];
            let beside = beside.map(|(found, wanted)| likeness(&words(found), &words(wanted)));
            let support: f32 = beside.iter().filter(|it| **it >= ALIKE).sum();
            (is_named || support > 0.0).then_some((2.0 * own + support + if is_named { 4.0 } else { 0.0 }, node))
        };
        let mut scores: Vec<_> = self.landmarks.iter().enumerate().filter_map(score).collect();
        scores.sort_by(|a, b| b.0.total_cmp(&a.0));
        // It was then deleted or moved, and a look-alike must not be taken for it.
        let is_closed_up = self.is_closed_up(wanted);
        match (&scores[..], same) {
            ([(_, node), ..], _) if is_closed_up && !is_named(*node) => None,
            ([(best, _), (second, _), ..], _) if best - second < 0.15 => None,
            ([(_, node), ..], _) => Some(*node),
            ([], [node]) if !is_closed_up && wanted.start.chars().count() >= DISTINCTIVE => Some(*node),
            _ => None,
        }
    }
}

pub fn digest(text: &str) -> String {
    sha256(text.as_bytes())[..16].into()
}

fn start(text: &str, length: usize) -> String {
    text.chars().take(length).collect()
}

/// Scripts without spaces count by character.
fn words(text: &str) -> HashSet<&str> {
    let stretches = text.split_inclusive(|it: char| it.is_whitespace() || it > '\u{2E7F}');
    stretches.map(str::trim).filter(|word| !word.is_empty()).collect()
}

fn likeness(one: &HashSet<&str>, other: &HashSet<&str>) -> f32 {
    match one.len() + other.len() {
        0 => 1.0,
        total => 2.0 * one.intersection(other).count() as f32 / total as f32,
    }
}

//! Which revisions of a file that we sent are still pending in the one that came back.
//!
//! Ids, names and dates cannot tell: programs change them, and anyone can type them.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::ops::Range;

use crate::docx::{Docx, Element, ElementId, Pending, PendingKind, Tag, Verdict, Verdicts, plain_text};

/// How many characters before a revision tell it from others with the same text.
const LEAD: usize = 24;

type Place = (usize, ElementId);

pub struct Survivors {
    sent: HashSet<Place>,
    received: HashSet<Place>,
    /// In a note that was moved with its paragraph, and so is there twice with all its revisions.
    copies: HashSet<Place>,
    verdicts: Vec<Verdicts>,
}

struct Mark<'a> {
    place: Place,
    revision: usize,
    element: Element<'a>,
    /// Programs turn moves into deletions and insertions, and back.
    kind: (Tag, &'a str),
    text: String,
}

impl Survivors {
    pub fn between(sent_file: &Docx, received_file: &Docx) -> Self {
        let (old, new) = (marks(sent_file), marks(received_file));
        let (mut sent, mut received, mut same) = (HashSet::new(), HashSet::new(), HashMap::<_, Vec<_>>::new());
        new.iter().for_each(|mark| same.entry(mark.key()).or_default().push(mark));
        // Under another name, only all of a revision is the same. A part may be their own change of the same words.
        let mut revisions = BTreeMap::<_, Vec<_>>::new();
        old.iter().for_each(|mark| revisions.entry(mark.revision).or_default().push((mark, mark.key())));
        for is_renamed in [false, true] {
            for marks in
                revisions.values().filter(|it| it.iter().all(|(it, _)| !sent.contains(&it.place))).collect::<Vec<_>>()
            {
                let mut pairs = Vec::new();
                for (mark, key) in marks {
                    let fits =
                        |it: &&&Mark| !received.contains(&it.place) && (is_renamed || it.author() == mark.author());
                    let found = same.get(key).into_iter().flatten().find(fits).map(|it| it.place);
                    received.extend(found);
                    pairs.extend(found.map(|found| (mark.place, found)));
                }
                match is_renamed && pairs.len() < marks.len() {
                    true => pairs.iter().for_each(|(_, found)| _ = received.remove(found)),
                    false => sent.extend(pairs.iter().map(|(place, _)| *place)),
                }
            }
        }
        // The rest may have been cut or joined, or the text before them changed.
        let minutes: HashSet<_> = old.iter().map(|it| (it.author(), it.minute())).collect();
        let mut left = HashMap::<_, Remnants>::new();
        old.iter()
            .filter(|it| !sent.contains(&it.place))
            .for_each(|it| left.entry((it.kind, it.author())).or_default().add(it));
        for mark in new.iter().filter(|it| it.minute().is_none() || minutes.contains(&(it.author(), it.minute()))) {
            let remnants = left.get_mut(&(mark.kind, mark.author())).filter(|_| !received.contains(&mark.place));
            if let Some(places) = remnants.and_then(|it| it.take(&mark.text)) {
                sent.extend(places);
                received.insert(mark.place);
            }
        }
        let kept: HashSet<_> =
            new.iter().filter(|it| received.contains(&it.place)).filter_map(Mark::key_in_note).collect();
        let copies = new.iter().filter(|it| it.key_in_note().is_some_and(|key| kept.contains(&key)));
        let copies = copies.map(|it| it.place).collect();
        let mut verdicts = vec![Verdicts::default(); received_file.parts.len()];
        for Mark { place, element, .. } in new {
            let verdict = if received.contains(&place) { Verdict::Accept } else { Verdict::Reject };
            verdicts[place.0].0.insert(element.span().start, verdict);
        }
        Self { sent, received, copies, verdicts }
    }

    /// Whether any of a revision that we sent is left.
    pub fn has(&self, sent: &Pending) -> bool {
        sent.elements.iter().any(|id| self.sent.contains(&(sent.part, *id)))
    }

    /// For a revision that we sent. Programs drop the record of a change to a table or a section, which decides nothing.
    pub fn is_lost(&self, sent: &Pending, file: &Docx) -> bool {
        let is_kept_by_all = |it: Element| it.tag() != Tag::Annotation && it.tag().is_annotation();
        // LibreOffice keeps only the deletion of a text that was both inserted and deleted.
        let is_struck =
            |it: Element| it.outermost(Tag::Run).all(|run| run.parent().is_some_and(|it| it.tag() == Tag::Deletion));
        let is_moot = sent.kind == PendingKind::Insertion && elements(sent, file).all(is_struck);
        !is_moot && !self.has(sent) && sent.part_of.is_none() && elements(sent, file).any(is_kept_by_all)
    }

    pub fn is_new_text(&self, received: &Pending, file: &Docx) -> bool {
        let has_text = |it: &Element| it.outermost(Tag::Text).next().is_some();
        let mut places = elements(received, file).filter(has_text).map(|it| (received.part, it.id));
        places.any(|place| !self.received.contains(&place) && !self.copies.contains(&place))
    }

    pub fn new_authors<'a>(&self, received: &'a Docx) -> HashSet<&'a str> {
        received.revisions().iter().filter(|it| self.is_new_text(it, received)).map(|it| &*it.author).collect()
    }

    /// Those that accept the revisions which came back, and reject the new ones.
    pub fn verdicts(&self) -> Vec<Verdicts> {
        self.verdicts.clone()
    }
}

pub fn verdicts(docx: &Docx, verdict: impl Fn(&Pending) -> Verdict) -> Vec<Verdicts> {
    let mut verdicts = vec![Verdicts::default(); docx.parts.len()];
    for pending in docx.revisions().iter().filter(|it| it.part < docx.parts.len()) {
        let verdict = verdict(pending);
        verdicts[pending.part].0.extend(elements(pending, docx).map(|it| (it.span().start, verdict)));
    }
    verdicts
}

fn elements<'a>(pending: &'a Pending, docx: &'a Docx) -> impl Iterator<Item = Element<'a>> {
    docx.parts.get(pending.part).into_iter().flat_map(|part| pending.elements.iter().map(|id| part.xml.get(*id)))
}

fn marks(docx: &Docx) -> Vec<Mark<'_>> {
    let all = docx.revisions().iter().enumerate();
    let all = all.flat_map(|(index, pending)| elements(pending, docx).map(move |it| ((index, pending.part), it)));
    let marks = all.filter(|(_, it)| !it.local_name().contains("Range")).map(|((revision, part), element)| {
        let holder = element.parent().map(Element::local_name).filter(|it| it.ends_with("Pr")).unwrap_or_default();
        let run =
            element.ancestors().nth(1).filter(|it| it.tag() == Tag::Run && element.tag() == Tag::RunPropertiesChange);
        let text = run.unwrap_or(element).outermost(Tag::Text).map(plain_text).collect();
        Mark { place: (part, element.id), revision, element, kind: (element.tag(), holder), text }
    });
    let mut marks: Vec<_> = marks.collect();
    marks.sort_by_key(|mark| mark.place);
    marks
}

impl Mark<'_> {
    fn key(&self) -> ((Tag, &str), &str, String) {
        (self.kind, &self.text, self.lead())
    }

    /// The same for a revision in a note and for its twin in a copy of that note.
    fn key_in_note(&self) -> Option<(Tag, [String; 4])> {
        let note = self.element.ancestors().find(|it| matches!(it.local_name(), "footnote" | "endnote"))?;
        let whole = note.outermost(Tag::Text).map(plain_text).collect();
        Some((self.kind.0, [whole, self.author(), self.lead(), self.text.clone()]))
    }

    /// The text before it in its paragraph. For properties, the start of the text that they belong to.
    fn lead(&self) -> String {
        let in_run = [self.element]
            .into_iter()
            .chain(self.element.ancestors())
            .take_while(|it| it.tag() != Tag::Paragraph)
            .last();
        let texts = |it: Element| it.outermost(Tag::Text).map(plain_text).collect::<String>();
        match in_run.filter(|it| it.tag() != Tag::ParagraphProperties && it.parent().is_some()) {
            Some(child) => {
                child.siblings(false).flat_map(|it| texts(it).chars().rev().collect::<Vec<_>>()).take(LEAD).collect()
            }
            None => {
                let owner = self
                    .element
                    .ancestors()
                    .find(|it| matches!(it.tag(), Tag::Paragraph | Tag::Cell | Tag::Row | Tag::Table));
                let characters = owner
                    .into_iter()
                    .flat_map(|it| it.outermost(Tag::Text))
                    .flat_map(|it| plain_text(it).chars().collect::<Vec<_>>());
                characters.take(LEAD).collect()
            }
        }
    }

    fn author(&self) -> String {
        self.element.attribute("author").unwrap_or_default().into()
    }

    /// Word drops the seconds.
    fn minute(&self) -> Option<String> {
        Some(self.element.attribute("date")?.chars().take("2026-01-01T12:00".len()).collect())
    }
}

/// The revisions of one kind and author that did not come back as they were, with their texts in one string.
#[derive(Default)]
struct Remnants {
    text: String,
    spans: Vec<(Range<usize>, Place)>,
    without_text: VecDeque<Place>,
    /// Where the last find ended.
    done: usize,
}

impl Remnants {
    fn add(&mut self, mark: &Mark) {
        match mark.text.len() {
            0 => self.without_text.push_back(mark.place),
            length => self.spans.push((self.text.len()..self.text.len() + length, mark.place)),
        }
        self.text += &mark.text;
    }

    /// Those that a revision with this text is made of.
    fn take(&mut self, text: &str) -> Option<Vec<Place>> {
        if text.is_empty() {
            return self.without_text.pop_front().map(|place| vec![place]);
        }
        let start = self.text[self.done..].find(text).map(|at| self.done + at).or_else(|| self.text.find(text))?;
        self.done = start + text.len();
        let later = self.spans[self.spans.partition_point(|(span, _)| span.end <= start)..].iter();
        Some(later.take_while(|(span, _)| span.start < self.done).map(|(_, place)| *place).collect())
    }
}

//! A session without the host, for `fuzz/` and for the tests of what it found.

use std::io::Write;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::docx::Docx;
use crate::journal::{self, Event, Header, Journal, Record};
use crate::outline::Outline;
use crate::page::MAX_PAGE;
use crate::redline::Edition;
use crate::refusal::Refusal;
use crate::review::Report;
use crate::session::Session;

pub struct Opened(Session);

impl Opened {
    pub fn new(docx: &[u8], journal: &[u8]) -> Result<Self, Refusal> {
        let journal = Journal::parse(journal)?;
        Ok(Self(Session::new(Docx::open(docx.into())?.into(), journal, |_| jiff::tz::Offset::UTC)))
    }

    pub fn texts(&self) -> Vec<String> {
        let redline = &self.0.redline;
        redline.nodes().into_iter().map(|node| redline.paragraph(node).shown()).collect()
    }

    pub fn save(&self, is_clean: bool) -> Result<Vec<u8>, Refusal> {
        Ok(self.0.save(None, if is_clean { Edition::Clean } else { Edition::Redline })?.bytes)
    }

    /// Makes the outline and both reports, and returns the one in HTML.
    pub fn review(&self) -> Result<String, Refusal> {
        Outline::page(&self.0.redline, None, MAX_PAGE, false);
        let report = Report::new(&self.0, "sample.docx", None);
        report.markdown();
        report.html(self.0.save(None, Edition::Redline)?)
    }
}

/// A sealed journal. A step with a `type` is a review, and any other an op, whose id is its number from 1.
pub fn journal(steps: &[Value]) -> Vec<u8> {
    let (mut seal, mut prev_hash) = (String::new(), None);
    let mut lines = journal::line(&Header::new("sample.docx", "", String::new(), String::new()), &mut seal);
    for (seq, step) in (1..).zip(steps) {
        if step.get("type").is_some() {
            lines += &journal::line(step, &mut seal);
            continue;
        }
        let event = json!({
            "op_id": seq.to_string(), "seq": seq, "ts": "2026-01-02T03:04:05Z", "op_schema_version": "0.3",
            "provenance": {}, "target": {"node_id": "root", "node_kind": "document"},
            "op": step, "hash": "", "prev_hash": prev_hash, "author": "Counsel", "rules": "drafting",
        });
        let mut event = Event::deserialize(event).expect("it has the fields of an event");
        event.hash = journal::event_hash(&event);
        prev_hash = Some(event.hash.clone());
        lines += &journal::line(&Record::Op(event.into()), &mut seal);
    }
    lines.into()
}

pub fn zip<'a>(files: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut archive = rawzip::ZipArchiveWriter::new(&mut bytes);
    for (name, data) in files {
        let (mut entry, config) = archive.new_file(name).start().expect("the name is short");
        let mut writer = config.wrap(&mut entry);
        writer.write_all(data).expect("writing to memory cannot fail");
        let (_, descriptor) = writer.finish().expect("writing to memory cannot fail");
        entry.finish(descriptor).expect("writing to memory cannot fail");
    }
    archive.finish().expect("writing to memory cannot fail");
    bytes
}

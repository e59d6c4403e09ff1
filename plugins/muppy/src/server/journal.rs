use std::collections::BTreeMap;

use serde_json::Map;

use super::odoo::{Odoo, Record, Search, record_id};
use crate::fault::{Code, Result};
use crate::model::{EntryDetails, EntryKind, Heading, JournalEntry, summary};

/// The model of Muppy's config journal, and its fields.
pub struct Journal<'a> {
    pub model: &'a str,
    pub release: &'a str,
    pub kind: &'a str,
    pub summary: &'a str,
    pub message: &'a str,
    pub helm_output: Option<&'a str>,
    pub time: &'a str,
    pub kinds: &'a BTreeMap<String, EntryKind>,
}

impl Journal<'_> {
    pub fn entries(&self, odoo: &Odoo, release: &Record, limit: usize) -> Result<Vec<JournalEntry>> {
        let records = odoo.search(self.search(release).newest(limit))?;
        let entries = records.iter().map(|record| {
            let has_details =
                self.helm_output.into_iter().chain([self.message]).any(|field| record.text(field).is_some());
            Ok(JournalEntry { heading: self.heading(record)?, has_details })
        });
        entries.collect()
    }

    pub fn entry(&self, odoo: &Odoo, release: &Record, id: &str) -> Result<Option<EntryDetails>> {
        let Some(id) = record_id(id) else { return Ok(None) };
        let Some(record) = odoo.search(self.search(release).equal("id", id))?.pop() else { return Ok(None) };
        Ok(Some(EntryDetails {
            heading: self.heading(&record)?,
            full_message: record.text(self.message).or_else(|| record.text(self.summary)).unwrap_or_default(),
            helm_output: self.helm_output.and_then(|field| record.text(field)),
            k8s_events: None,
            debug_info: Map::from_iter([("muppy_type".into(), record.text(self.kind).into())]),
        }))
    }

    fn search(&self, release: &Record) -> Search<'_> {
        let search = Search::new(self.model).equal(self.release, release.id());
        search.fields(&[self.time, self.kind, self.summary, self.message]).fields(self.helm_output.as_slice())
    }

    fn heading(&self, record: &Record) -> Result<Heading> {
        let kind = record.text(self.kind).unwrap_or_default();
        let as_named = || serde_json::from_value(kind.to_lowercase().into()).ok();
        let timestamp = record.time(self.time).ok_or_else(|| {
            let message =
                format!("The journal's field `{}` holds no time. Set settings.journal.time_field.", self.time);
            Code::NotConfigured.because(message)
        })?;
        Ok(Heading {
            id: record.id().to_string(),
            timestamp,
            kind: self.kinds.get(&kind).copied().or_else(as_named).unwrap_or(EntryKind::Info),
            summary: summary(&record.text(self.summary).unwrap_or_default()),
        })
    }
}

//! Passes over lines by their text alone, which takes a small part of the time of parsing and hashing them.
//! It may let through a record that is not wanted, and never drops one that is.

use std::ops::Range;

use aho_corasick::AhoCorasick;
use anyhow::Result;
use bulkhead_sys::terminal::harmless_json;
use jiff::Timestamp;
use memchr::memmem::Finder;

#[derive(Default)]
pub struct Sieve {
    before: Option<(Finder<'static>, u64)>,
    /// In the log's own spelling, which sorts as the times do.
    during: Option<(Finder<'static>, Range<String>)>,
    /// A line needs one text of each.
    needs: Vec<AhoCorasick>,
}

impl Sieve {
    pub fn before(self, sequence: u64) -> Self {
        Self { before: Some((Finder::new("\"sequence\":"), sequence)), ..self }
    }

    /// Both ends are whole seconds.
    pub fn during(self, times: Range<Timestamp>) -> Self {
        let spelled = |time: Timestamp| format!("{time:.0}").replace('Z', "");
        Self { during: Some((Finder::new("\"time\":\""), spelled(times.start)..spelled(times.end))), ..self }
    }

    /// Wants one of these keys to have its value, which is JSON.
    pub fn with_any<'a>(self, fields: impl IntoIterator<Item = (&'a str, serde_json::Value)>) -> Result<Self> {
        self.needing(fields.into_iter().map(|(key, value)| format!("\"{key}\":{value}")))
    }

    /// Wants some text to hold these words. The case of ASCII letters does not matter.
    pub fn with_words(self, words: &str) -> Result<Self> {
        let json = serde_json::to_string(words)?;
        self.needing([json[1..json.len() - 1].to_owned()])
    }

    fn needing(mut self, texts: impl IntoIterator<Item = String>) -> Result<Self> {
        let texts = texts.into_iter().map(|text| harmless_json(&text));
        self.needs.push(AhoCorasick::builder().ascii_case_insensitive(true).build(texts)?);
        Ok(self)
    }

    pub(super) fn passes(&self, line: &[u8]) -> bool {
        let after = |key: &Finder| key.find(line).map(|place| &line[place + key.needle().len()..]);
        let is_early = |(key, bound): &(Finder, u64)| {
            let digits = after(key).and_then(|rest| rest.split(|byte| !byte.is_ascii_digit()).next());
            digits.and_then(|digits| str::from_utf8(digits).ok()?.parse::<u64>().ok()).is_none_or(|own| own < *bound)
        };
        let is_during = |(key, times): &(Finder, Range<String>)| {
            let time = after(key).and_then(|rest| rest.get(..times.start.len()));
            time.is_none_or(|time| (times.start.as_bytes()..times.end.as_bytes()).contains(&time))
        };
        self.before.iter().all(is_early)
            && self.during.iter().all(is_during)
            && self.needs.iter().all(|any| any.is_match(line))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::audit::{Action, Entry, Event, Target, Touch};

    #[test]
    fn finds_a_record_by_what_the_log_spells_otherwise() {
        let (time, name) = ("2027-01-02T23:59:59.5Z".parse().unwrap(), "C:\\Deals\\\"Größe\"\u{202e}.docx");
        let targets = vec![Touch::new(Target::file(name.as_ref(), Action::Written, None), true)];
        let line = Entry { time, targets, ..Entry::new(Event::Call, "ok").of_plugin("notes") }.seal(70, "").0;
        let passes = |sieve: Sieve| sieve.passes(line.as_bytes());
        let day = |day: u8| [day, day + 1].map(|day| format!("2027-01-0{day}T00:00:00Z").parse().unwrap());
        let on = |[start, end]: [Timestamp; 2]| Sieve::default().during(start..end);
        assert!(passes(on(day(2))) && !passes(on(day(1))) && !passes(on(day(3))));
        assert!(passes(Sieve::default().before(71)) && !passes(Sieve::default().before(70)));
        assert!(passes(Sieve::default().with_words(&name.replace("Deals", "deals")).unwrap()));
        let of = |plugin: &str| Sieve::default().with_any([("plugin", plugin.into())]).unwrap();
        assert!(passes(of("notes")) && !passes(of("note")));
    }
}

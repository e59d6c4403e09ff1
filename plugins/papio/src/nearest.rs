//! The host suggests a name for what a schema refuses. A command's flags and a work's keys are checked here.

pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = bulkhead_sdk::text::start(name, 100);
    let likeness = |candidate: &str| strsim::jaro_winkler(name, candidate);
    known.into_iter().max_by(|one, other| likeness(one).total_cmp(&likeness(other)))
}

//! What an approver reads. Every line that is not the host's own has a margin, so none can pass for one of those.
//! The host's come last and are never cut, so nothing can push them off the screen.

use anyhow::Result;
use bulkhead_engine::approvals::{Challenge, Preview};
use serde_json::Value;

use crate::commands::output::aligned;
use crate::commands::screen::{Screen, cut, fair_share, wrapped};

const PLUGINS: &str = "  > ";
const CALLERS: &str = "  | ";
const LEGEND: &str = "> marks the plugin's words, and | the call's data. The rest is Bulkhead's.";
/// So many of the longest arguments are sampled, and the others have a line each.
const MAX_SAMPLED: usize = 3;
const FACTS: &str = "facts";
/// A sample of one line, and a count.
const LEAST_SHARE: usize = 2;

pub struct Review {
    pub lines: Vec<String>,
    pub is_whole: bool,
}

/// Rows from one source, of which a sample will do.
#[derive(Default)]
struct Block {
    heading: Option<&'static str>,
    margin: &'static str,
    /// Names the rows below it, and is not one of them.
    label: Option<String>,
    rows: Vec<String>,
    /// What the rows are, in the plural.
    unit: &'static str,
}

impl Review {
    pub fn of(challenge: &Challenge, screen: Screen, is_full: bool) -> Result<Self> {
        let (summary, columns) = (summary(challenge, screen), screen.columns - PLUGINS.len());
        let pretty = Block::text(CALLERS, &serde_json::to_string_pretty(&challenge.arguments)?);
        let whole = blocks(challenge, vec![pretty]);
        let headings = whole.iter().filter(|block| block.heading.is_some()).count();
        // The prompt needs a row too.
        let taken = summary.iter().map(|line| screen.rows_of(line)).sum::<usize>() + headings + 1;
        let room = screen.rows.saturating_sub(taken);
        let heights = |blocks: &[Block]| {
            blocks.iter().map(|block| block.lines(columns).take(room + 1).count()).collect::<Vec<_>>()
        };

        let (blocks, shares) = match is_full || heights(&whole).iter().sum::<usize>() <= room {
            true => (whole, Vec::new()),
            false => {
                // An action shows what has become of the arguments.
                let samples = if challenge.action.is_some() && challenge.preview.is_some() { 0 } else { MAX_SAMPLED };
                let outlined = blocks(challenge, outline(&challenge.arguments, columns, samples));
                let shares = shares(&outlined, heights(&outlined), room);
                (outlined, shares)
            }
        };
        let mut review = Self { lines: Vec::new(), is_whole: true };
        for (index, block) in blocks.iter().enumerate() {
            review.add(block, columns, shares.get(index).copied().unwrap_or(usize::MAX));
        }
        review.lines.extend(summary);
        Ok(review)
    }

    fn add(&mut self, block: &Block, columns: usize, share: usize) {
        self.lines.extend(block.heading.map(Into::into));
        let quoted = |line: String| format!("{}{line}", block.margin);
        if block.lines(columns).nth(share).is_none() {
            return self.lines.extend(block.lines(columns).map(quoted));
        }
        self.is_whole = false;
        let (labels, count) = (block.label.iter().len(), block.rows.len());
        if count == 1 && labels == 0 {
            self.lines.extend(block.lines(columns).take(share - 1).map(quoted));
            return self.lines.push(format!("    ({} characters in all)", block.rows[0].chars().count()));
        }
        let shown = if labels + count <= share { count } else { share - 1 - labels };
        self.lines.extend(block.label.iter().chain(&block.rows[..shown]).map(|row| quoted(cut(row, columns))));
        self.lines.extend((shown < count).then(|| format!("    ({count} {}, of which {shown} are shown)", block.unit)));
    }
}

impl Block {
    fn text(margin: &'static str, text: &str) -> Self {
        Self { margin, rows: text.split('\n').map(Into::into).collect(), unit: "lines", ..Self::default() }
    }

    fn lines(&self, columns: usize) -> impl Iterator<Item = String> {
        self.label.iter().chain(&self.rows).flat_map(move |row| wrapped(row, columns))
    }
}

/// How many lines each block gets. A preview's facts say what the ids stand for, so they have up to half before the rest.
fn shares(blocks: &[Block], mut heights: Vec<usize>, room: usize) -> Vec<usize> {
    let facts = blocks.iter().position(|block| block.unit == FACTS);
    let wanted = facts.map_or(0, |facts| std::mem::take(&mut heights[facts]));
    let spare = room.saturating_sub(heights.iter().map(|height| height.min(&LEAST_SHARE)).sum());
    let reserved = wanted.min(spare.min(room.div_ceil(2)).max(LEAST_SHARE));
    let share = fair_share(&heights, room.saturating_sub(reserved), LEAST_SHARE);
    let left = room.saturating_sub(heights.iter().map(|height| height.min(&share)).sum());
    (0..blocks.len()).map(|index| if Some(index) == facts { left.max(LEAST_SHARE) } else { share }).collect()
}

fn blocks(challenge: &Challenge, arguments: Vec<Block>) -> Vec<Block> {
    let consequence = challenge.consequence.split_whitespace().collect::<Vec<_>>().join(" ");
    let covered = Block { margin: PLUGINS, rows: challenge.covers.clone(), unit: "gates", ..Block::default() };
    let sections = [
        ("Arguments:", arguments),
        ("It is about to do this:", challenge.action.iter().map(|action| Block::text(CALLERS, action)).collect()),
        ("Preview:", challenge.preview.iter().flat_map(preview).collect()),
        ("Consequence:", vec![Block::text(PLUGINS, &consequence), covered]),
    ];
    let headed = |(heading, mut blocks): (&'static str, Vec<Block>)| {
        blocks.iter_mut().take(1).for_each(|first| first.heading = Some(heading));
        blocks
    };
    sections.into_iter().flat_map(headed).collect()
}

fn preview(Preview { title, facts, table, diff }: &Preview) -> Vec<Block> {
    let listed = |label, rows, unit| Block { heading: None, margin: PLUGINS, label, rows, unit };
    let facts = facts.iter().map(|(name, value)| format!("{name}: {value}")).collect();
    let mut table = aligned(table).into_iter();
    let table = table.next().map(|columns| listed(Some(columns), table.collect(), "rows"));
    let diff = diff.as_ref().map(|diff| Block::text(PLUGINS, diff.trim_end_matches('\n')));
    [listed(Some(title.clone()), facts, FACTS)].into_iter().chain(table).chain(diff).collect()
}

/// The short arguments come first, so that a flag is not hidden behind a long list.
fn outline(arguments: &Value, columns: usize, samples: usize) -> Vec<Block> {
    let field = |(name, value): (&String, &Value)| format!("{}: {value}", Value::from(name.as_str()));
    let mut fields: Vec<_> = arguments.as_object().into_iter().flatten().map(|one| (field(one), one)).collect();
    fields.sort_by_key(|(line, _)| line.len().max(columns));
    let long = fields.iter().rev().take(samples).take_while(|(line, _)| line.len() > columns).count();
    let sampled = fields.split_off(fields.len() - long).into_iter().map(|(line, (name, value))| {
        let (rows, unit) = match value {
            Value::Array(items) => (items.iter().map(|item| format!("  {item}")).collect(), "items"),
            Value::Object(fields) => (fields.iter().map(|one| format!("  {}", field(one))).collect(), "fields"),
            _ => return Block::text(CALLERS, &line),
        };
        Block { heading: None, margin: CALLERS, label: Some(format!("{}:", Value::from(name.as_str()))), rows, unit }
    });
    let rows = fields.into_iter().map(|(line, _)| line).collect();
    [Block { margin: CALLERS, rows, unit: "arguments", ..Block::default() }].into_iter().chain(sampled).collect()
}

fn summary(challenge: &Challenge, screen: Screen) -> Vec<String> {
    let gates = challenge.covered_gates();
    let mut lines = Vec::from_iter((!gates.is_empty()).then(|| format!("Also allows:  {}", gates.join(", "))));
    if let Some(secret) = &challenge.secret {
        // The caller names the keys of a map.
        lines.push(cut(&format!("Secret:       bound, and not shown | {}", secret.fields.join(", ")), screen.columns));
    }
    if challenge.state.is_some() {
        lines.push("State:        if it or the preview changes, this approval is void".into());
    }
    lines.push(format!("Tool:         {} of {} {}", challenge.tool, challenge.plugin, challenge.version));
    lines.extend(challenge.person.iter().map(|person| format!("Asked by:     {person}")));
    lines.extend(challenge.uses.iter().map(|used| format!("Uses:         {used}")));
    lines.extend(challenge.targets.iter().map(|target| format!("Target:       {target}")));
    lines.push(LEGEND.into());
    lines
}

//! The first line of an input is a usage line, and each other line an argument. `2:x` stands for word 2
//! of the usage line with `x` as its value, so that arguments go on fitting when that line changes.

use std::sync::LazyLock;

use bulkhead_manifest::programs::{Argument, Usage};
use bulkhead_manifest::{JsonObject, Manifest};
use serde_json::json;

use crate::{Target, mutate};

pub const TARGET: Target = Target { seeds, mutate: mutate::words, check };

static MANIFEST: LazyLock<Manifest> = LazyLock::new(|| {
    let manifest = json!({
        "format": 1, "name": "sample", "version": "1.0.0", "description": "",
        "dirs": {"data": {"description": "", "access": "read", "single": true}},
        "settings": {"extra": {"description": "", "schema": {}}},
        "programs": {"tool": {"description": "", "command": "tool", "shapes": {"only": {}}, "values": {
            "name": {"pattern": "[a-z-]*", "except": "config", "max_length": 8},
            "format": {"one_of": ["json", "-y"]},
            "file": {"dir": "data"},
            "extra": {"setting": "extra"},
        }}},
    });
    Manifest::from_json(manifest.to_string().as_bytes()).unwrap()
});
static SETTINGS: LazyLock<JsonObject> =
    LazyLock::new(|| JsonObject::from_iter([("extra".into(), json!(["watch", "watch  edit", "watch --all", " "]))]));

fn seeds() -> Vec<Vec<u8>> {
    let seeds = [
        "get <name> [--wait=<integer>s] [--all] [--tag=<text>]... -- [<text>]...\n0:\n1:a-b\n4:-x\n2:-3\n5:\n6:--help",
        "<extra> -o <format> --in=<file> <file>...\nwatch\nedit\n1:\n2:json\n3:-a\n4:b\n4:c",
        "log -<integer> -n<number> [--<name>] ${dirs.data}/x [<boolean>]\n0:\n1:5\n2:1.5\n3:all\n4:\n5:true",
    ];
    seeds.map(Vec::from).into()
}

/// What stands before and after the value, or the whole word and `None`.
fn split(word: &str) -> (&str, Option<&str>) {
    let word = word.strip_suffix("...").unwrap_or(word);
    let word = word.strip_prefix('[').and_then(|word| word.strip_suffix(']')).unwrap_or(word);
    let around = word.split_once('<').and_then(|(prefix, rest)| Some((prefix, Some(rest.split_once('>')?.1))));
    around.unwrap_or((word, None))
}

fn check(input: &[u8]) {
    let input = String::from_utf8_lossy(input);
    let mut lines = input.split('\n');
    let line = lines.next().unwrap_or_default();
    let Ok(usage) = Usage::try_from(line.to_owned()) else { return };
    let mut manifest = MANIFEST.clone();
    manifest.programs.get_mut("tool").unwrap().shapes.get_mut("only").unwrap().arguments = usage.clone();
    if manifest.check().is_err() {
        return;
    }
    let words: Vec<_> = line.split_whitespace().map(split).collect();
    let fill = |line: &str| {
        let (index, value) = line.split_once(':')?;
        let (prefix, suffix) = words.get(index.parse::<usize>().ok()?)?;
        Some(suffix.map_or(prefix.to_string(), |suffix| format!("{prefix}{value}{suffix}")))
    };
    let arguments: Vec<String> = lines.map(|line| fill(line).unwrap_or(line.into())).collect();
    let Ok(matched) = manifest.programs["tool"].match_arguments(&usage, &arguments, &SETTINGS) else { return };

    assert_eq!(matched.len(), arguments.len());
    let mut is_past_separator = false;
    for (matched, argument) in matched.iter().zip(&arguments) {
        assert!(!argument.contains('\0'), "{arguments:?}");
        match matched {
            Argument::Fixed(fixed) => {
                assert!(fixed.as_str() == argument && words.contains(&(argument, None)), "{arguments:?}");
                is_past_separator |= argument == "--";
                continue;
            }
            Argument::Value(value) => assert_eq!(value, argument),
            Argument::Path { prefix, path, suffix, .. } => assert_eq!(format!("{prefix}{path}{suffix}"), *argument),
        }
        // The dashes make a flag short or long, so all of them must be the manifest's.
        let dashes = |text: &str| text.len() - text.trim_start_matches('-').len();
        let is_declared = words.iter().any(|(prefix, suffix)| {
            suffix.is_some() && argument.starts_with(prefix) && dashes(prefix) == dashes(argument)
        });
        let is_harmless = dashes(argument) == 0 || (is_declared && argument != "--");
        assert!(is_past_separator || is_harmless, "`{line}` takes {argument:?} in {arguments:?}");
    }
}

use serde_json::json;

use super::{Argument, Mismatch};
use crate::Manifest;

const HEAD: &str = r#"
format = 1
name = "sample"
version = "1.0.0"
description = "A sample"
"#;

const SLOT: &str = r#"
dirs.data = { description = "Data", access = "read", single = true }
settings.extra = { description = "More commands", schema = {} }

[programs.tool]
description = "A tool"
command = "tool"
values.name = { pattern = "[a-z-]+", except = "config", max_length = 8 }
values.format = { one_of = ["json", "yaml"] }
values.file = { dir = "data" }
values.extra = { setting = "extra" }

[programs.tool.shapes.only]
"#;

fn parse(toml: &str) -> Result<Manifest, String> {
    let manifest: Manifest = toml::from_str(&format!("{HEAD}{toml}")).map_err(|error| error.to_string())?;
    Manifest::from_json(&serde_json::to_vec(&manifest).unwrap()).map_err(|error| error.to_string())
}

fn with_usage(usage: &str) -> Manifest {
    parse(&format!("{SLOT}arguments = '{usage}'")).unwrap()
}

/// What the child would get, with a path marked as `{path}`.
fn matched(manifest: &Manifest, arguments: &[&str]) -> Result<Vec<String>, Mismatch> {
    let slot = &manifest.programs["tool"];
    let arguments: Vec<String> = arguments.iter().map(ToString::to_string).collect();
    let settings = json!({"extra": ["watch", "watch  edit", "watch --all"]});
    let matched = slot.match_arguments(&slot.shapes["only"].arguments, &arguments, settings.as_object().unwrap())?;
    let texts = matched.iter().map(|argument| match argument {
        Argument::Fixed(fixed) => fixed.to_string(),
        Argument::Value(value) => value.to_string(),
        Argument::Path { prefix, path, suffix, .. } => format!("{prefix}{{{path}}}{suffix}"),
    });
    Ok(texts.collect())
}

#[test]
fn the_manuals_example_is_valid() {
    let manual = include_str!("../../../docs/programs.md");
    let example = manual.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    let git = &parse(example).unwrap().programs["git"];
    let commit = git.confinement(&git.shapes["commit"]);
    assert_eq!((commit.read.len(), commit.write.len(), commit.restore.len()), (2, 1, 2));
}

#[test]
fn a_program_in_a_copy_cannot_be_given_the_folder_itself() {
    let manual = include_str!("../../../docs/copies.md");
    let example = manual.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    assert!(parse(example).unwrap().programs["formatter"].copy.is_some());
    for (old, new, reason) in [
        ("background = true", "read = ['${dirs.repo}/.git']", "cannot be given `dirs.repo`"),
        ("background = true", "directory = '${paths.identity}'", "or a `directory`"),
        ("single = true", "", "to be `single`"),
        ("single = true", "single = true\nsuffixes = ['.md']", "cannot have `suffixes`"),
        ("\"write\"", "'read'", "asks only to read"),
        ("home.", "helpers = ['ssh'], home.", "only `read` and `home`"),
        ("[\".logs\"]", "['../logs']", "plain, relative path"),
    ] {
        let refusal = parse(&example.replace(old, new)).unwrap_err();
        assert!(refusal.contains(reason), "{new}: {refusal}");
    }
}

#[test]
fn arguments_that_fit_are_passed_on() {
    let manifest = with_usage("get <name> [--wait=<integer>s] [--all] [--tag=<text>]... -o <format> -- [<text>]...");
    for arguments in [
        &["get", "a-b", "-o", "json", "--"][..],
        &["get", "a", "--tag=--x", "--all", "--tag=", "--wait=-3s", "-o", "yaml", "--", "--help", "", "--", "a b\n"],
    ] {
        assert_eq!(matched(&manifest, arguments).unwrap(), arguments);
    }
    assert_eq!(matched(&with_usage("--in=<file> <file>"), &["--in=a", "b"]).unwrap(), ["--in={a}", "{b}"]);
}

#[test]
fn a_mismatch_names_the_argument_and_the_reason() {
    let manifest = with_usage("get <name> [--max=<integer>] [--all] -o <format>");
    for (arguments, reason) in [
        (&["put"][..], "argument 1 (\"put\") stands where `get` belongs"),
        (&["get"], "`<name>` is missing at the end"),
        (&["get", "--force"], "argument 2 (\"--force\") starts with `-`"),
        (&["get", "a\n"], "does not match [a-z-]+"),
        (&["get", "config"], "is ruled out"),
        (&["get", "abcdefghi"], "has more than 8 characters"),
        (&["get", "a\0"], "holds a NUL"),
        (&["get", "a", "--max=1e3"], "argument 3 (\"--max=1e3\") is not a whole number"),
        (&["get", "a", "--all", "--all"], "argument 4 (\"--all\") stands where `-o` belongs"),
        (&["get", "a", "-o", "xml"], "is not one of json, yaml"),
        (&["get", "a", "-o", "json", "--all"], "argument 5 (\"--all\") is not allowed there"),
    ] {
        let message = matched(&manifest, arguments).unwrap_err().message;
        assert!(message.contains(reason), "{arguments:?}: {message}");
    }
}

#[test]
fn a_value_adds_no_dash_to_its_flag() {
    let manifest = with_usage("log [-<name>] [-n<integer>]");
    assert!(matched(&manifest, &["log", "-a-b"]).is_ok());
    assert!(matched(&manifest, &["log", "-n-1"]).is_ok());
    for argument in ["--force", "--"] {
        assert!(matched(&manifest, &["log", argument]).unwrap_err().message.contains("has another `-` after `-`"));
    }
    let manifest = parse(&format!("{SLOT}arguments = '--<flag>'\n[programs.tool.values.flag]\npattern = '[a-z]*'"));
    assert!(matched(&manifest.unwrap(), &["--"]).unwrap_err().message.contains("names no flag"));
}

#[test]
fn the_admin_lists_the_values_of_a_setting() {
    let manifest = with_usage("<extra> --json");
    assert!(matched(&manifest, &["watch", "--json"]).is_ok());
    assert!(matched(&manifest, &["watch", "edit", "--json"]).is_ok());
    assert!(matched(&manifest, &["watch", "clear", "--json"]).is_err());
    assert!(matched(&manifest, &["watch", "--all", "--json"]).is_err());
    assert_eq!(matched(&manifest, &["daemon", "--json"]).unwrap_err().setting.as_deref(), Some("extra"));
}

#[test]
fn a_shape_that_would_mislead_is_refused() {
    for (keys, reason) in [
        ("arguments = 'run <text>'", "could be a flag or a subcommand"),
        ("arguments = 'run --<text>'", "could be a flag or a subcommand"),
        ("arguments = 'run [--] <text>'", "`--` must stand once"),
        ("arguments = 'run [-n <name>]'", "must be `word`"),
        ("arguments = 'run <name>... <format>'", "would take the argument meant for"),
        ("arguments = 'run <colour>'", "there is no type `colour`"),
        ("read = ['/etc']", "must be `${dirs.SLOT}`"),
        ("read = ['${dirs.data}/../x']", "must be `${dirs.SLOT}`"),
        ("read = ['${dirs.other}']", "`dirs.other` is not declared"),
        ("write = ['${dirs.data}']", "asks only to read"),
        ("restore = ['${dirs.data}/x']", "is below nothing in `write`"),
        ("helpers = ['/bin/sh']", "without a folder"),
        ("variables.PATH = 'text'", "would choose the code that runs"),
        ("env.LD_PRELOAD = 'x'", "would choose the code that runs"),
        ("env.URL = '${endpoints.api.url}'", "not in its `endpoints`"),
        ("tools = ['missing']", "there is no tool `missing`"),
        ("wirte = []", "unknown field `wirte`"),
        ("[programs.tool.values.loose]\npattern = 'a)|(b'", "is not a regular expression"),
        ("read_only = true\nwrite = ['${paths.log}']\n[paths.log]\ndescription = ''", "it is read-only"),
    ] {
        let fault = parse(&format!("{SLOT}{keys}")).unwrap_err();
        assert!(fault.contains(reason), "{keys}: {fault}");
    }
}

/// Damages valid command lines at random. Whatever still matches must be passed on unchanged, and
/// must read to an ordinary parser as the declared subcommand with only declared flags.
#[test]
fn no_value_becomes_a_flag_or_a_subcommand() {
    const VALID: [&str; 8] = ["get", "web", "--max=3", "--all", "--tag=x", "--", "one", "two"];
    const HOSTILE: [&str; 16] = [
        "--",
        "-",
        "",
        "--force",
        "-f",
        "put",
        "get",
        "config",
        "--max=",
        "--max=3 --force",
        "--all=1",
        "--tag",
        "--tag=--force",
        "--all",
        "web\0",
        "\u{2013}f",
    ];
    let manifest = with_usage("get [<name>]... [--max=<integer>] [--all] [--tag=<text>]... -- [<text>]...");
    let mut state = 0x5eed_u64;
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % bound
    };
    let mut accepted = 0;
    for _ in 0..4000 {
        let mut arguments = VALID.to_vec();
        for _ in 0..=below(3) {
            let (here, there) = (below(arguments.len()), below(arguments.len()));
            match below(4) {
                0 => arguments[here] = HOSTILE[below(HOSTILE.len())],
                1 => arguments.insert(here, HOSTILE[below(HOSTILE.len())]),
                2 => arguments.swap(here, there),
                _ => _ = arguments.remove(here),
            }
        }
        let Ok(passed) = matched(&manifest, &arguments) else { continue };
        accepted += 1;
        assert_eq!(passed, arguments);
        assert_eq!(arguments[0], "get");
        let options = &arguments[1..arguments.iter().position(|argument| *argument == "--").unwrap()];
        for option in options {
            let is_declared = match option.split_once('=') {
                Some(("--max", number)) => number.parse::<i64>().is_ok(),
                Some((flag, _)) => flag == "--tag",
                None => *option == "--all" || (!option.starts_with('-') && !["", "config"].contains(option)),
            };
            assert!(is_declared, "{arguments:?}");
        }
        assert!(options.iter().filter(|option| **option == "--all").count() <= 1, "{arguments:?}");
        assert!(!arguments.concat().contains('\0'), "{arguments:?}");
    }
    assert!((400..3600).contains(&accepted), "{accepted} of 4000 matched, so one side is barely tested");
}

use bulkhead_sdk::files::Dir;
use bulkhead_sdk::http::{Endpoint, Request};
use bulkhead_sdk::{Error, Plugin, Tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

bulkhead_sdk::plugin! {
    Plugin::new(include_str!("../plugin.toml"))
        .tool(Tool::new("myplugin_greet", greet).read_only())
        .tool(Tool::new("myplugin_count_words", count_words).read_only())
        .tool(Tool::new("myplugin_fetch", fetch).read_only().open_world())
}

/// Greets someone.
#[derive(Deserialize, JsonSchema)]
struct Greet {
    /// Who is greeted.
    name: String,
}

#[derive(Serialize)]
struct Greeting {
    greeting: String,
}

fn greet(Greet { name }: Greet) -> Result<Greeting, Error> {
    match name.trim() {
        "" => Err(Error::invalid_argument("the name is empty")),
        name => Ok(Greeting { greeting: format!("Hello, {name}!") }),
    }
}

/// Counts the words in a note.
#[derive(Deserialize, JsonSchema)]
struct CountWords {
    /// The note's file.
    path: String,
}

#[derive(Serialize)]
struct Count {
    words: usize,
}

fn count_words(CountWords { path }: CountWords) -> Result<Count, Error> {
    Ok(Count { words: Dir("notes").read_to_string(&path)?.split_whitespace().count() })
}

/// Fetches a page of the site.
#[derive(Deserialize, JsonSchema)]
struct Fetch {
    /// Starts with /.
    path: String,
}

#[derive(Serialize)]
struct Page {
    status: u16,
    text: String,
}

fn fetch(Fetch { path }: Fetch) -> Result<Page, Error> {
    let response = Endpoint("site").send(&Request::new("GET", path))?;
    Ok(Page { status: response.status, text: String::from_utf8_lossy(&response.body).into() })
}

// Any function that calls no capability can be tested natively.
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn greets_by_name() {
        assert_eq!(greet(Greet { name: " Ann ".into() }).unwrap().greeting, "Hello, Ann!");
        assert!(greet(Greet { name: " ".into() }).is_err());
    }
}

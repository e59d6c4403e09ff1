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

#[cfg(test)]
mod tests {
    use bulkhead_sdk::testing::Canned;
    use serde_json::json;

    use super::fake_host;

    #[test]
    fn greets_by_name() {
        let mut host = fake_host().start();
        assert_eq!(host.call("myplugin_greet", json!({"name": " Ann "})), Ok(json!({"greeting": "Hello, Ann!"})));
        assert_eq!(host.call("myplugin_greet", json!({"name": " "})).unwrap_err().message, "the name is empty");
    }

    #[test]
    fn counts_words_only_in_its_folder() {
        let mut host = fake_host().start();
        std::fs::write(host.folder("notes").join("one.txt"), "one two\nthree").unwrap();
        assert_eq!(host.call("myplugin_count_words", json!({"path": "one.txt"})), Ok(json!({"words": 3})));
        assert_eq!(host.call("myplugin_count_words", json!({"path": "../other.txt"})).unwrap_err().code, "not_granted");
    }

    #[test]
    fn fetches_a_page() {
        let mut host = fake_host().start();
        host.reply("GET", "/news", Canned::body("Nothing new."));
        assert_eq!(host.call("myplugin_fetch", json!({"path": "/news"})).unwrap()["text"], "Nothing new.");
    }
}

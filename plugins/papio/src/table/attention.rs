//! What waits for a person, and the browser that they work in.

use super::*;

const ACTION: &[Arg] = &[one("action-id")];
const GRAB: &[Arg] = &[one("grab-id")];
const CATEGORY: &[Arg] = &[one("category")];
pub(super) const REVISION: Flag = flag("revision", Kind::Int64, "The action's revision, from actions list");

pub(super) static COMMANDS: &[Command] = &[
    changes("actions dismiss", "Close a pending human action without doing it")
        .args(ACTION)
        .flags(&[REVISION])
        .forms(&[ask("Discards a step that waits for you, which may end its job.")]),
    reads("actions list", "List the steps that wait for a person").flags(&[
        switch("all", "Closed ones too"),
        text("consumer", "Only this submitter's"),
        limit("100", "Rows, 1-500"),
    ]),
    changes("actions open", "Open pending handoffs in the user's browser")
        .flags(&[
            flag("action", Kind::Int64, "Only this action"),
            switch("dry-run", "Only list the addresses"),
            text("job", "Only this job's"),
            limit("0", "At most so many; 0 is all"),
        ])
        .forms(&[DRY_RUN, ask("Opens pages in your signed-in browser.")]),
    changes("actions resolve", "Accept or reject a PDF that is held for review")
        .args(ACTION)
        .flags(&[
            switch("accept", "It is the right paper"),
            switch("reject", "It is the wrong paper"),
            REVISION,
            text("sha256", "The hash of the PDF that was reviewed"),
        ])
        .forms(&[ask("Decides in your name whether a quarantined PDF is the right paper.")]),
    changes("actions retry-publisher", "Try a handoff again on the publisher's site")
        .args(ACTION)
        .flags(&[REVISION])
        .forms(&[ask("Opens a publisher's page in your signed-in browser.")]),
    changes("adapter capture", "Record a provider's page through the user's browser")
        .args(&[one("url")])
        .flags(&[
            text("provider", "The adapter's id"),
            text("scenario", "The case that the page shows"),
            flag("settle-ms", Kind::Int64, "Wait after loading, 0-10000"),
        ])
        .forms(&[ask("Loads this address in your signed-in browser and stores the page.")]),
    reads("adapter captures", "List the recorded provider pages"),
    changes("adapter captures purge", "Delete recorded provider pages")
        .flags(&[switch("all", "Of every host"), switch("dry-run", "Only count them"), text("host", "Of this host")])
        .forms(&[DRY_RUN, ask("Deletes recorded pages.")]),
    reads("adapter diagnose", "Report on a job's browser attempts, fit to share").args(JOB),
    changes("browser permit resolve", "Release a browser action whose outcome is unknown")
        .args(&[one("permit-id")])
        .flags(&[text("reason", "Why, for papio's record")])
        .forms(&[ask("States in your name that a stuck browser action is over.")]),
    reads("browser sessions", "List the browsers that are connected to papio"),
    changes("browser use", "Choose the browser that papio drives")
        .args(&[optional("session-id")])
        .flags(&[switch("latest", "The waiting one that was active last")])
        .forms(&[ask("Hands papio another of your signed-in browsers.")]),
    changes("drive pause", "Stop papio from opening handoffs by itself"),
    reads("drive status", "Tell whether papio would open the next handoff by itself, or why not"),
    reads("grabs binds", "List the browser downloads that papio matched to jobs by itself")
        .flags(&[text("before", "Older than this grab"), limit("50", "Rows, 1-200")]),
    changes("grabs confirm", "Match a browser download to a job")
        .args(GRAB)
        .flags(&[text("job", "The job")])
        .forms(&[ask("Files a downloaded PDF as this job's paper, for good.")]),
    changes("grabs identify", "Say which paper a browser download is")
        .args(GRAB)
        .flags(&[text("arxiv", "Its arXiv id"), text("doi", "Its DOI"), text("pmid", "Its PubMed id")])
        .forms(&[ask("Files a downloaded PDF under this identifier, for good.")]),
    reads("grabs suggest", "Rank the jobs that a browser download may belong to")
        .args(GRAB)
        .flags(&[limit("5", "Rows, 1-25")]),
    reads("inbox", "List what needs triage: watch hits, human actions and retractions")
        .flags(&[text("cursor", "From the last page"), limit("0", "Items, 1-100; 0 is 50")]),
    reads("inbox counts", "Count what needs triage"),
    changes("inbox decide", "Settle one inbox item: get it or drop it")
        .args(&[one("item-id")])
        .flags(&[
            switch("delete-grab", "Agree that dismissing a download deletes its file"),
            text("op", "acquire, or dismiss, which needs approval"),
            text("watch-scope", "Dismiss for these watch ids, with commas between").or("all"),
        ])
        .forms(&[
            IMPORT.named("_acquire").needs("op", "acquire").without(&["delete-grab"]),
            ask("Discards an inbox item. For a download, it deletes the file."),
        ]),
    reads("notify preview", "Show a notification's wording").args(CATEGORY).flags(&[int(
        "count",
        "Events that it stands for",
    )
    .or("1")]),
    reads("notify show", "Show where each kind of notification goes"),
    changes("notify test", "Send a trial notification")
        .args(CATEGORY)
        .flags(&[switch("webhook", "To the webhook, not the desktop; needs approval")])
        .forms(&[OPEN.without(&["webhook"]), ask("Posts a message to your webhook.").named("_webhook")]),
];

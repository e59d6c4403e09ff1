//! Jobs, and the state of papio as a whole.

use super::attention::REVISION;
use super::*;

const ROWS: Flag = limit("100", "Rows, 1-500");
const GROUPS: &[Flag] = &[limit("50", "Groups, 1-200"), text("since", "An RFC 3339 time, or a span such as 24h")];
const WAIT: &[Flag] = &[switch("wait", "Return once the job ends or needs a person")];

pub(super) static COMMANDS: &[Command] = &[
    reads("activity", "List the latest events, newest first").flags(&[
        flag("before-seq", Kind::Int64, "Older than this event"),
        text("job", "Only this job's"),
        limit("30", "Rows, 1-200"),
    ]),
    reads("doctor", "Check papio's setup"),
    reads("failures", "Count the reasons for which papers were not got")
        .flags(&[switch("by-provider", "Count by provider"), limit("20", "Rows, 1-200")]),
    changes("jobs archive", "Take a finished job off the ready list, and keep its PDF")
        .args(JOB)
        .flags(&[switch("confirm", "Really do it")])
        .forms(&[ask("Takes a paper off the ready list. Its PDF stays.")]),
    changes("jobs cancel", "Give up a job that has not ended").args(JOB).forms(&[ask("Ends a job without its paper.")]),
    reads("jobs diagnose", "Tell why a job is stuck, and what would help").args(JOB),
    reads("jobs disposition", "Tell whether a job is archived, and which PDF it keeps").args(JOB),
    reads("jobs failures", "Group the jobs that went wrong by cause").flags(GROUPS),
    reads("jobs filing inspect", "Show a job's copies into the filing folder").args(JOB).flags(&[ROWS]),
    reads("jobs filing list", "List all copies into the filing folder").flags(&[ROWS]),
    changes("jobs filing retry", "Copy a job's PDF into the configured filing folder again").args(JOB).flags(&[text(
        "destination",
        "Not available: papio's daemon would write there unconfined",
    )
    .refused()]),
    reads("jobs get", "Show a job with its events and human actions").args(JOB).flags(WAIT),
    reads("jobs incidents", "Group the failures of providers by pattern").flags(GROUPS),
    reads("jobs list", "List jobs, newest first").flags(&[
        text("consumer", "Only this submitter's"),
        ROWS,
        text("state", "Only this state, such as ready, awaiting_human or failed"),
    ]),
    reads("jobs receipt", "Give a job's receipt: its outcome and the files that it holds").args(JOB),
    changes("jobs redrive", "Send a parked job through the institution's access again")
        .args(JOB)
        .flags(&[REVISION])
        .forms(&[ask("Queues a new handoff to your signed-in browser.")]),
    changes("jobs refile", "Run the user's on_ready hook for a job again")
        .args(JOB)
        .flags(&[switch("dry-run", "Only show the command")])
        .forms(&[DRY_RUN, ask("Runs your on_ready hook in a shell, outside the sandbox.")]),
    changes("jobs repair-awaiting-human", "Restart a job that waits for a person but has no open action").args(JOB),
    changes("jobs restore", "Put an archived job back on the ready list").args(JOB),
    changes("jobs retry", "Try a failed, unavailable or waiting job again now").args(JOB),
    reads("jobs show", "The same as jobs get").args(JOB).flags(WAIT),
    reads("jobs unfiled", "List ready jobs that the on_ready hook has not filed")
        .flags(&[text("filter", "all, failed or missing").or("all"), ROWS]),
    reads("pulse", "Tell what the daemon is doing right now"),
    reads("stats", "Count all acquisitions by how access was had"),
    reads("stats page-bulk", "Count what scans of whole pages in the browser have yielded"),
    reads("stats producers", "Count the PDFs by what fetched them, and how many took a person")
        .flags(&[text("since", "An RFC 3339 time, or a span such as 7d").or("24h"), text("until", "An RFC 3339 time")]),
    reads("status", "Give an overview of running and recent jobs").flags(&[switch(
        "follow",
        "Not available: it never ends. Use papio_changes",
    )
    .refused()]),
    reads("version", "Give papio's version"),
];

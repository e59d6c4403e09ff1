//! The papers that papio holds, and their way into citation files and Zotero.

use super::*;

const JOB_OR_HASH: &[Arg] = &[one("job-id-or-sha256")];
const BY_HASH: Flag = switch("sha256", "The argument is a PDF's hash");
const FORMAT: Flag = text("format", "csl-json (the default), ris or bibtex");
const DUPLICATES: Flag = switch("include-duplicates", "Keep repeats of a work");

pub(super) static COMMANDS: &[Command] = &[
    reads("artifacts get", "Describe a stored PDF").args(JOB_OR_HASH).flags(&[BY_HASH]),
    changes("artifacts locate", "Give the path of a job's PDF").args(JOB),
    reads("artifacts text", "Read a paper's text, 128 KiB at a time; if truncated, read on from last_page")
        .args(JOB_OR_HASH)
        .flags(&[
            int("max-bytes", "Lowers the size of the text").or("131072"),
            text("pages", "One page or a range: 5, 2-3"),
            BY_HASH,
        ]),
    reads("artifacts validation", "Show the checks that a job's PDFs went through").args(JOB),
    changes("bundle document", "Give a job's provenance document without writing it").args(JOB),
    changes("bundle export", "Write a job's PDF and provenance document to a folder").args(JOB).flags(&[flag(
        "output",
        Kind::Output,
        "A place in a granted folder",
    )]),
    changes("export batch", "Give the citations of a batch")
        .args(&[one("batch-id")])
        .flags(&[FORMAT, DUPLICATES])
        .forms(&[TEXT]),
    changes("export job", "Give the citations of some jobs")
        .args(&[several("job-id")])
        .flags(&[FORMAT, DUPLICATES])
        .forms(&[TEXT]),
    changes("export ledger", "Give the citations of all papers")
        .flags(&[
            text("consumer", "Only this submitter's"),
            FORMAT,
            DUPLICATES,
            text("since", "An RFC 3339 time, or a span such as 24h"),
            text("state", "acquired, ready or any").or("acquired"),
        ])
        .forms(&[TEXT]),
    changes("export watch", "Give the citations that wait in a watch's digest")
        .args(&[one("watch-id")])
        .flags(&[FORMAT, DUPLICATES])
        .forms(&[TEXT]),
    changes("zotio apply", "Carry out a plan in Zotero, given its digest")
        .args(&[one("plan-id")])
        .flags(&[text("confirm-sha256", "The plan's confirmation_sha256")])
        .forms(&[ask("Writes an item and its PDF to your Zotero library.")]),
    changes("zotio import-backfill", "Preview or import the ready papers that never reached Zotero")
        .flags(&[
            switch("apply", "Really import them; needs approval"),
            text("cursor", "From the last call"),
            switch("include-not-requested", "Also jobs that did not ask for an import"),
            limit("50", "Jobs, 1-50"),
        ])
        .forms(&[OPEN.without(&["apply"]), ask("Writes up to 50 papers to your Zotero library.").named("_apply")]),
    changes("zotio plan", "Preview the Zotero import of up to 50 jobs, with a digest for each plan")
        .args(&[several("job-id")]),
    reads("zotio preflight", "Check that zotio can work with Zotero"),
];

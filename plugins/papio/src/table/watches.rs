//! Searches that papio repeats on a schedule.

use super::acquiring::{CITED_BY, CITES, OA_ONLY, YEAR_FROM, YEAR_TO};
use super::*;

const WATCH: &[Arg] = &[one("watch-id")];
const CADENCE: Flag = text("cadence", "daily, weekly, or hours such as 6h");
const COLLECTION: Flag = text("collection", "Zotero collection to file in");
const LABEL: Flag = text("label", "A name for it");
const KEEPS_IMPORTING: Form = Form {
    imports: true,
    ..ask("Gets new papers on a schedule and imports them into your Zotero library, unasked, until it is removed.")
};
const PER_RUN: Flag = int("limit-per-run", "New papers each time, 1-50");

pub(super) static COMMANDS: &[Command] = &[
    changes("watch add", "Repeat a search on a schedule, and get or report its new papers")
        .args(&[optional("query")])
        .flags(&[
            CADENCE.or("daily"),
            CITED_BY,
            CITES,
            COLLECTION,
            text("kind", "discovery, or backfill for Zotero items without a PDF").or("discovery"),
            LABEL,
            PER_RUN.or("10"),
            text("mode", "acquire gets and imports them, and needs approval; alert only reports them").or("acquire"),
            OA_ONLY,
            YEAR_FROM,
            YEAR_TO,
        ])
        .forms(&[OPEN.named("_alert").needs("mode", "alert").without(&["kind"]), KEEPS_IMPORTING]),
    changes("watch backfill add", "Get the missing PDFs of another library on a schedule")
        .flags(&[CADENCE.or("daily"), LABEL, PER_RUN.or("10"), text("source", "The library's name in papio's config")])
        .forms(&[KEEPS_IMPORTING]),
    reads("watch digest", "List the papers that an alert watch has found")
        .args(WATCH)
        .flags(&[limit("100", "Rows, 1-500")]),
    changes("watch digest clear", "Discard all that an alert watch has found")
        .args(WATCH)
        .flags(&[switch("all", "Really all, also those not yet shown"), switch("dry-run", "Only count them")])
        .forms(&[DRY_RUN, ask("Discards a watch's finds. They are never reported again.")]),
    changes("watch edit", "Change a watch's schedule, filters or label")
        .args(WATCH)
        .flags(&[CADENCE, COLLECTION, LABEL, PER_RUN, OA_ONLY, YEAR_FROM, YEAR_TO])
        .forms(&[
            OPEN.named("_label").without(&[
                "cadence",
                "collection",
                "limit-per-run",
                "oa-only",
                "year-from",
                "year-to",
            ]),
            ask("Changes which papers a watch finds and how often, or where it imports them into your Zotero library."),
        ]),
    reads("watch list", "List the watches"),
    changes("watch publication acquire", "Get the published version of a preprint, and keep both")
        .args(&[one("notice-id")])
        .flags(&[switch("confirm", "Really get it")]),
    changes("watch publication add", "Watch for a preprint to be published").args(JOB).flags(&[CADENCE.or("weekly")]),
    changes("watch publication list", "List the watched preprints"),
    changes("watch publication notices", "List the publications that a preprint's watch has found").args(WATCH),
    changes("watch publication pause", "Stop watching a preprint").args(WATCH),
    changes("watch publication run", "Look for a preprint's publication now").args(WATCH),
    changes("watch remove", "Delete a watch and its digest")
        .args(WATCH)
        .flags(&[switch("discard-digest", "Even if it has unread finds")])
        .forms(&[ask("Deletes a watch and what it has found.")]),
    changes("watch resume", "Turn a watch on again after failures turned it off").args(WATCH).forms(&[KEEPS_IMPORTING]),
    changes("watch run", "Run a watch ahead of its schedule").args(WATCH).forms(&[IMPORT]),
];

//! Finding papers and asking for them.

use super::*;

const CAMPAIGN: &[Arg] = &[one("campaign-id")];
const COLLECTION: Flag = text("collection", "Zotero collection to file in");
const RESOLVER: Flag = text("resolver", "Institution profile from papio's config");
const SEARCH_LIMIT: Flag = limit("20", "Hits, 1-50");
const NEW_ONLY: Flag = switch("new-only", "Skip what the library has");
const BACKEND: Flag = text("source", "One backend: arxiv, openalex or semanticscholar");
pub(super) const OA_ONLY: Flag = switch("oa-only", "Open access only");
pub(super) const YEAR_FROM: Flag = int("year-from", "Earliest year");
pub(super) const YEAR_TO: Flag = int("year-to", "Latest year");
pub(super) const CITES: Flag = text("cites", "Papers that cite this DOI");
pub(super) const CITED_BY: Flag = text("cited-by", "Papers that this DOI cites");

pub(super) static COMMANDS: &[Command] = &[
    changes("acquire", "Start a job that gets one paper, or jobs for a list of them")
        .args(&[optional("identifier")])
        .flags(&[
            text("access-mode", "Replaces the configured access mode; needs approval"),
            text("arxiv", "Its arXiv id"),
            flag("author", Kind::Csv, "Its authors; a string is split at commas"),
            switch("auto-import", "Put it in Zotero once it is ready"),
            flag("batch", Kind::Input, "A JSONL, RIS, BibTeX, CSL-JSON or NBIB file in a granted folder"),
            COLLECTION,
            text("consumer", "Whom to count the job for"),
            flag("deny-source", Kind::Csv, "Sources to avoid"),
            text("desired-version", "any, published, accepted or preprint").or("any"),
            text("doi", "Its DOI"),
            switch("force", "Start a new job even if one is under way"),
            flag("from-digest", Kind::Int64, "Take the works that this watch has found"),
            switch("from-zotio", "Take the Zotero items that lack a PDF"),
            switch("include-owned", "With batch: also works that the library has"),
            text("isbn", "Its ISBN"),
            flag("keys", Kind::Repeated, "With from-digest: only these works"),
            text("label", "What it is for; the collection, if none is given"),
            limit("25", "With from-zotio: items to take"),
            flag("max-cost", Kind::Float, "US dollars that may be spent; needs approval"),
            text("openalex", "Its OpenAlex id"),
            text("pmid", "Its PubMed id"),
            text("request-id", "A key under which a repeat finds the running job"),
            RESOLVER,
            flag("source", Kind::Csv, "The only sources to use"),
            text("title", "Its title"),
            switch("wait", "Return once the job ends or needs a person"),
            int("year", "Its year"),
            text("zotio-item-key", "The Zotero item to attach it to"),
        ])
        .writes(&["batches"])
        .forms(&[
            OPEN.needs("auto-import", "false").without(&["access-mode", "max-cost", "from-digest", "from-zotio"]),
            IMPORT.named("_import").without(&["access-mode", "max-cost"]),
            ask("Gets papers with another spending limit or access mode than papio's config has.").named("_override"),
        ]),
    reads("batch report", "Show how each work of a batch has fared")
        .args(&[one("batch-id-or-latest")])
        .flags(&[switch("markdown", "As a Markdown document")])
        .forms(&[TEXT.named("_markdown").needs("markdown", "true"), OPEN.without(&["markdown"])]),
    changes("campaign import", "Stage up to 200 citations from a file as a campaign, without starting jobs")
        .args(&[path("file", Kind::Input)])
        .flags(&[COLLECTION, RESOLVER])
        .writes(&["campaigns"]),
    reads("campaign list", "List the staged campaigns"),
    changes("campaign pause", "Keep a campaign from submitting more").args(CAMPAIGN).writes(&["campaigns"]),
    reads("campaign preview", "See which of a campaign's works the library has").args(CAMPAIGN).writes(&["campaigns"]),
    reads("campaign report", "Show how each citation of a campaign has fared").args(CAMPAIGN).writes(&["campaigns"]),
    changes("campaign resume", "Let a paused campaign run again").args(CAMPAIGN).writes(&["campaigns"]),
    changes("campaign run", "Submit a campaign's next 50 works").args(CAMPAIGN).writes(&["campaigns", "batches"]),
    changes("delivery cancel", "Withdraw a job's interlibrary loan request")
        .args(JOB)
        .forms(&[ask("Withdraws a loan request.")]),
    changes("delivery confirm-absent", "State that the lender has no request for a job")
        .args(JOB)
        .forms(&[ask("States that you found no loan request, so papio may place one.")]),
    changes("delivery confirm-exists", "State that the lender has a job's request, under this reference")
        .args(&[one("job-id"), one("provider-reference")])
        .forms(&[ask("States that you found this loan request.")]),
    reads("delivery get", "Show a job's interlibrary loan request").args(JOB),
    reads("delivery history", "Show a job's loan request with what is needed to reconcile it").args(JOB),
    changes("delivery resume", "Poll a stalled loan request again").args(&[one("request-id")]),
    changes("delivery submit", "Ask for a job's paper by interlibrary loan, which may cost money")
        .args(JOB)
        .flags(&[switch("confirm", "Really place it")])
        .forms(&[ask("May place a loan request, which can cost money and cannot be taken back.")]),
    reads("search", "Search scholarly indexes for papers, by words or by citation").args(&[optional("query")]).flags(
        &[
            CITED_BY,
            CITES,
            text("continuation", "Go on with an earlier new-only search"),
            SEARCH_LIMIT,
            NEW_ONLY,
            OA_ONLY,
            text("related-to", "Papers like this DOI"),
            BACKEND,
            YEAR_FROM,
            YEAR_TO,
        ],
    ),
    changes("search acquire", "Preview or get chosen hits of a saved search")
        .args(&[path("snapshot", Kind::Input)])
        .flags(&[
            COLLECTION,
            switch("confirm", "Submit them; otherwise only preview"),
            flag("keys", Kind::Csv, "The chosen hits"),
            text("label", "The batch's label").or("search selection"),
            RESOLVER,
        ])
        .writes(&["batches"]),
    changes("search save", "Search, and keep the hits in a new file to choose from")
        .args(&[path("snapshot", Kind::Output), one("query")])
        .flags(&[SEARCH_LIMIT, NEW_ONLY, OA_ONLY, BACKEND, YEAR_FROM, YEAR_TO]),
];

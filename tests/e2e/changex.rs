//! ChangeX through the real binary. Saved files are judged by `oracle`, which shares no code with the plugin.

mod bad_files;
mod batches;
mod corpus;
mod demo;
mod edits;
mod journal;
mod markup;
mod opening;
mod oracle;
mod oracle_checks;
mod outline;
mod pandoc;
mod paragraphs;
mod property;
mod property_structure;
mod reading;
mod recovery;
mod review;
mod rows;
mod saving;
mod session;
mod upstream;

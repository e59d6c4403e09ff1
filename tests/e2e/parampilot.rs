//! ParamPilot through the real binary, against the stand-in. `tour` holds what upstream does too, and
//! `differential` takes both servers through it.

mod approvals;
mod authoring;
mod catalog;
mod differences;
mod differential;
mod failures;
mod lab;
mod listing;
mod preflight;
mod results;
mod retries;
mod stand_in;
mod startup;
mod tour;
mod waiting;
mod workflows;
mod writes;

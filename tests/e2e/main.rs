//! Every end-to-end test, in one binary so that it links once.

mod admin;
mod authors;
mod built_ins;
mod changex;
mod containment;
mod copperhead;
mod faults;
mod host;
mod kernel;
mod layers;
mod muppy;
mod papio;
mod parampilot;

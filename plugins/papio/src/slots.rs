//! The manifest's slots that several modules use.

use bulkhead_sdk::files::Dir;
use bulkhead_sdk::programs::Program;

pub const PAPIO: Program = Program("papio");
pub const DATA: Dir = Dir("data");

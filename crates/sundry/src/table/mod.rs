//! Tables: lookup by key in a CSV file.

pub use crate::delimited::{Delimiter, Encoding};

crate::operation::operations!();

//! Tables: lookup by key in a CSV file.

crate::operation::operations!();

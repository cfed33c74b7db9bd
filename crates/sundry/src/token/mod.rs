//! Scoped tokens.

crate::operation::operations!();

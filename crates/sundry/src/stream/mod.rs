//! Streams: events, archived once.

crate::operation::operations!();

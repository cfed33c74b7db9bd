//! The routes of streams.

use crate::route::Route;

pub(super) fn routes() -> Vec<Route> {
    Vec::new()
}

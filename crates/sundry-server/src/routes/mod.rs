//! The routes, a file for each block. They only translate.

mod cache;
mod limits;
mod locks;
mod names;
mod ops;
mod queues;
mod service;
mod streams;
mod tables;
pub(crate) mod tokens;

use crate::route::Route;

pub(crate) fn all() -> Vec<Route> {
    let blocks = [
        names::routes(),
        queues::routes(),
        locks::routes(),
        cache::routes(),
        limits::routes(),
        tables::routes(),
        streams::routes(),
        tokens::routes(),
        ops::routes(),
        service::routes(),
        crate::console::routes(),
    ];
    blocks.into_iter().flatten().collect()
}

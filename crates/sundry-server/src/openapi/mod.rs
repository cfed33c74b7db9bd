//! `/openapi.json`, made from the table of routes and the operations' types.

mod entry;
mod schemas;
mod shapes;

use std::sync::OnceLock;

use bytes::Bytes;
use entry::Entry;
use schemas::Schemas;
use serde_json::{Value, json};

use crate::route::Route;

const ABOUT: &str = "\
Unique names, job queues, locks, a cache, rate limits, CSV lookup and an event archive.

A field of a JSON body that is text, a number or a flag may be given in the query instead. \
Unknown fields are refused. Durations carry a unit, as in `500ms` or `1h30m`.

The root token chooses a namespace with the header `Sundry-Namespace`; a scoped token has its \
own. A server that has no root token asks for none.";

pub(crate) fn json(routes: &[Route]) -> Bytes {
    static JSON: OnceLock<Bytes> = OnceLock::new();
    JSON.get_or_init(|| format!("{:#}\n", document(routes)).into()).clone()
}

fn document(routes: &[Route]) -> Value {
    let (mut schemas, mut paths) = (Schemas::new(), json!({}));
    for route in routes.iter().filter(|route| !crate::console::hides(route)) {
        let mut entry = Entry::plain(route, &mut schemas);
        if !route.is_plain
            && let Some(reshape) = shapes::of(route)
        {
            reshape(&mut entry);
        }
        paths[route.path][route.method.as_str().to_lowercase()] = entry.finish();
    }
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Sundry", "version": env!("CARGO_PKG_VERSION"), "description": ABOUT},
        "paths": paths,
        "security": [{"token": []}, {}],
        "components": {
            "schemas": schemas.finish(),
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use sundry::token::Action;

    use super::*;
    use crate::routes::all;

    #[test]
    fn a_route_has_a_shape_exactly_if_it_is_not_plain_json() {
        let odd = all().into_iter().filter(|it| !it.is_plain && !crate::console::hides(it));
        let odd: BTreeSet<_> =
            odd.map(|route| format!("{} {}", route.method, route.path)).collect();
        assert_eq!(odd, shapes::ALL.iter().map(|(key, _)| key.to_string()).collect());
    }

    #[test]
    fn every_operation_has_a_route() {
        let routed: Vec<_> = all().iter().filter_map(|route| route.action).collect();
        let mut missing = Action::all();
        missing.retain(|action| !routed.contains(action));
        // An array sent to the route of `queue.push` is this.
        assert_eq!(Vec::from_iter(missing.iter().map(|it| it.name)), ["queue.batch.push"]);
    }

    #[test]
    fn ids_are_unique_and_every_reference_resolves() {
        let (document, mut ids) = (document(&all()), BTreeSet::new());
        let paths = document["paths"].as_object().unwrap().values();
        for entry in paths.flat_map(|path| path.as_object().unwrap().values()) {
            assert!(ids.insert(entry["operationId"].as_str().unwrap()), "{entry}");
            assert_ne!(entry["summary"], "", "{entry}");
        }
        let text = document.to_string();
        for rest in text.split(r##""$ref":"#"##).skip(1) {
            let pointer = rest.split('"').next().unwrap();
            assert!(document.pointer(pointer).is_some(), "{pointer}");
        }
    }
}

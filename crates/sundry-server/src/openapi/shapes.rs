//! The routes whose requests or replies are not their operation's plain JSON.

use serde_json::{Value, json};
use sundry::Error;
use sundry::bounds::MAX_ITEMS;
use sundry::limit::Verdict;
use sundry::names::Created;
use sundry::queue::{NewJob, Pushed};
use sundry::stream::Events;
use sundry::table::Row;

use super::entry::{Entry, JSON};
use crate::route::Route;
use crate::routes::tokens::Identity;

type Reshape = fn(&mut Entry);

const BYTES: &str = "application/octet-stream";

pub(super) fn of(route: &Route) -> Option<Reshape> {
    let key = format!("{} {}", route.method, route.path);
    ALL.iter().find(|(known, _)| *known == key).map(|(_, reshape)| *reshape)
}

pub(super) const ALL: &[(&str, Reshape)] = &[
    ("POST /v1/names/{pool}", |entry| {
        let response = entry.response(200);
        response["description"] = "A name a line, or JSON for `Accept: application/json`".into();
        response["content"]["text/plain"] = json!({"schema": {"type": "string"}});
    }),
    ("PUT /v1/names/{pool}", |entry| entry.answers_json::<Created>(201, "The pool is new")),
    ("GET /v1/generate-word", |entry| {
        entry.stands_alone("generate_word", "Takes one name from the pool `default`.");
        entry.text_in("query", "warming", "With `true`, no name is taken.");
        entry.answers_text("The name, with no line end");
    }),
    ("POST /v1/queues/{queue}/push", |entry| {
        entry.fields = Default::default();
        let (job, pushed) = (entry.schemas.request::<NewJob>(), entry.schemas.reply::<Pushed>());
        entry.takes(JSON, json!({"oneOf": [job, list_of(&job)]}));
        let reply = json!({"oneOf": [pushed, list_of(&pushed)]});
        entry.answers(200, "An answer for the job, or for each in the array", JSON, reply);
    }),
    ("GET /v1/cache/{key}", |entry| {
        entry.text_in("header", "If-None-Match", "An ETag that the caller has the value of.");
        answers_value(entry);
        entry.answers_empty(304, "The entry still has that ETag");
        entry.answers_json::<Error>(404, "A miss");
    }),
    ("PUT /v1/cache/{key}", |entry| {
        takes_value(entry);
        entry.text_in("header", "If-Match", "`*` to replace, or an ETag to compare and swap.");
        entry.text_in("header", "If-None-Match", "`*` to add.");
    }),
    ("DELETE /v1/cache/{key}", |entry| {
        entry.text_in("header", "If-Match", "Deletes only if the entry still has this ETag.");
    }),
    ("POST /v1/cache/{key}/append", takes_value),
    ("POST /v1/cache/{key}/prepend", takes_value),
    ("POST /v1/cache/{key}/claim", |entry| {
        answers_value(entry);
        let yours = json!({
            "type": "object", "properties": {"claim": {"type": "string"}}, "required": ["claim"],
        });
        entry.answers(201, "The caller is to load the value, and set it with this", JSON, yours);
    }),
    ("POST /v1/limits/{key}/hit", |entry| {
        entry.answers_json::<Verdict>(429, "Over the limit; nothing was spent");
        entry.answers_with_header(429, "Retry-After");
    }),
    ("GET /v1/limits/{key}", |entry| entry.query("rates", "rate")),
    ("DELETE /v1/limits/{key}", |entry| entry.query("rates", "rate")),
    ("PUT /v1/tables/{table}", |entry| {
        entry.fields.remove("csv");
        entry.takes(BYTES, bytes());
    }),
    ("GET /v1/tables/{table}/rows/{key}", |entry| {
        entry.answers_json::<Row>(200, "The row");
        entry.answers_json::<Error>(404, "There is no such row or table");
    }),
    ("POST /v1/streams/{stream}", |entry| {
        entry.fields.remove("events");
        entry.fields.remove("key");
        entry.text_in("header", "Idempotency-Key", "For a day, a repeat with it adds nothing.");
        let events = entry.schemas.request::<Events>();
        entry.takes(JSON, events);
    }),
    ("POST /", |entry| {
        entry.stands_alone("record_uuid", "Sends one id to the stream `uuids`.");
        entry.text_in("query", "key", "The token, in place of the `Authorization` header.");
        let (number, text) = (json!({"type": "number"}), json!({"type": "string"}));
        let event = json!({
            "type": "object",
            "properties": {"ts": number, "id_type": number, "id": text},
            "required": ["ts", "id_type", "id"],
            "examples": [{"ts": 1_700_000_000_000_u64, "id_type": 1, "id": "a1"}],
        });
        entry.takes(JSON, event);
        entry.answers_text("`Ok`");
    }),
    ("POST /v1/ops", batch),
    ("GET /v1/whoami", |entry| {
        entry.stands_alone("whoami", "Tells who the server takes the caller for.");
        entry.answers_json::<Identity>(200, "The caller");
    }),
    ("GET /", |entry| {
        entry.stands_alone("console", "Gives the console's page.");
        entry.answers(200, "The page", "text/html", json!({"type": "string"}));
    }),
    ("GET /healthz", |entry| {
        entry.stands_alone("health", "Fails unless the store takes a write.");
        entry.answers_text("`ok`");
    }),
    ("GET /metrics", |entry| {
        entry.stands_alone("metrics", "Gives the server's metrics.");
        entry.answers_text("Prometheus's text format");
    }),
    ("GET /openapi.json", |entry| {
        entry.stands_alone("openapi", "Gives this document.");
        entry.answers(200, "The document", JSON, json!({"type": "object"}));
    }),
];

fn list_of(item: &Value) -> Value {
    json!({"type": "array", "items": item, "maxItems": MAX_ITEMS})
}

fn bytes() -> Value {
    json!({"type": "string", "format": "binary"})
}

fn takes_value(entry: &mut Entry) {
    entry.fields.remove("value");
    // No body is the empty value.
    entry.takes(BYTES, bytes())["required"] = false.into();
    entry.answers_with_header(200, "ETag");
}

fn answers_value(entry: &mut Entry) {
    entry.answers(200, "The value", BYTES, bytes());
    entry.answers_with_header(200, "ETag");
}

fn batch(entry: &mut Entry) {
    entry.stands_alone(
        "ops",
        "Runs any operations in one request. Those on one key apply in order. It is not a \
         transaction: each has its own outcome, and a malformed one fails alone.",
    );
    let mut choices = Vec::new();
    for (name, mut operation) in entry.schemas.operations.clone() {
        operation.fields.schemas.insert("op".into(), json!({"type": "string", "const": name}));
        operation.fields.required.push("op".into());
        let mut schema = operation.fields.into_object();
        schema["description"] = operation.about.into();
        choices.push(entry.schemas.define(name, "Operation", schema));
    }
    entry.takes(JSON, list_of(&json!({"oneOf": choices})));
    let outcome = json!({
        "type": "object",
        "description": "It has either `ok` or `error`.",
        "properties": {
            "ok": {"description": "The operation's reply."},
            "error": entry.schemas.reply::<Error>(),
        },
        "additionalProperties": false,
    });
    let outcome = entry.schemas.define("outcome", "", outcome);
    entry.answers(200, "The outcomes, in the operations' order", JSON, list_of(&outcome));
}

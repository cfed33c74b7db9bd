//! Short texts and word lists, through the public API.

use std::collections::HashSet;
use std::fmt::{Debug, Display};
use std::str::FromStr;

use serde_json::json;
use sundry::limit::Rate;
use sundry::names::read_words;
use sundry::stream::FieldType;
use sundry::table::{Delimiter, Encoding, Pin};
use sundry::token::Grant;
use sundry::{Span, Timestamp};
use unicase::UniCase;

use crate::input::taken;
use crate::operations::{call, open};

pub const VALUES: &[&str] = &[
    "1y 2months 1.5h 30m",
    "1s 500ms 500ms",
    "5/10s",
    "100/hour",
    "2026-01-31T12:00:00.123+01:00",
    "1700000000000",
    "1700000000.25",
    "1.7e18",
    "2026-01-31",
    "cache:user:*:*x:read\nuser:7:x",
    "queues:emails:push",
    "price=number",
    "utf-16le",
    "tab",
];

fn reads_back<T: FromStr<Err: Debug> + Display + PartialEq + Debug>(text: &str) -> Option<T> {
    let value: T = text.parse().ok()?;
    assert_eq!(value.to_string().parse::<T>().unwrap(), value);
    Some(value)
}

/// A value of any type, and on a second line a subject for a grant.
pub fn values(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let (text, subject) = text.rsplit_once('\n').unwrap_or((text, ""));
    reads_back::<Span>(text);
    reads_back::<Rate>(text);
    reads_back::<Pin>(text);
    reads_back::<Delimiter>(text);
    reads_back::<Encoding>(text);
    reads_back::<FieldType>(text);
    for time in [text.parse(), sundry::audit::parse_bound(text)].into_iter().flatten() {
        // A time is printed to the millisecond.
        let printed: Timestamp = reads_back(&time.to_string()).unwrap();
        assert_eq!(printed.micros(), time.micros() / 1000 * 1000);
    }
    if let Some(grant) = reads_back::<Grant>(text) {
        let pattern = text.split_once(':').unwrap().1.rsplit_once(':').unwrap().0;
        assert_eq!(grant.matches(Some(subject)), fits(pattern, subject));
    }
}

/// The plainest matcher that takes no exponential time.
fn fits(pattern: &str, subject: &str) -> bool {
    let mut ends = vec![0];
    for byte in pattern.bytes() {
        ends = match (byte, ends.first()) {
            (b'*', Some(&first)) => (first..=subject.len()).collect(),
            _ => (ends.iter().filter(|&&at| subject.as_bytes().get(at) == Some(&byte)))
                .map(|at| at + 1)
                .collect(),
        };
    }
    ends.contains(&subject.len())
}

pub const SCHEDULES: &[&str] = &[
    "*/5 2 1-9 * MON\nEurope/Berlin\n2026-03-29T00:00:00Z",
    "0 30 2,23 L JAN-OCT 5#2\nAmerica/Nuuk\n1900000000000",
    "0 0 15W 2 5L\nPacific/Apia\n2011-12-29T00:00:00Z",
    "@daily\nUTC\n9999-12-01T00:00:00Z",
];

/// A cron line, a zone and a time. The ticks after that time must rise.
pub fn schedules(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let mut lines = text.split('\n');
    let set = json!({
        "op": "schedule.set", "name": "s", "queue": "q", "cron": lines.next(), "tz": lines.next(),
    });
    let after: Timestamp = lines.next().and_then(|line| line.parse().ok()).unwrap_or_default();
    crate::run(async {
        let (sundry, _) = open("memory://", None).await;
        let Some(_) = taken(call(&sundry, set).await) else { return };
        let show = json!({"op": "schedule.show", "name": "s", "after": after});
        let shown = call(&sundry, show).await.unwrap();
        let next = serde_json::from_str::<serde_json::Value>(shown.get()).unwrap()["next"].take();
        let ticks: Vec<Timestamp> = serde_json::from_value(next).unwrap();
        assert!([after].iter().chain(&ticks).is_sorted_by(|a, b| a < b), "{ticks:?}");
    });
}

pub const NAMES: &[&str] = &[
    "-\n\na\na-b\nA1\n\nb\nb-b\n1",
    "\n\n\u{FEFF}sep=;\r\n\"ß\";\r\nSS\r\n# x\r\nnandu\u{301}\r\n\ns\nİ2",
];

/// A separator and word lists, parted by empty lines. No name may come twice.
pub fn names(input: &[u8]) {
    _ = read_words(input);
    let text = String::from_utf8_lossy(input);
    let mut parts = text.split("\n\n");
    let separator = parts.next();
    let lists: Result<Vec<_>, _> = parts.map(|file| read_words(file.as_bytes())).collect();
    let Ok(lists) = lists else { return };
    crate::run(async {
        let (sundry, _) = open("memory://", None).await;
        let create = json!({
            "op": "pool.create", "pool": "p", "lists": lists, "separator": separator,
            "shuffle": false, "max_length": 24,
        });
        if call(&sundry, create).await.is_ok() {
            let names = sundry.pool("p").take_many(60).await.unwrap_or_default();
            assert!(names.iter().all(|name| name.chars().count() <= 24), "{names:?}");
            let distinct: HashSet<_> = names.iter().map(UniCase::unicode).collect();
            assert_eq!(distinct.len(), names.len(), "{names:?}");
        }
    });
}

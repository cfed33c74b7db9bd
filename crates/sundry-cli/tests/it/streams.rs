//! `sundry stream` and `sundry audit`.

use nix::sys::signal::Signal;

use crate::harness::{Home, Run, eventually};

const HOUR: &str = "store/objects/s/2023/11/14/22.csv";

fn events(ids: std::ops::Range<u64>) -> String {
    ids.map(|id| format!("{{\"ts\":{},\"id\":\"{id:03}\"}}\n", 1_700_000_000_000 + id)).collect()
}

#[test]
fn events_go_from_stdin_to_an_audited_file() {
    let home = Home::new();
    home.run("stream set s --require id=string --batch-bytes 1MB --compaction off").ok();
    home.command("stream send s").feed("{\"id\":\"a\"}\n{\"id\":7}").fails("event 2: id: expected");
    assert_eq!(home.command("stream send s").feed(events(0..3)).ok(), "accepted 3 events");
    assert_eq!(home.run("stream list").ok().split('\t').nth(1), Some("1"));
    assert_eq!(home.run("stream flush s").ok(), "wrote 3 events to 1 file");
    assert_eq!(
        home.run("stream compact s --dry-run").ok(),
        "s/2023/11/14/22.csv: would merge 1 batch"
    );
    assert_eq!(home.run("stream compact s").ok(), "s/2023/11/14/22.csv: merged 1 batch, 3 rows");
    assert!(home.run("stream show s").ok().contains("id=string"));

    home.command("stream send s").feed(events(2..3)).ok();
    assert!(home.run("stream audit s").exits(1).stdout.contains("002 is there 2 times"));
    home.run("audit store/objects/s").ok();
    assert_eq!(home.run("audit store/objects --json").exits(1).json()["duplicate_values"], 1);
}

#[test]
fn events_are_read_erased_expired_and_dropped() {
    let home = Home::new();
    let server = home.serve("");
    for store in [String::new(), format!("--store {}", server.url)] {
        let run = |words: &str| home.run(&format!("stream {words} {store}"));
        home.command(&format!("stream send s {store}")).feed(events(99..103)).ok();
        assert_eq!(run("read s").ok(), events(99..103).trim_end());
        assert_eq!(
            run("read s --from 1700000000.101 --where id=102").ok(),
            events(102..103).trim_end()
        );
        assert!(run("read s --format csv").ok().starts_with("ts,id,_event_id\n1700000000099,099,"));
        run("read s --to yesterday").fails("is not a time");

        assert_eq!(run("erase s --where id=100 --dry-run").ok(), "would erase 1 event");
        assert_eq!(run("erase s --where id=100 --json").exits(0).json()["erased"], 1);
        assert_eq!(std::fs::read_to_string(home.path(HOUR)).unwrap().lines().count(), 4);
        run("drop s").fails("has events");

        run("set s --retention 30d").ok();
        assert_eq!(run("compact s").ok(), "deleted 1 expired file");
        run("drop s").ok();
        run("show s").fails("no stream s");
    }
}

#[test]
fn an_erased_value_is_in_no_file_of_a_folder() {
    let home = Home::new();
    let server = home.serve("");
    for store in [String::new(), format!("--store {}", server.url)] {
        // A message within a page, and one of many pages.
        for count in [1, 2000] {
            let lines = events(0..count).replace('}', ",\"user\":\"private\"}");
            home.command(&format!("stream send s {store}")).feed(lines).ok();
        }
        home.shell("grep -rq private store").exits(0);
        home.run(&format!("stream erase s --where user=private {store}")).ok();
        assert_eq!(home.shell("grep -rl private store").exits(1).stdout, "");
    }
}

#[test]
fn an_audit_needs_no_store_and_exits_by_what_it_found() {
    let home = Home::new();
    home.write("a.csv", "id,n\n1,a\n2,b\n");
    home.write("reference.csv", "id,n\n1,a\n");
    assert!(home.run("audit a.csv").ok().ends_with("OK: every id is unique"));
    let found =
        home.run("audit a.csv --against reference.csv --missing-out out.csv --json").exits(1);
    assert_eq!(found.json()["only_in_archive"], 1);
    assert_eq!(std::fs::read_to_string(home.path("out.csv")).unwrap(), "id,n\n2,b\n");
    let piped = home.command("audit -").feed("id\n\x1b[2J\n\x1b[2J\n").exits(1);
    assert!(piped.stdout.contains("\\u{1b}[2J is there 2 times"), "{piped:?}");
    home.run("audit a.csv --column uuid").fails("a.csv: line 1: there is no column");
    assert!(!home.path("store").exists());
}

#[test]
fn a_part_filled_batch_outlives_the_server() {
    let home = Home::new();
    home.run("stream set s --batch-age 1h --compaction off").ok();
    for (signal, ids) in [(Signal::SIGKILL, 0..5), (Signal::SIGTERM, 5..10)] {
        let mut server = home.serve("");
        home.command(&format!("stream send s --store {}", server.url)).feed(events(ids)).ok();
        server.process.signal(signal);
        server.process.wait();
    }
    home.run("stream set s --batch-age 0").ok();
    let server = home.serve("");
    let ask =
        |words| home.run(&format!("stream {words} --json --store {}", server.url)).exits(0).json();
    eventually("the server writes the batch", || (ask("show s")["rows"] == 10).then_some(()));
    assert_eq!(ask("compact s")["hours"][0]["rows"], 10);
    assert_eq!(ask("audit s --from 2023-11-14")["distinct"], 10);
    assert_eq!(std::fs::read_to_string(home.path(HOUR)).unwrap().lines().count(), 11);
}

#[test]
#[ignore = "needs MinIO: run scripts/test"]
fn a_prefix_in_a_bucket_ends_at_a_slash() {
    let home = Home::new();
    let place = home.s3_place();
    let run = |words: &str, input: String| {
        home.command_with_s3(words).env("SUNDRY_OBJECTS", &place).feed(input)
    };
    for (ids, step) in [(0..3, "stream compact s"), (2..4, "stream flush s")] {
        run("stream send s", events(ids)).ok();
        run(step, String::new()).ok();
    }
    let audit = |sources: String| run(&format!("audit --json {sources}"), String::new());
    assert_eq!(audit(format!("{place}/s")).exits(0).json()["rows"], 3);
    assert_eq!(audit(format!("{place}/s/2023/11/14/22.csv")).exits(0).json()["rows"], 3);
    assert_eq!(audit(format!("{place}/s/ {place}/s_workdir")).exits(1).json()["rows"], 5);
    audit(format!("{place}/typo")).fails("no CSV files");
}

//! `sundry limit`

use std::time::{Duration, Instant};

use serde_json::json;

use super::at_once;
use crate::harness::Home;

#[test]
fn the_exit_code_says_whether_there_is_room() {
    let home = Home::new();
    let verdict = json!({"allowed": true, "count": 3, "remaining": 2, "retry_after_ms": 0});
    assert_eq!(home.run("limit hit k 5/1h 100/1d --cost 3 --json").exits(0).json(), verdict);
    assert!(home.run("limit hit k 5/1h --cost 3").exits(1).stderr.contains("over the limit"));
    home.run("limit peek k 5/1h --cost 3").exits(1);
    assert_eq!(home.run("limit peek k 5/1h --json").exits(0).json(), verdict);
    home.run("limit hit k 5/1h --cost 6").fails("never fit");
    home.run("limit hit k 5/10").fails("5/10s");
    home.run("limit hit k 5/1h --algorithm leaky").fails("bucket");
    home.run("limit reset k").ok();
    home.run("limit hit k 5/1h --cost 5").ok();
}

#[test]
fn a_limit_is_exact_across_processes() {
    let home = Home::new();
    let runs = at_once(20, || home.command("limit hit k 7/1h"));
    let with_code = |code| runs.iter().filter(|run| run.code == Some(code)).count();
    assert_eq!((with_code(0), with_code(1)), (7, 13), "{runs:?}");
}

#[test]
fn a_wait_paces_its_callers() {
    let (home, started) = (Home::new(), Instant::now());
    for run in at_once(4, || home.command("limit hit k 1/200ms --wait 1m")) {
        run.ok();
    }
    assert!(started.elapsed() >= Duration::from_millis(600));
    home.run("limit hit slow 1/1d --wait 1h").ok();
    home.run("limit hit slow 1/1d --wait 1h").exits(1);
}

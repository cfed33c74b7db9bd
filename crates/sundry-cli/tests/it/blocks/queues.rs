//! `sundry queue`

use std::io::{Read, Write};

use nix::sys::signal::Signal;
use serde_json::json;

use super::{LINGERING, Watched, around, at_once, read};
use crate::harness::{Home, Run, eventually};

fn counts(home: &Home) -> [u64; 4] {
    let shown = home.run("queue show q --json").json();
    ["ready", "delayed", "running", "dead"].map(|state| shown[state].as_u64().unwrap())
}

#[test]
fn a_job_is_moved_by_hand() {
    let home = Home::new();
    home.run("queue pop q").exits(1);
    let id = home.run(r#"queue push q {"n":0.10} --unique k"#).ok();
    let again = home.run("queue push q 2 --unique k --json").json();
    assert_eq!(again, json!({"id": id, "duplicate": true}));

    let job = home.run("queue receive q").exits(0);
    assert!(job.stdout.contains(r#""data":{"n":0.10},"attempt":1"#));
    let receipt = job.json()["receipt"].as_str().unwrap().to_owned();
    home.run(&format!("queue extend q {receipt} --ttl 1h")).ok();
    home.run(&format!("queue retry q {receipt} --dead --error oops")).ok();
    home.run(&format!("queue ack q {receipt}")).exits(1);
    assert!(home.run("queue dead q").ok().contains("oops"));
    home.run("queue redrive q --id 99").exits(1);
    home.run(&format!("queue redrive q --id {id}")).ok();

    let receipt = home.run("queue pop q").json()["receipt"].as_str().unwrap().to_owned();
    home.run(&format!("queue ack q {receipt}")).ok();
    home.run("queue push q 1 --delay 1h").ok();
    assert!(home.run("queue list").ok().starts_with("q\t0\t1\t0\t0\t"));
    assert_eq!(home.run("queue purge q --json").json(), json!({"purged": 1}));
}

#[test]
fn a_job_is_looked_up_snoozed_and_cancelled() {
    let home = Home::new();
    for verb in ["show", "jobs", "dead", "redrive", "purge"] {
        assert!(home.run(&format!("queue {verb} q")).exits(0).stderr.contains("is no queue q"));
    }
    assert!(home.run("queue push q 1 --priority urgent").exits(2).stderr.contains("`high`"));
    let first = home.run("queue push q 1").ok();
    let id = home.run("queue push q 2 --priority high --group acme").ok();
    let receive =
        || home.run("queue pop q --worker w").json()["receipt"].as_str().unwrap().to_owned();
    home.run(&format!("queue snooze q {}", receive())).ok();
    let receipt = receive();
    assert!(home.run(&format!("queue ack q {id}")).exits(2).stderr.contains("wants the receipt"));
    home.run(&format!("queue extend q {receipt} --progress 50")).ok();
    let running = home.run(&format!("queue job q {id} --wait 1ms --json")).exits(1).json();
    let seen =
        ["state", "attempts", "group", "worker", "progress"].map(|field| running[field].clone());
    assert_eq!(json!(seen), json!(["running", 1, "acme", "w", 50]));
    assert!(
        home.run(&format!("queue ack q {receipt} --result oops")).exits(2).stderr.contains("JSON")
    );
    home.run(&format!("queue ack q {receipt} --result [7]")).ok();
    assert_eq!(
        home.run(&format!("queue job q {id} --wait 1m --json")).json()["result"],
        json!([7])
    );

    home.run("queue pause q").ok();
    home.run("queue pop q").exits(1);
    assert!(
        home.run(&format!("queue cancel q {first} {id}")).exits(1).stderr.contains("has finished")
    );
    assert!(
        home.run("queue jobs q --state cancelled").ok().starts_with(&format!("{first}\tcancelled"))
    );
    home.run(&format!("queue job q {id} --wait 1m")).exits(0);
    home.run(&format!("queue job q {first} --wait 1m")).exits(1);
    home.run("queue drop q").ok();
    assert_eq!(home.run("queue list").ok(), "");
}

#[test]
fn a_bad_line_pushes_nothing() {
    let home = Home::new();
    let good = "1\n".repeat(10_001);
    home.command("queue push q").feed(format!("{good}{{broken\n2\n")).fails("line 10002");
    home.command("queue push q").feed(format!("1\n\"{}\"\n", "x".repeat(1_000_000))).fails("job 2");
    home.run("queue push q hello").fails("--lines");
    home.run("queue push q 1 --delay 10").fails("10s");
    assert_eq!(counts(&home), [0; 4]);
    assert_eq!(home.command("queue push q").feed(good).ok().lines().count(), 10_001);
}

#[test]
fn a_receiver_wakes_for_another_processs_push() {
    let home = Home::new();
    let script = "sundry queue receive q --wait 1m & sleep 0.2; sundry queue push q 7 >&2; wait $!";
    assert_eq!(home.shell(script).exits(0).json()["data"], 7);
}

#[test]
fn a_commands_exit_code_settles_its_job() {
    let home = Home::new();
    home.run("queue set q --max-attempts 2").ok();
    home.command("queue push q --lines").feed("\u{FEFF}0\r\n\r\n65\r\n3\r\n").ok();
    let script =
        "code=$(cat); echo $SUNDRY_JOB_ID.$SUNDRY_ATTEMPT >>log; echo why $code >&2; exit $code";
    let run = around(&home, "queue work q --raw --until-empty --json", script).finish().exits(1);
    assert_eq!(run.json(), json!({"done": 1, "failed": 3, "died": 2}));
    assert!(run.stderr.contains("why 65"));
    assert_eq!(read(&home, "log"), "1.1\n2.1\n3.1\n3.2\n");
    let dead = home.run("queue dead q --json").json();
    assert_eq!(dead["items"][0]["error"], "exit status: 65\nwhy 65");
    assert_eq!(dead["items"][1]["attempts"], 2);
}

#[test]
fn workers_in_several_processes_run_each_job_once() {
    let home = Home::new();
    home.shell("seq 60 | sundry queue push q").ok();
    let worker = || around(&home, "queue work q --concurrency 3 --until-empty --json", "cat >>log");
    let done = at_once(3, worker).into_iter().map(|run| run.exits(0).json()["done"].as_u64());
    assert_eq!(done.sum::<Option<u64>>(), Some(60));
    assert_eq!(home.shell("sort -n log").ok(), home.shell("seq 60").ok());
}

#[test]
fn a_command_need_not_read_a_large_job() {
    let home = Home::new();
    home.command("queue push q --lines").feed("x".repeat(900_000)).ok();
    around(&home, "queue work q --until-empty", "head -c 200000 /dev/zero >&2").finish().ok();
}

#[test]
fn a_mistyped_program_costs_no_job_an_attempt() {
    let home = Home::new();
    home.run("queue push q 1").ok();
    home.write("not-executable", "");
    for program in ["no-such-program", "./not-executable"] {
        home.run(&format!("queue work q -- {program}")).fails(program);
    }
    assert_eq!(home.run("queue pop q").json()["attempt"], 1);
}

#[test]
fn a_first_signal_lets_the_running_job_finish() {
    for (words, code) in [("queue work q", 0), ("queue work q --until-empty", 143)] {
        let home = Home::new();
        home.shell("seq 2 | sundry queue push q").ok();
        // The worker's note says that it has seen the signal.
        let job = "echo ready; until grep -q finishing notes; do sleep 0.02; done";
        let script = format!("exec sundry {words} -- sh -c '{job}' 2>notes");
        let worker = Watched::start(home.program("sh").args(["-c", &script]));
        worker.process.signal(Signal::SIGTERM);
        assert_eq!(worker.end().0, Some(code));
        assert_eq!(counts(&home), [1, 0, 0, 0]);
    }
}

#[test]
fn a_second_signal_kills_the_running_job() {
    let home = Home::new();
    home.run("queue push q 1").ok();
    let worker = Watched::start(&mut around(&home, "queue work q", LINGERING));
    worker.process.signal(Signal::SIGINT);
    worker.process.signal(Signal::SIGTERM);
    let (code, rest) = worker.end();
    assert!(matches!(code, Some(130 | 143)) && rest.is_empty(), "{code:?} {rest}");
}

#[test]
fn a_killed_worker_leaves_no_command_and_loses_no_job() {
    let home = Home::new();
    home.run("queue set q --max-attempts 2").ok();
    home.run("queue push q 1").ok();
    for _ in 0..2 {
        let worker = Watched::start(&mut around(&home, "queue work q --ttl 1s", LINGERING));
        worker.process.signal(Signal::SIGKILL);
        assert_eq!(worker.end(), (None, String::new()));
    }
    eventually("the job is dead", || (counts(&home) == [0, 0, 0, 1]).then_some(()));
    home.run("queue redrive q").ok();
    around(&home, "queue work q --until-empty", "true").finish().ok();
    assert_eq!(counts(&home), [0; 4]);
}

#[test]
fn a_job_that_signals_its_group_ends_no_other() {
    let home = Home::new();
    home.run("queue set q --max-attempts 1").ok();
    home.shell("seq 2 | sundry queue push q").ok();
    let script = "read n; touch $n
                  if [ $n = 1 ]; then until [ -e 2 ]; do sleep 0.02; done; kill 0; fi
                  until sundry queue dead q | grep -q SIGTERM; do sleep 0.02; done";
    let run = around(&home, "queue work q -c 2 --until-empty --json", script).finish().exits(1);
    assert_eq!(run.json(), json!({"done": 1, "failed": 1, "died": 1}));
}

#[test]
fn a_job_that_is_redriven_and_dies_again_counts_as_dead() {
    let home = Home::new();
    home.run("queue push q 1").ok();
    around(&home, "queue work q --until-empty", "exit 65").finish().exits(1);
    home.run("queue push q 2").ok();
    let script = "read n; [ $n = 2 ] || exit 65; sundry queue redrive q >&2";
    let run = around(&home, "queue work q --until-empty --json", script).finish().exits(1);
    assert_eq!(run.json(), json!({"done": 1, "failed": 1, "died": 1}));
    home.run("queue dead q --after junk").fails("`next` of an earlier page");
}

#[test]
fn a_push_that_fails_half_way_does_not_claim_that_nothing_was_changed() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let words = format!("--store http://{} queue push q --json", server.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut outcome = json!({"ok": vec![json!({"id": "1", "duplicate": false}); 10_000]});
        for mut client in server.incoming().flatten() {
            let (mut request, mut chunk) = (Vec::new(), [0; 8192]);
            while !request.ends_with(b"]}]") {
                let size = client.read(&mut chunk).unwrap();
                assert!(size > 0);
                request.extend(&chunk[..size]);
            }
            let reply = format!("HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n[{outcome}]");
            client.write_all(reply.as_bytes()).unwrap();
            outcome = json!({"error": {"type": "unavailable", "message": "busy"}});
        }
    });
    let error = Home::new().command(&words).feed("1\n".repeat(10_001)).exits(2).json();
    let message = "after the first 10000 of 10001 jobs: busy";
    assert_eq!(error, json!({"type": "outcome_unknown", "message": message}));
}

//! What becomes of a command's children, under each of the three commands that run one.

use super::{Watched, around, read};
use crate::harness::{Home, Run, eventually};

const RUNNERS: [&str; 3] = ["lock run l", "queue work q --until-empty", "cache auto k"];

/// A home whose queue has one job with one attempt.
fn home() -> Home {
    let home = Home::new();
    home.shell("sundry queue set q --max-attempts 1 && sundry queue push q 1").ok();
    home
}

/// Whether the process whose id is in the file `child` is running.
fn child_runs(home: &Home) -> bool {
    let state = home.shell("ps -o stat= -p $(cat child)").stdout;
    !state.trim().is_empty() && !state.trim().starts_with('Z')
}

#[cfg(target_os = "linux")]
#[test]
fn nothing_that_a_killed_command_started_outlives_its_lease() {
    // It takes its time to stop, and then tells whether the lease is still held.
    let child =
        "trap 'sleep 0.2; { sundry lock list; sundry queue show q --json; } >held; exit' TERM
                 echo $$ >child; kill -9 $1; sleep 100 & wait";
    // In the command's group, in a group of its own, and in a session of its own.
    for wrapper in ["", "timeout 100", "setsid"] {
        for (runner, code, held) in
            [(RUNNERS[0], 137, "l\t"), (RUNNERS[1], 1, "\"running\":1"), (RUNNERS[2], 137, "")]
        {
            let home = home();
            home.write("child.sh", child);
            let script = format!("{wrapper} sh child.sh $$; true");
            assert_eq!(around(&home, runner, &script).start().wait().code(), Some(code));
            assert!(!child_runs(&home), "{runner}: {wrapper}");
            assert!(read(&home, "held").contains(held), "{runner}: {wrapper}");
        }
    }
}

#[test]
fn a_child_that_ignores_sigterm_is_killed_also_behind_a_wrapper() {
    let home = home();
    home.write("script.sh", "sh -c 'trap \"\" TERM; echo $$ >child; kill -9 $PPID; sleep 100'; :");
    let status = around(&home, RUNNERS[0], "sh script.sh; exit $?").start().wait();
    assert_eq!((status.code(), child_runs(&home)), (Some(137), false));
}

#[test]
fn what_a_command_leaves_behind_by_choice_lives_on_and_is_not_waited_for() {
    for runner in RUNNERS {
        let home = home();
        let script =
            "(for _ in $(seq 3000); do [ -e go ] && break; sleep 0.02; done; touch lived) &
                      echo value";
        let mut run = around(&home, runner, script);
        let output = std::fs::File::create(home.path("output")).unwrap();
        assert!(run.stdout(output).start().wait().success(), "{runner}");
        assert!(read(&home, "output").starts_with("value\n"), "{runner}");
        assert!(!home.path("lived").exists(), "{runner}");
        // The child could have printed more, so the output is not cached.
        home.run("cache get k").exits(1);
        home.write("go", "");
        eventually("the child goes on", || home.path("lived").exists().then_some(()));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_killed_runner_leaves_no_daemon_of_its_command() {
    let script = "(setsid sh -c 'sleep 100; echo survived' &); echo ready; sleep 100";
    for runner in &RUNNERS[..2] {
        let home = home();
        let run = Watched::start(&mut around(&home, runner, script));
        run.process.signal(nix::sys::signal::Signal::SIGKILL);
        assert_eq!(run.end(), (None, String::new()));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_terminal_is_told_why_a_command_is_skipped() {
    let home = Home::new();
    home.run("lock acquire l --owner web-1 --ttl 1h").ok();
    let terminal = nix::pty::openpty(None, None).unwrap();
    let mut skipped = around(&home, "lock run l --conflict-exit-code 0", "true");
    assert!(skipped.stderr(terminal.slave).start().wait().success());
    drop(skipped);
    let mut said = [0; 500];
    let size = nix::unistd::read(&terminal.master, &mut said).unwrap();
    let said = String::from_utf8_lossy(&said[..size]);
    assert!(said.contains("web-1") && said.contains("until 2"), "{said}");
}

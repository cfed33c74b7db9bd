//! `backup`, `restore`, `export` and `import`.

use crate::harness::Home;

#[test]
fn a_restored_pool_waits_for_a_skip_and_then_repeats_no_name() {
    let home = Home::new();
    home.run("name hosts --store old").ok();
    home.run("backup copy --store old").ok();
    let since = home.run("name hosts --count 5 --store old").ok();

    let restored = home.run("restore copy --store new").exits(0);
    assert!(restored.stderr.contains("sundry pool skip hosts N"), "{}", restored.stderr);
    home.run("name hosts --store new").fails("sundry pool skip");
    home.run("pool skip hosts 5 --store new").ok();
    let next = home.run("name hosts --store new").ok();
    assert!(!since.lines().any(|name| name == next.trim()));
    assert_eq!(next, home.run("name hosts --store old").ok());
    home.run("restore copy --store old").fails("not empty");
}

#[test]
fn an_export_goes_through_a_pipe_whole_or_not_at_all() {
    let home = Home::new();
    home.run("queue push q 7 --store old").ok();
    let pipe = |between| {
        home.shell(&format!(
            "sundry export - --store old | {between} | sundry import - --store new"
        ))
    };
    pipe("head -c 300").fails("stdin: the file is cut off");
    pipe("cat").ok();
    let jobs = home.run("queue receive q --count 9 --json --store new").json();
    assert_eq!((jobs.as_array().unwrap().len(), &jobs[0]["data"]), (1, &7.into()));
}

#[test]
fn a_backup_that_fails_leaves_the_last_one() {
    let home = Home::new();
    home.run("backup copy --store mistyped").fails("there is no store");
    home.write("t.csv", "id\n1\n");
    home.run("table load t t.csv --key id --store old").ok();
    home.run("backup copy --store old").ok();
    let last = std::fs::read(home.path("copy")).unwrap();
    std::fs::remove_dir_all(home.path("old/objects")).unwrap();
    home.run("backup copy --store old").fails("the table t has lost its file");
    assert_eq!(std::fs::read(home.path("copy")).unwrap(), last);
    home.run("backup old --store old").fails("not a plain file");
}

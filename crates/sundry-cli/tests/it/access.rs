//! `sundry token`, and `sundry serve --public`.

use nix::sys::signal::Signal;

use crate::harness::{Home, Outcome, Run, Server, eventually};

const ROOT: &str = "the-root-token-of-this-test";

fn serve(home: &Home, words: &str) -> Server {
    home.write("root", ROOT);
    home.serve(&format!("--token-file root {words}"))
}

fn through(home: &Home, server: &Server, token: &str, words: &str) -> Outcome {
    home.command(words).env("SUNDRY_STORE", &server.url).env("SUNDRY_TOKEN", token).finish()
}

#[test]
fn a_token_from_the_folder_works_through_a_server_until_it_is_revoked() {
    let home = Home::new();
    let server = serve(&home, "");
    let token = home.run("token create app --allow locks:a:* --allow queues:*:read").ok();
    let lease = through(&home, &server, &token, "lock acquire a --json").json()["lease"].take();
    through(&home, &server, &token, "lock acquire b").fails("needs locks:b:acquire");
    through(&home, &server, &token, "token list").fails("root token");
    let listed = through(&home, &server, ROOT, "token list").ok();
    assert!(
        listed.starts_with("app\t") && listed.ends_with("\tlocks:a:* queues:*:read"),
        "{listed}"
    );

    home.run("token revoke app").ok();
    let is_refused = || through(&home, &server, &token, "queue list").stderr.contains("revoked");
    eventually("the server refuses the token", || is_refused().then_some(()));
    home.run("token revoke app").fails("no token app");

    server.process.signal(Signal::SIGTERM);
    let log = eventually("it stops", || Some(server.log()).filter(|log| log.contains("finishing")));
    assert!(![ROOT, &token, lease.as_str().unwrap()].iter().any(|it| log.contains(it)), "{log}");
}

#[test]
fn a_token_for_each_loop_needs_only_the_grants_that_the_manual_names() {
    let home = Home::new();
    let server = serve(&home, "");
    home.run("queue push q 7").ok();
    for (name, subject, verbs, words) in [
        ("a", "queues:q", "receive ack retry extend show", "queue work q --until-empty -- cat"),
        ("b", "locks:l", "*", "lock run l -- echo 7"),
        ("c", "cache:k", "claim set del", "cache auto k --ttl 1m -- echo 7"),
    ] {
        let grants: String = verbs.split(' ').map(|verb| format!(" {subject}:{verb}")).collect();
        let token = home.run(&format!("token create {name} --allow{grants}")).ok();
        assert_eq!(through(&home, &server, &token, words).ok().lines().next(), Some("7"));
    }
}

#[test]
fn a_public_pool_serves_a_caller_with_no_token() {
    let home = Home::new();
    home.write("birds", "wren\n");
    home.run("pool create birds --words birds").ok();
    let server = serve(&home, "--public names:birds:take");
    assert_eq!(through(&home, &server, "", "name birds").ok(), "wren");
    through(&home, &server, "", "name other").fails("no token");
    home.run("serve --listen 127.0.0.1:0 --public queues:*:push").fails("fill the store");
    home.run("token create t --allow queue:q:push").fails("the block is names, queues");
}

#[test]
fn public_grants_can_come_from_a_variable_or_the_file() {
    let home = Home::new();
    home.write(".config/sundry/config.toml", "public = ['names:a:take', 'names:b:take']");
    let server = serve(&home, "");
    through(&home, &server, "", "name b").ok();
    through(&home, &server, "", "name c").fails("no token");

    let run = |words, grants| home.command(words).env("SUNDRY_PUBLIC", grants).finish();
    assert_eq!(run("status --json", "names:c:take").json()["public"]["value"], "names:c:take");
    run("serve --listen 127.0.0.1:0", "names:c:take, names:d")
        .fails(r#"public (from SUNDRY_PUBLIC): "names:d" is not a grant"#);
}

#[test]
fn a_log_in_json_is_json_from_its_first_line_and_tells_what_is_public() {
    let home = Home::new();
    let server = serve(&home, "--log-format json --public names:a:take");
    let is_told = |log: &String| log.contains("names:a:take is open to everyone");
    let log = eventually("it tells", || Some(server.log()).filter(is_told));
    assert!(log.contains("a new store"), "{log}");
    assert!(log.lines().all(|it| serde_json::from_str::<serde_json::Value>(it).is_ok()), "{log}");
}

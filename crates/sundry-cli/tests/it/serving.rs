//! `sundry serve` as a process, and commands that go through it.

use std::io::{Read, Write};
use std::net::TcpStream;

use nix::sys::signal::Signal;

use crate::harness::{Home, Server, eventually};

const TOKEN: &str = "a-token-that-is-long-enough";

#[test]
fn a_command_gives_the_same_on_the_folder_and_through_the_server() {
    let home = Home::new();
    let server = home.serve("");
    let remote = |words: &str| home.run(&format!("{words} --store {}", server.url));
    assert_eq!(remote("name --key k").ok(), home.run("name --key k").ok());
    home.run("lock acquire .. --ttl 1h").ok();
    remote("lock acquire ..").exits(1);
    remote("queue push q 0.10 --namespace n").ok();
    home.run("queue receive q").exits(1);
    assert!(home.run("queue receive q --namespace n").ok().contains(r#""data":0.10"#));
    assert_eq!(remote("name --count 0 --json").stdout, home.run("name --count 0 --json").stdout);
}

#[test]
fn any_address_but_loopback_needs_a_token() {
    Home::new().run("serve --listen 0.0.0.0:0").fails("needs SUNDRY_TOKEN");
}

#[test]
fn with_a_token_a_command_must_send_it() {
    let home = Home::new();
    home.write("token", format!("{TOKEN}\r\n"));
    let server = Server::start(
        home.command("serve --listen 127.0.0.1:0 --log-format json").env("SUNDRY_TOKEN", TOKEN),
    );
    home.run(&format!("name --store {}", server.url)).fails("token");
    home.run(&format!("name --store {} --token-file token", server.url)).ok();
    let log = server.log();
    let line = log.lines().find(|line| line.contains("listening")).unwrap();
    assert_eq!(serde_json::from_str::<serde_json::Value>(line).unwrap()["level"], "INFO");
    assert!(!log.contains(TOKEN));
}

#[test]
fn a_shutdown_ends_waits_and_finishes_the_other_requests() {
    let home = Home::new();
    let mut server = home.serve("");
    let begin = |request: &str| {
        let mut socket = TcpStream::connect(&server.url["http://".len()..]).unwrap();
        let head =
            "HTTP/1.1\r\nhost: localhost\r\nexpect: 100-continue\r\ncontent-length: 2\r\n\r\n";
        write!(socket, "{request} {head}").unwrap();
        socket.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
        socket
    };
    let sockets = [begin("POST /v1/queues/q/receive?wait=5m"), begin("PUT /v1/cache/k")];
    server.process.signal(Signal::SIGTERM);
    eventually("it is shutting down", || server.log().contains("finishing").then_some(()));
    let [wait, put] = sockets.map(|mut socket| {
        socket.write_all(b"{}").unwrap();
        std::io::read_to_string(socket).unwrap()
    });
    assert!(wait.starts_with("HTTP/1.1 503") && put.starts_with("HTTP/1.1 200"), "{wait}{put}");
    assert!(server.process.wait().success());
    assert_eq!(home.run("cache get k").ok(), "{}");
}

#[test]
fn connections_past_the_bound_get_503_and_the_others_are_served() {
    let home = Home::new();
    let script = "ulimit -n 128; exec sundry serve --listen 127.0.0.1:0";
    let server = Server::start(home.program("bash").args(["-c", script]));
    let connect = || TcpStream::connect(&server.url["http://".len()..]).unwrap();
    let mut held: Vec<_> = (0..64).map(|_| connect()).collect();
    assert!(std::io::read_to_string(connect()).unwrap().starts_with("HTTP/1.1 503"));
    write!(held[0], "POST /v1/names/p HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n")
        .unwrap();
    assert!(std::io::read_to_string(&held[0]).unwrap().starts_with("HTTP/1.1 200"));
}

//! The PostgreSQL back end, on a real server.

use futures_util::future::try_join_all;
use sundry::{ErrorKind, Options, Sundry};

use crate::conformance::conformance;
use crate::fixture::{Fixture, assert_fails, manual_clock, unique_name};

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run scripts/test"))
}

/// The address of a store that does not exist yet.
pub fn new_store() -> String {
    format!("{}?schema={}", variable("SUNDRY_TEST_POSTGRES"), unique_name())
}

conformance!(
    #[ignore = "needs PostgreSQL: run scripts/test"]
    mod direct,
    Fixture::open(&new_store(), manual_clock()),
    lacks []
);

conformance!(
    #[ignore = "needs PgBouncer: run scripts/test"]
    mod pooled_on_the_database_clock,
    Fixture::open(&variable("SUNDRY_TEST_PGBOUNCER"), Options::default()),
    lacks [ManualClock, HighWaterMark]
);

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn nodes_that_start_together_make_one_schema() {
    let store = new_store();
    let nodes = try_join_all((0..8).map(|_| Sundry::open(&store))).await.unwrap();
    let names = try_join_all(nodes.iter().map(|node| node.call(sundry::names::Take::default())));
    let names = names.await.unwrap().into_iter().flat_map(|taken| taken.names);
    assert_eq!(names.collect::<std::collections::HashSet<_>>().len(), 8);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn each_sslmode_checks_what_it_promises() {
    let (store, folder) = (new_store(), variable("SUNDRY_TEST_POSTGRES_CERTIFICATES"));
    let open = async |host: &str, mode: &str, root: &str| {
        let root =
            if root.is_empty() { String::new() } else { format!("&sslrootcert={folder}/{root}") };
        Sundry::open(format!("{}&sslmode={mode}{root}", store.replace("127.0.0.1", host))).await
    };
    open("127.0.0.1", "disable", "").await.unwrap();
    open("127.0.0.1", "require", "").await.unwrap();
    open("127.0.0.1", "verify-ca", "root.crt").await.unwrap();
    open("localhost", "verify-full", "root.crt").await.unwrap();
    for (host, mode, root, cause) in [
        ("127.0.0.1", "verify-full", "root.crt", "not valid for name"),
        ("localhost", "verify-full", "", "UnknownIssuer"),
        ("localhost", "verify-ca", "stranger.crt", "UnknownIssuer"),
        ("localhost", "require", "stranger.crt", "UnknownIssuer"),
    ] {
        assert_fails(open(host, mode, root).await, ErrorKind::Unavailable, cause);
    }
    assert_fails(open("localhost", "verify-ca", "").await, ErrorKind::Invalid, "sslrootcert");

    let plain = format!("{}?sslmode=require", variable("SUNDRY_TEST_PGBOUNCER"));
    assert_fails(Sundry::open(plain).await, ErrorKind::Unavailable, "does not support TLS");
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn a_client_certificate_stands_in_for_a_password() {
    let store = new_store().replace("sundry:secret", "holder");
    let holder = variable("SUNDRY_TEST_POSTGRES_CERTIFICATES") + "/holder";
    assert_fails(Sundry::open(&store).await, ErrorKind::Invalid, "client certificate");
    Sundry::open(format!("{store}&sslcert={holder}.crt&sslkey={holder}.key")).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn a_wrong_password_or_database_is_named() {
    let open = |from, to| Sundry::open(new_store().replace(from, to));
    assert_fails(open("secret", "wrong").await, ErrorKind::Invalid, "password");
    assert_fails(
        open("/sundry?", "/absent?").await,
        ErrorKind::Invalid,
        "\"absent\" does not exist",
    );
}

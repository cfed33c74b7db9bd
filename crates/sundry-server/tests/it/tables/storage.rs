//! The stored copies.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::SystemTime;

use sundry::ErrorKind;

use crate::conformance::tables::{load, row};
use crate::fixture::{Fixture, assert_fails, manual_clock};

async fn copies(store: &Fixture) -> Vec<PathBuf> {
    let folder = PathBuf::from(store.sundry.objects().await.unwrap().unwrap());
    fs::read_dir(folder.join("sundry.tables")).unwrap().map(|file| file.unwrap().path()).collect()
}

#[tokio::test]
async fn only_copies_in_use_are_kept() {
    let store = Fixture::in_folder(manual_clock()).await;
    let (table, other) = (store.sundry.table("t"), store.sundry.table("t2"));
    load(&other, "id\n1\n").await.unwrap();
    let others = copies(&store).await;
    load(&table, "id\n1\n").await.unwrap();
    let first = copies(&store).await.into_iter().find(|file| !others.contains(file)).unwrap();
    let (crashed, loading) = (first.with_extension("crashed"), first.with_extension("loading"));
    File::create(&loading).unwrap();
    for old in [File::create(crashed), File::open(&others[0])] {
        old.unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }

    load(&table, "id\n2\n").await.unwrap();
    load(&table, "id\n3\n3\n").await.unwrap_err();
    assert_eq!(copies(&store).await.len(), 3);
    table.delete().await.unwrap();
    let mut left = copies(&store).await;
    left.sort();
    assert_eq!(left, [loading, others[0].clone()]);
    assert_eq!(row(&other, "1").await, r#"{"id":1}"#);
}

#[tokio::test]
async fn a_damaged_or_missing_copy_is_an_error_and_never_a_miss() {
    let store = Fixture::in_folder(manual_clock()).await;
    load(&store.sundry.table("t"), "id\n1\n").await.unwrap();
    let (copy, table) = (copies(&store).await.remove(0), store.second().await.table("t"));
    File::options().write(true).open(&copy).unwrap().set_len(20).unwrap();
    assert_fails(table.get("1").await, ErrorKind::Internal, "is damaged; load the table again");
    fs::remove_file(copy).unwrap();
    assert_fails(table.get("1").await, ErrorKind::Internal, "are gone; load it again");
    load(&table, "id\n1\n").await.unwrap();
    assert_eq!(row(&table, "1").await, r#"{"id":1}"#);
}

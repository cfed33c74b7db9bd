//! Who can read a store's files.

use crate::harness::Home;

#[test]
fn a_store_in_a_folder_that_all_can_read_is_its_owners_alone() {
    let script = "set -e; umask 022; mkdir store; sundry name; sundry cache set k v
        sundry limit hit k 1/1s; echo {} | sundry stream send s; sundry stream flush s";
    let home = Home::new();
    home.shell(script).ok();
    assert!(home.path("store/objects").exists());
    assert_eq!(home.shell("find store -mindepth 1 -maxdepth 1 -perm /077").ok(), "");
}

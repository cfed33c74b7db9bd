//! Backups, and moving data between stores.

//! The MinIO server that `scripts/test` starts.

use crate::fixture::unique_name;

fn variable(name: &str) -> String {
    let name = format!("SUNDRY_TEST_S3_{}", name.to_uppercase());
    std::env::var(&name).unwrap_or_else(|_| panic!("{name} is not set: run scripts/test"))
}

/// For [`sundry::Options::s3`].
pub fn settings() -> Vec<(String, String)> {
    let names = ["endpoint", "region", "access_key_id", "secret_access_key"];
    names.map(|name| (name.to_owned(), variable(name))).into()
}

/// An `s3://bucket/prefix` that no other test has.
pub fn unique_place() -> String {
    format!("s3://{}/{}", variable("bucket"), unique_name())
}

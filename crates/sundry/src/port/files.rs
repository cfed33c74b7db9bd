//! The port for files: a folder, or a prefix in S3, R2 or MinIO.

use std::path::PathBuf;
use std::sync::Arc;

use object_store::ObjectStore;
use object_store::local::LocalFileSystem;

use crate::error::{Error, Result};

/// How to reach S3. What is set here beats the `AWS_*` variables.
#[derive(Clone, Default)]
#[cfg_attr(not(feature = "s3"), expect(dead_code))]
pub struct S3Settings {
    /// Under object_store's names, such as `endpoint` or `access_key_id`.
    pub(crate) values: Vec<(String, String)>,
    #[cfg(feature = "s3")]
    pub(crate) credentials: Option<object_store::aws::AwsCredentialProvider>,
}

impl From<Vec<(String, String)>> for S3Settings {
    fn from(values: Vec<(String, String)>) -> Self {
        Self {
            values,
            #[cfg(feature = "s3")]
            credentials: None,
        }
    }
}

/// A place for files. Paths are relative to it.
#[derive(Debug, Clone)]
pub(crate) struct Files {
    pub objects: Arc<dyn ObjectStore>,
    /// Set when the place is on this machine, where file locks and mapping work.
    pub folder: Option<PathBuf>,
}

impl Files {
    /// Opens `s3://bucket/prefix`, or a folder, which is made if need be.
    pub fn open(place: &str, s3: &S3Settings) -> Result<Self> {
        if let Some(path) = place.strip_prefix("s3://") {
            return Ok(Self { objects: open_s3(path, s3)?, folder: None });
        }
        std::fs::create_dir_all(place).map_err(|error| Error::from(error).at(place))?;
        let objects = LocalFileSystem::new_with_prefix(place)?.with_fsync(true);
        Ok(Self { objects: Arc::new(objects), folder: Some(place.into()) })
    }
}

#[cfg(feature = "s3")]
fn open_s3(path: &str, settings: &S3Settings) -> Result<Arc<dyn ObjectStore>> {
    use object_store::ClientConfigKey;
    use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};

    let (bucket, prefix) = path.split_once('/').unwrap_or((path, ""));
    let mut builder = AmazonS3Builder::from_env().with_bucket_name(bucket);
    if std::env::var_os("AWS_TIMEOUT").is_none() {
        // The default of 30 s covers the body too, and an hour's events go in one PUT.
        builder = builder.with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), "15m");
    }
    for (name, value) in &settings.values {
        builder = builder.with_config(name.parse().map_err(Error::invalid)?, value);
    }
    if let Some(credentials) = &settings.credentials {
        builder = builder.with_credentials(credentials.clone());
    }
    // Whoever spells out an `http://` endpoint, as for a local MinIO, means it.
    let endpoint = builder.get_config_value(&AmazonS3ConfigKey::Endpoint);
    if endpoint.is_some_and(|endpoint| endpoint.starts_with("http://")) {
        builder = builder.with_allow_http(true);
    }
    let prefix = object_store::path::Path::parse(prefix).map_err(Error::invalid)?;
    Ok(Arc::new(object_store::prefix::PrefixStore::new(builder.build()?, prefix)))
}

#[cfg(not(feature = "s3"))]
fn open_s3(_: &str, _: &S3Settings) -> Result<Arc<dyn ObjectStore>> {
    Err(Error::invalid("s3:// needs the `s3` feature of the sundry crate"))
}

impl From<object_store::Error> for Error {
    fn from(error: object_store::Error) -> Self {
        match error {
            object_store::Error::NotFound { .. } => Self::not_found(error),
            object_store::Error::Generic { .. } => Self::unavailable(error),
            _ => Self::internal(error),
        }
    }
}

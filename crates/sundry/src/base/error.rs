//! The one error type, which reads the same in the library and over HTTP.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

/// A result whose error is Sundry's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, sorted by what the caller can do next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request is malformed, and nothing was changed.
    Invalid,
    /// The token is missing or wrong.
    Unauthorized,
    /// The caller may not do this.
    Forbidden,
    /// There is no such pool, table, row, entry or route.
    NotFound,
    /// The route exists, but not for this HTTP method.
    MethodNotAllowed,
    /// The request contradicts what is stored.
    Conflict,
    /// Somebody else holds the lock.
    LockHeld,
    /// The lease no longer holds the lock.
    LeaseLost,
    /// Another caller is still loading the cache entry.
    Loading,
    /// The pool has no more names that fit.
    PoolExhausted,
    /// A conditional cache write found another state than it asked for.
    PreconditionFailed,
    /// The input is past a stated limit.
    TooLarge,
    /// A file cannot be read as asked; the message names the line and the cause.
    BadFile,
    /// The store is busy or out of reach. Nothing was changed; try again.
    Unavailable,
    /// The write may or may not have landed.
    OutcomeUnknown,
    /// The store or its files are damaged or misconfigured. Retrying will not help.
    #[serde(other)]
    Internal,
}

impl ErrorKind {
    /// Turns an error of this kind into `None`, where it is an answer and not a failure.
    pub fn as_none<T>(self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(error) if error.kind() == self => Ok(None),
            other => other.map(Some),
        }
    }

    /// The HTTP status that goes with this kind.
    pub fn status(self) -> u16 {
        match self {
            Self::Invalid => 400,
            Self::Unauthorized => 401,
            Self::Forbidden => 403,
            Self::NotFound => 404,
            Self::MethodNotAllowed => 405,
            Self::Conflict | Self::LockHeld | Self::LeaseLost | Self::Loading => 409,
            Self::PoolExhausted => 409,
            Self::PreconditionFailed => 412,
            Self::TooLarge => 413,
            Self::BadFile => 422,
            Self::Internal => 500,
            Self::Unavailable | Self::OutcomeUnknown => 503,
        }
    }
}

/// A failure, with a message that names its cause.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
// Boxed, so that a `Result` of something small is returned in registers.
pub struct Error(Box<Failure>);

/// A failure, with a message that names its cause.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename = "Error")]
struct Failure {
    /// What went wrong, for programs.
    #[serde(rename = "type")]
    kind: ErrorKind,
    /// What went wrong, for people.
    message: String,
}

impl Error {
    /// An error of the given kind.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Box::new(Failure { kind, message: message.to_string() }))
    }

    /// An error of the kind [`ErrorKind::Invalid`].
    pub fn invalid(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// An error of the kind [`ErrorKind::NotFound`].
    pub fn not_found(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    /// An error of the kind [`ErrorKind::TooLarge`].
    pub fn too_large(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::TooLarge, message)
    }

    /// An error of the kind [`ErrorKind::Unavailable`].
    pub fn unavailable(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    /// An error of the kind [`ErrorKind::Internal`].
    pub fn internal(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Internal, message)
    }

    /// An [internal](ErrorKind::Internal) error: `what` was stored by a later version.
    pub fn newer_format(what: &str, found: impl fmt::Display, known: impl fmt::Display) -> Self {
        let version = env!("CARGO_PKG_VERSION");
        Self::internal(format_args!(
            "{what} has format {found}, from a newer Sundry; version {version} reads format {known}"
        ))
    }

    /// What went wrong, for programs.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What went wrong, for people.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Whether the failure may be transient, so that a retry can succeed.
    pub fn is_transient(&self) -> bool {
        matches!(self.0.kind, ErrorKind::Unavailable | ErrorKind::OutcomeUnknown)
    }

    /// For a failure after part of the work was committed, when "nothing was changed" is untrue.
    pub(crate) fn after_a_part(self) -> Self {
        let kind = if self.is_transient() { ErrorKind::OutcomeUnknown } else { self.0.kind };
        Self::new(kind, self).at("only a part of the work was done")
    }

    /// Puts `place` before the message, as in `job 3: too large`.
    #[must_use]
    pub fn at(self, place: impl fmt::Display) -> Self {
        Self::new(self.0.kind, format_args!("{place}: {}", self.0.message))
    }
}

// Derived, it would be a reference to itself, since both types have one name.
impl JsonSchema for Error {
    fn schema_name() -> Cow<'static, str> {
        Failure::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Failure::json_schema(generator)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Failure { kind, message } = &*self.0;
        f.debug_struct("Error").field("kind", kind).field("message", message).finish()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    /// An [`Error`] that travelled through a reader or a writer comes out as it went in.
    fn from(error: std::io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::internal)
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::internal(error)
    }
}

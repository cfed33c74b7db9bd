//! The log, on stderr.

use sundry::{Error, Result};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::settings::Settings;

pub fn start(settings: &Settings, is_server: bool) -> Result<()> {
    let layer = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let layer = layer.log_internal_errors(false);
    let (layer, level) = match settings.log_format.text() {
        _ if !is_server => (layer.without_time().boxed(), Level::WARN),
        Some("json") => (layer.json().flatten_event(true).boxed(), Level::INFO),
        Some("text") => (layer.boxed(), Level::INFO),
        _ => return Err(settings.log_format.refuse("it is text or json")),
    };
    // Other crates' logs may quote a request, with its secrets.
    let own = Targets::new().with_target("sundry", level);
    tracing_subscriber::registry().with(layer).with(own).try_init().map_err(Error::internal)
}

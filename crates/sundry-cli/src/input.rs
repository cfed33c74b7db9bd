//! Reading the files that a command is given.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use sundry::{Error, Result};

/// The path that stands for standard input.
pub fn stdin() -> &'static Path {
    Path::new("-")
}

/// The bytes of a file, or of stdin for `-`. It stops reading at `limit`.
pub fn read(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let read_all = || {
        let source: Box<dyn Read> =
            if path == stdin() { Box::new(std::io::stdin()) } else { Box::new(File::open(path)?) };
        let mut bytes = Vec::new();
        source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
        std::io::Result::Ok(bytes)
    };
    match read_all() {
        Ok(bytes) if bytes.len() > limit => {
            Err(Error::too_large(format!("the limit is {limit} bytes")))
        }
        outcome => outcome.map_err(Error::invalid),
    }
    .map_err(|error| error.at(name(path)))
}

/// The text of a file: UTF-8, or UTF-16 with a byte-order mark.
pub fn read_text(path: &Path, limit: usize) -> Result<String> {
    match encoding_rs::UTF_8.decode(&read(path, limit)?) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(Error::invalid("this is not UTF-8 text").at(name(path))),
    }
}

/// What to call a path in a message.
pub fn name(path: &Path) -> String {
    if path == stdin() { "stdin".into() } else { path.display().to_string() }
}

//! Reads users' text files, however their editor saved them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

use crate::error::{Error, Result};

/// The text of a UTF-8 or UTF-16 file of at most `max_mib`, with every line ending as `\n`.
pub fn read_text(path: &Path, max_mib: u64) -> Result<String> {
    let unreadable = |error: std::io::Error| match error.kind() {
        std::io::ErrorKind::NotFound => Error::in_file(path, "there is no such file; check the path"),
        _ => Error::in_file(path, format!("cannot read it: {error}")),
    };
    let too_large = || Error::in_file(path, format!("the file is over the limit of {max_mib} MiB"));
    let file = File::open(path).map_err(unreadable)?;
    if file.metadata().map_err(unreadable)?.len() > max_mib << 20 {
        return Err(too_large());
    }
    // A pipe has no length to check beforehand.
    let mut bytes = Vec::new();
    if file.take((max_mib << 20) + 1).read_to_end(&mut bytes).map_err(unreadable)? as u64 > max_mib << 20 {
        return Err(too_large());
    }

    let (encoding, mark) = Encoding::for_bom(&bytes).unwrap_or((UTF_8, 0));
    let (text, is_damaged) = encoding.decode_without_bom_handling(&bytes[mark..]);
    // Which older encoding a file has cannot be told for sure, and a wrong guess would change its words.
    if let Some(offset) = text.find(|c| c == '\0' || is_damaged && c == char::REPLACEMENT_CHARACTER) {
        return Err(Error::at_line(path, line_of(&text, offset), "this is not UTF-8 text; save the file as UTF-8"));
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// The line, counted from 1, that holds the byte at `offset`.
pub fn line_of(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

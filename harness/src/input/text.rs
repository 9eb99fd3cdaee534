//! From a path to bytes, and from bytes to text.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

use crate::error::{Error, Result};

/// The text of a UTF-8 or UTF-16 file of at most `max_mib`, with every line ending as `\n`.
pub fn read_text(path: &Path, max_mib: u64) -> Result<String> {
    decode(path, &read_bytes(path, max_mib)?, None, "").map(Cow::into_owned)
}

/// The path `-` is standard input.
pub fn read_bytes(path: &Path, max_mib: u64) -> Result<Vec<u8>> {
    let unreadable = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound => Error::in_file(path, "there is no such file; check the path"),
        _ => Error::in_file(path, format!("cannot read it: {error}")),
    };
    let too_large = || Error::in_file(path, format!("the file is over the limit of {max_mib} MiB"));
    let source: Box<dyn Read> = if path == "-" {
        Box::new(io::stdin())
    } else {
        let file = File::open(path).map_err(unreadable)?;
        if file.metadata().map_err(unreadable)?.len() > max_mib << 20 {
            return Err(too_large());
        }
        Box::new(file)
    };
    // A pipe has no length to check beforehand.
    let mut bytes = Vec::new();
    if source.take((max_mib << 20) + 1).read_to_end(&mut bytes).map_err(unreadable)? as u64 > max_mib << 20 {
        return Err(too_large());
    }
    Ok(bytes)
}

/// A byte-order mark overrules `stated`. `advice` ends the message about bytes that are not such text.
pub(super) fn decode<'a>(
    path: &Path,
    bytes: &'a [u8],
    stated: Option<&'static Encoding>,
    advice: &str,
) -> Result<Cow<'a, str>> {
    let (mut text, encoding, is_damaged) = stated.unwrap_or(UTF_8).decode(bytes);
    if let Some(offset) = text.find(if is_damaged { char::REPLACEMENT_CHARACTER } else { '\0' }) {
        let problem = format!("this is not {} text; save the file as UTF-8{advice}", encoding.name());
        return Err(Error::at_line(path, line_of(&text, offset), problem));
    }
    // Files that were joined end to end each bring their byte-order mark.
    for line_end in ["\r\n", "\r", "\n\u{feff}"] {
        if holds(&text, line_end) {
            text = text.replace(line_end, "\n").into();
        }
    }
    Ok(text)
}

/// As `str::contains`, which is slow on a whole file unless the build is fully optimised.
pub(super) fn holds(text: &str, part: &str) -> bool {
    memchr::memmem::find(text.as_bytes(), part.as_bytes()).is_some()
}

pub fn encoding_named(name: &str) -> Result<&'static Encoding, String> {
    let label = if name.eq_ignore_ascii_case("cp932") { "shift_jis" } else { name };
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or_else(|| format!("unknown encoding `{name}`; try utf-8, utf-16le, windows-1252 or shift_jis"))
}

/// The line, counted from 1, that holds the byte at `offset`.
pub fn line_of(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

//! From a path to bytes, and from bytes to text.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

use crate::error::{Error, Result};

/// The text of a UTF-8 or UTF-16 file of at most `max_mib`, with every line ending as `\n`.
pub fn read_text(path: &Path, max_mib: u64) -> Result<String> {
    decode(path, &read_bytes(path, max_mib)?, None, |_| String::new())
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

/// A byte-order mark overrules `stated`. `option` words the way to state an encoding, if there is one.
pub(super) fn decode(
    path: &Path,
    bytes: &[u8],
    stated: Option<&'static Encoding>,
    option: impl Fn(&str) -> String,
) -> Result<String> {
    let (text, encoding, is_damaged) = stated.unwrap_or(UTF_8).decode(bytes);
    let Some(offset) = text.find(|c| c == '\0' || is_damaged && c == char::REPLACEMENT_CHARACTER) else {
        return Ok(text.replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n"));
    };
    // An older encoding cannot be told for sure, and a wrong guess would change words, so it is only offered.
    let likely = likely_encoding(bytes);
    let problem = if likely == encoding.name() {
        "this holds a NUL or a broken character, so the file is damaged or is not text".to_owned()
    } else {
        format!("this is not {} text (it may be {likely}); save the file as UTF-8{}", encoding.name(), option(likely))
    };
    Err(Error::at_line(path, line_of(&text, offset), problem))
}

fn likely_encoding(bytes: &[u8]) -> &'static str {
    const EVIDENCE_BYTES: usize = 1 << 16;
    match bytes {
        [_, 0, ..] => "UTF-16LE",
        [0, ..] => "UTF-16BE",
        _ => {
            let rest = &bytes[Encoding::ascii_valid_up_to(bytes).saturating_sub(16)..];
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            detector.feed(&rest[..rest.len().min(EVIDENCE_BYTES)], rest.len() <= EVIDENCE_BYTES);
            detector.guess(None, Utf8Detection::Allow).name()
        }
    }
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

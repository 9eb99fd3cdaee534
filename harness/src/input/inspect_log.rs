//! inspect_ai's `.eval`: a zip archive with a JSON file for each sample and epoch.

use std::io::Cursor;

use itertools::Itertools;
use serde_json::value::RawValue;
use zip::ZipArchive;

use super::Table;
use super::builder::{Builder, MAX_UNPACKED_BYTES, unpack};
use super::json_layer::mend;
use super::records::Records;
use super::survey::{SAMPLE, Survey};
use super::text::decode;
use super::wanted::Source;
use crate::error::Result;

type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;

pub(super) fn is_one(archive: &Archive) -> bool {
    ["header.json", "_journal/start.json"].iter().any(|name| archive.index_for_name(name).is_some())
}

pub(super) fn parse(source: Source, mut archive: Archive) -> Result<Table> {
    let names = archive.file_names().flatten().filter(|name| name.starts_with("samples/") && name.ends_with(".json"));
    // The archive has the samples in the order in which they finished.
    let id_length = |name: &String| name.rfind("_epoch_");
    let names = names.map(String::from).sorted_by_key(|name| (id_length(name), name.clone())).collect_vec();
    if names.is_empty() {
        return Err(source.fault("this inspect_ai log has no samples; run the task without --no-log-samples"));
    }

    let mut room = MAX_UNPACKED_BYTES;
    let mut samples = names.iter().map(|name| {
        let damaged = |error: &dyn ToString| source.fault(format!("cannot read `{name}` in it: {}", error.to_string()));
        let bytes = unpack(source.path, archive.by_name(name).map_err(|error| damaged(&error))?, room)?;
        room -= bytes.len() as u64;
        RawValue::from_string(mend(&decode(source.path, &bytes, None, "")?).into_owned())
            .map_err(|error| damaged(&error))
    });
    let first: Vec<Box<RawValue>> = samples.by_ref().take(SAMPLE).try_collect()?;
    let survey = Survey::of_records(first.iter().map(AsRef::as_ref));
    let mut records = Records::new(Builder::new(source, "sample", survey));
    for (number, sample) in (1..).zip(first.into_iter().map(Ok).chain(samples)) {
        records.push(number, &sample?)?;
    }
    records.finish()
}

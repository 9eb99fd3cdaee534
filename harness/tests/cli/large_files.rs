//! Memory follows the columns that are used, and not the file.
#![cfg(target_os = "linux")]

use std::process::{Command, Stdio};

use crate::lab::{Output, Running};
use crate::reader::{Reader, fixture};

/// With at most 2 GB of data.
fn score(name: &str, content: impl AsRef<[u8]>) -> Output {
    let Reader(lab, mock) = Reader::new();
    let mut command = Command::new("prlimit");
    command.args(["--data=2000000000", env!("CARGO_BIN_EXE_divlab"), "score", name]);
    command.args(["--embedder", "e", "--base-url", &mock.url()]).env("NO_PROXY", "127.0.0.1");
    // Each thread's stack counts as data.
    command.envs(["RAYON_NUM_THREADS", "POLARS_MAX_THREADS", "TOKIO_WORKER_THREADS"].map(|name| (name, "2")));
    command.current_dir(lab.write(name, content).path("")).stdout(Stdio::piped()).stderr(Stdio::piped());
    Running::start(&mut command).finish()
}

#[test]
fn a_wide_csv_file_is_scored() {
    let header: String = (1..500).map(|number| format!(",c{number}")).collect();
    let rows = format!("a{}\n", ",1".repeat(499)).repeat(200_000);
    assert_eq!(score("t.csv", format!("text{header}\n{rows}")).sets(), "n 200000");
}

#[test]
fn one_wide_record_does_not_widen_the_others() {
    let keys: String = (0..1_900).map(|number| format!(", \"k{number}\": 1")).collect();
    let records = format!("{{\"text\": \"a\"{keys}}}\n") + &"{\"text\": \"one answer\"}\n".repeat(239_999);
    assert_eq!(score("t.jsonl", records).sets(), "n 240000");
}

#[test]
fn a_small_file_that_unpacks_to_gigabytes_is_refused() {
    score("t.parquet", fixture("tables/repeated.parquet")).fails(2, &["unpacked", "1024 MiB"]);
}

//! A scratch folder with an experiment in it, and ways to read what comes out.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::mock::Mock;

/// With the default grid of two rounds at k = 2: one for perspectives, and 1 + 2 + 2 in each round.
pub const CALLS_PER_QUESTION: usize = 11;
pub const ANSWERS_PER_QUESTION: usize = 12;

pub const CONFIG: &str = "experiment.toml";

/// Its run folder is `results/test`.
pub struct Lab(tempfile::TempDir);

#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub struct Running(pub Child);

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

impl Lab {
    pub fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// `questions` questions, `q1` onwards, put to the model `m` at `mock`.
    pub fn new(mock: &Mock, questions: usize) -> Self {
        let lab = Self::empty();
        lab.write(
            CONFIG,
            "name = \"test\"\nseed = 1\nrounds = 2\nk = [2]\n\n[questions]\npath = \"questions.jsonl\"\n",
        );
        lab.set_questions(questions).add_model("m", mock);
        lab
    }

    pub fn set_questions(&self, count: usize) -> &Self {
        let line =
            |n| format!("{{\"id\": \"q{n}\", \"category\": \"c{}\", \"text\": \"What about topic {n}?\"}}\n", n % 2);
        self.write("questions.jsonl", (1..=count).map(line).collect::<String>())
    }

    pub fn add_model(&self, name: &str, mock: &Mock) -> &Self {
        let table = format!(
            "\n[[models]]\nname = \"{name}\"\nprovider = \"openai-compatible\"\nmodel = \"{name}-1\"\nbase_url = \"{}\"",
            mock.url()
        );
        self.model_setting(&table)
    }

    /// Scores with made-up vectors from `mock`. Further keys of `[scoring]` may follow.
    pub fn embed_with(&self, mock: &Mock) -> &Self {
        self.model_setting(&format!(
            "[scoring]\nembedders = [{{ model = \"e\", base_url = \"{}\", price = 1 }}]",
            mock.url()
        ))
    }

    /// Adds a line to the config's last table.
    pub fn model_setting(&self, line: &str) -> &Self {
        self.write(CONFIG, format!("{}{line}\n", self.read(CONFIG)))
    }

    pub fn run_setting(&self, line: &str) -> &Self {
        self.write(CONFIG, format!("{line}\n{}", self.read(CONFIG)))
    }

    #[track_caller]
    pub fn edit(&self, file: &str, from: &str, to: &str) -> &Self {
        let text = self.read(file);
        assert!(text.contains(from), "{file} lacks {from}");
        self.write(file, text.replacen(from, to, 1))
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), content).unwrap();
        self
    }

    #[track_caller]
    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).expect(file)
    }

    pub fn copy_in(&self, from: &Path, to: &str) -> &Self {
        for (file, content) in files_in(from) {
            self.write(&format!("{to}/{file}"), content);
        }
        self
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_divlab"));
        command
            .args(arguments)
            .current_dir(self.0.path())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command.env("DIVLAB_CACHE", self.path(".cache"));
        // Nothing meant for a mock may leave the machine, and no real key may reach one.
        command.env("NO_PROXY", "127.0.0.1,localhost");
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().ends_with("_API_KEY")) {
            command.env_remove(name);
        }
        command
    }

    pub fn divlab(&self, arguments: &[&str]) -> Output {
        Running::start(&mut self.command(arguments)).finish()
    }

    pub fn experiment(&self, flags: &[&str]) -> Output {
        self.divlab(&[&["experiment", CONFIG], flags].concat())
    }

    pub fn generation(&self) -> Command {
        self.command(&["experiment", CONFIG, "--generate-only"])
    }

    pub fn generate(&self) -> Output {
        self.generate_with(&[])
    }

    pub fn generate_with(&self, variables: &[(&str, &str)]) -> Output {
        Running::start(self.generation().envs(variables.iter().copied())).finish()
    }

    #[track_caller]
    pub fn result(&self, file: &str) -> String {
        self.read(&format!("results/test/{file}"))
    }

    pub fn rows(&self, file: &str) -> Vec<Value> {
        self.result(file).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn answers(&self) -> Vec<Value> {
        self.rows("answers.jsonl")
    }

    pub fn csv(&self, file: &str) -> Vec<HashMap<String, String>> {
        parse_csv(&self.result(file))
    }

    /// The sum of a column of usage.csv.
    pub fn usage(&self, column: &str) -> f64 {
        self.csv("usage.csv").iter().map(|row| row[column].parse::<f64>().unwrap()).sum()
    }

    /// Relative to the lab, oldest first.
    pub fn journal_files(&self) -> Vec<String> {
        files_in(&self.path("results/test/journal"))
            .into_keys()
            .map(|name| format!("results/test/journal/{name}"))
            .collect()
    }

    /// The journal's whole records, without its headers.
    pub fn records(&self) -> Vec<Value> {
        let files = files_in(&self.path("results/test/journal")).into_values();
        files
            .flat_map(|file| {
                file.split(|&byte| byte == b'\n')
                    .skip(1)
                    .filter_map(|line| serde_json::from_slice(line).ok())
                    .collect::<Vec<_>>()
            })
            .collect()
    }
}

pub fn parse_csv(text: &str) -> Vec<HashMap<String, String>> {
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

#[track_caller]
pub fn number(row: &HashMap<String, String>, column: &str) -> f64 {
    row[column].parse().unwrap_or_else(|_| panic!("no number for {column} in {row:?}"))
}

/// Every file under `folder`, by its relative path.
pub fn files_in(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().into_string().unwrap();
        match fs::read(entry.path()) {
            Ok(content) => drop(files.insert(name, content)),
            Err(_) => files.extend(
                files_in(&entry.path()).into_iter().map(|(inner, content)| (format!("{name}/{inner}"), content)),
            ),
        }
    }
    files
}

#[track_caller]
pub fn wait_until(is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(120), "waited in vain");
        std::thread::sleep(Duration::from_millis(1));
    }
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }

    pub fn finish(self) -> Output {
        let output = self.0.wait_with_output().unwrap();
        Output {
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Output {
    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self
    }

    /// With exactly one error message, which holds each of `phrases`.
    #[track_caller]
    pub fn fails(self, code: i32, phrases: &[&str]) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        assert_eq!(self.stderr.lines().filter(|line| line.starts_with("error: ")).count(), 1, "{}", self.stderr);
        self.says(phrases)
    }

    /// Messages go to stderr.
    #[track_caller]
    pub fn says(self, phrases: &[&str]) -> Self {
        assert_holds(&self.stderr, phrases);
        self
    }

    /// Data goes to stdout.
    #[track_caller]
    pub fn prints(self, phrases: &[&str]) -> Self {
        assert_holds(&self.stdout, phrases);
        self
    }
}

#[track_caller]
fn assert_holds(output: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(output.contains(phrase), "no {phrase:?} in:\n{output}");
    }
}

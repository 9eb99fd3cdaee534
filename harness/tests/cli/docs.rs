//! Holds the manual's links, configs and commands to the product.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use regex::Regex;
use toml::{Table, Value};

use crate::lab::{CONFIG, Lab, repository};

/// What the examples of a config take for granted. An example's keys replace these, and its `[[…]]` tables are added.
const BASE_CONFIG: &str = r#"
name = "test"
seed = 1
rounds = 1
k = [2]
questions = { path = "questions.jsonl" }
models = [{ name = "gpt-4.1-mini", provider = "openai", model = "gpt-4.1-mini" }]
condition = [{ name = "own-history", between_rounds = "own" }]
"#;

#[derive(Default)]
struct Page {
    path: PathBuf,
    links: Vec<String>,
    anchors: HashSet<String>,
    /// The language and the text of each block of code.
    blocks: Vec<(String, String)>,
}

impl Page {
    fn read(path: &Path) -> Self {
        let mut page = Self { path: path.to_owned(), ..Self::default() };
        let source = fs::read_to_string(path).unwrap();
        let image = Regex::new(r#"src="([^"]+)""#).unwrap();
        let (mut text, mut language) = (String::new(), String::new());
        for event in Parser::new_ext(&source, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string());
                }
                Event::Html(html) | Event::InlineHtml(html) => {
                    page.links.extend(image.captures_iter(&html).map(|found| found[1].to_owned()));
                }
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::End(TagEnd::Heading(_)) => drop(page.anchors.insert(anchor(&text))),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))) => {
                    language = name.to_string();
                    text.clear();
                }
                Event::End(TagEnd::CodeBlock) => page.blocks.push((language.clone(), text.clone())),
                Event::Text(more) | Event::Code(more) => text += &more,
                _ => {}
            }
        }
        page
    }

    fn blocks_in<'a>(&'a self, languages: &'a [&str]) -> impl Iterator<Item = &'a str> {
        self.blocks.iter().filter(|(language, _)| languages.contains(&&**language)).map(|(_, text)| &**text)
    }
}

/// As GitHub makes it.
fn anchor(heading: &str) -> String {
    heading.to_lowercase().replace(|c: char| !c.is_alphanumeric() && !" _-".contains(c), "").replace(' ', "-")
}

fn pages() -> Vec<Page> {
    let folders = [".", "docs", "datasets", "embed", "metrics", "results", "results/large-models", "results/scenarios"];
    let files = folders.iter().flat_map(|folder| fs::read_dir(repository(folder)).unwrap());
    let paths = files.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|it| it == "md")).map(|path| Page::read(&path)).collect()
}

#[test]
fn every_link_leads_to_a_file_and_its_heading() {
    let mut linked = HashSet::new();
    for page in pages() {
        for link in page.links.iter().filter(|link| !link.starts_with("https://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            let is_found = target.exists() && (heading.is_empty() || Page::read(&target).anchors.contains(heading));
            assert!(is_found, "{}: {link}", page.path.display());
            linked.extend((!file.is_empty()).then(|| target.canonicalize().unwrap()));
        }
    }
    for page in pages() {
        let path = page.path.canonicalize().unwrap();
        assert!(linked.contains(&path), "no page links to {}", path.display());
    }
}

#[test]
fn every_example_of_a_config_passes_a_dry_run() {
    let mut checked = 0;
    for page in pages() {
        // The crates' pages show lines of Cargo.toml.
        for example in page.blocks_in(&["toml"]).filter(|example| !example.starts_with("[dependencies]")) {
            let mut config: Table = BASE_CONFIG.parse().unwrap();
            for (key, value) in example.parse::<Table>().unwrap() {
                match (config.get_mut(&key), value) {
                    (Some(Value::Array(tables)), Value::Array(more)) if key != "k" => tables.extend(more),
                    (_, value) => drop(config.insert(key, value)),
                }
            }
            let lab = Lab::empty();
            lab.set_questions(1)
                .write("mine/system.txt", "Think of {perspectives}")
                .write("mine.jsonl", r#"{"question_id": "q1", "answers": ["One.", "Two."]}"#)
                .write(CONFIG, config.to_string());
            let output = lab.experiment(&["--dry-run"]);
            assert_eq!(output.code, Some(0), "{}:\n{example}\n{}", page.path.display(), output.stderr);
            checked += 1;
        }
    }
    assert!(checked >= 7, "{checked}");
}

#[test]
fn each_stage_of_the_walk_throughs_config_passes_a_dry_run() {
    let page = Page::read(&repository("docs/walk-through.md"));
    let written = Regex::new(r"(?s)cat (>>?) (\S+) <<'END'\n(.*?)END\n").unwrap();
    let lab = Lab::empty();
    lab.divlab(&["init", "."]).succeeds();
    let mut stages = 0;
    for found in page.blocks_in(&["sh"]).flat_map(|block| written.captures_iter(block)) {
        let (_, [redirect, file, text]) = found.extract();
        let before = if redirect == ">>" { lab.read(file) } else { String::new() };
        lab.write(file, before + text);
        if file == CONFIG {
            lab.experiment(&["--dry-run"]).succeeds();
            stages += 1;
        }
    }
    assert_eq!(stages, 4);
}

#[test]
fn every_command_has_only_flags_that_exist() {
    let command = Regex::new(r"(?m)(?:^|\$ |\| |&& )(?:divlab|cargo run) ([a-z][^&|>\n]*)").unwrap();
    let lab = Lab::empty();
    let mut checked = 0;
    for page in pages() {
        for block in page.blocks_in(&["sh", "console"]).map(|block| block.replace("\\\n", " ")) {
            for found in command.captures_iter(&block) {
                // Arguments are read in order, so a wrong one is refused before the help is printed.
                let words = shlex::split(&found[1]).unwrap();
                let output = lab.divlab(&words.iter().map(String::as_str).chain(["--help"]).collect::<Vec<_>>());
                assert_eq!(output.code, Some(0), "{}: {}\n{}", page.path.display(), &found[0], output.stderr);
                checked += 1;
            }
        }
    }
    assert!(checked >= 40, "{checked}");
    lab.divlab(&["score", "--no-such-flag", "--help"]).fails(2, &["--no-such-flag"]);
}

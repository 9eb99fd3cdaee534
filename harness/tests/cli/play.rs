//! `divlab play`, through a real terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::lab::{CONFIG, Lab, parse_csv, wait_until};
use crate::mock::Mock;
use crate::roleplay::{actor, is_public, reply_to, shipped, step};

const COLUMNS: u16 = 60;

fn sit(lab: &Lab, lines: &[&str]) -> String {
    sit_with(lab, &[], lines)
}

/// Types each of `lines` at the prompt, and returns the screen once the program has ended well.
fn sit_with(lab: &Lab, flags: &[&str], lines: &[&str]) -> String {
    let size = nix::pty::Winsize { ws_row: 40, ws_col: COLUMNS, ws_xpixel: 0, ws_ypixel: 0 };
    let terminal = nix::pty::openpty(&size, None).unwrap();
    let side = || terminal.slave.try_clone().unwrap();
    let mut child = lab
        .command(&[&["play", CONFIG], flags].concat())
        .env("TERM", "xterm")
        .stdin(side())
        .stdout(side())
        .stderr(side())
        .spawn()
        .unwrap();
    let (mut keyboard, screen) = (File::from(terminal.master), Arc::new(Mutex::new(Vec::new())));
    let (mut output, shown) = (keyboard.try_clone().unwrap(), screen.clone());
    std::thread::spawn(move || {
        let mut buffer = [0; 4096];
        while let Ok(count @ 1..) = output.read(&mut buffer) {
            shown.lock().unwrap().extend(&buffer[..count]);
        }
    });
    let screen = || String::from_utf8_lossy(&screen.lock().unwrap()).into_owned();
    for (typed, line) in lines.iter().enumerate() {
        // The editor turns bracketed paste on each time it starts to listen.
        wait_until(|| screen().matches("\x1b[?2004h").count() > typed);
        write!(keyboard, "{line}\r").unwrap();
    }
    wait_until(|| ["Saved in", "That is all", "No game was", "error"].iter().any(|last| screen().contains(last)));
    assert!(child.wait().unwrap().success(), "{}", screen());
    screen()
}

#[test]
fn a_person_plays_quits_continues_without_paying_again_and_ends_with_a_transcript_and_a_report() {
    for (name, rest, end, transcript, secret) in [
        ("trpg", &["on"; 4][..], "The end", "premise-1-game-1-full.txt", "#plot.truth"),
        ("village", &["on", "on", "y", "on", "on", "on"], "Day 2", "visit-1-village.txt", "#situation."),
    ] {
        let mock = Mock::start(actor);
        let lab = shipped(name, &mock);
        let written = || [lab.result(&format!("played/{transcript}")), lab.result("report.html")];
        let status = || lab.divlab(&["status", "results/test"]).succeeds().stdout;
        // Ctrl-A goes to the start of the line.
        let first = sit(&lab, &["y", "knock twice\x01I ", "/quit"][usize::from(name == "trpg")..]);
        assert!(
            first.contains("Saved in")
                && mock.requests().iter().any(|request| request.prompt().contains("I knock twice"))
        );
        assert!(written().iter().all(|text| text.contains("I knock twice") && !text.contains(secret)));
        assert!(status().starts_with("Played by people: 0 of 1 "));
        let calls = mock.count();
        assert!(sit(&lab, &["\x04"]).contains(": I knock twice") && mock.count() == calls);

        let last = sit(&lab, rest);
        assert!(last.contains(end) && last.contains("That is all") && last.contains(transcript), "{last}");
        let evenings_and_activities =
            || last.matches('#').count() == last.matches("#evening.say").count() + last.matches("#hours.").count();
        assert!(if name == "trpg" { is_public(&last) } else { evenings_and_activities() }, "{last}");
        assert!(written().iter().all(|text| text.contains("I knock twice") && text.contains(secret)));
        assert!(status().starts_with("Played by people: 1 of 1 ") && !status().contains("Run "));
        lab.divlab(&["show", "results/test", "--played"]).succeeds().prints(&["I knock twice"]);
        lab.divlab(&["show", "results/test"]).succeeds().prints(&["I knock twice"]);
    }
}

#[test]
fn a_persons_game_shares_the_report_with_the_models_games_but_no_measure_and_no_call() {
    let mock = Mock::start(actor);
    let lab = shipped("trpg", &mock);
    lab.experiment(&[]).succeeds();
    let measures = lab.result("measures.csv");
    sit(&lab, &["I knock twice", "/quit"]);
    let has_both = || ["I knock twice", "voice_separation"].map(|text| lab.result("report.html").contains(text));
    assert_eq!(has_both(), [true; 2]);
    lab.experiment(&[]).succeeds().says(&["6 of 6 games finished, after 0 new calls"]);
    assert!(has_both() == [true; 2] && lab.result("measures.csv") == measures);
}

#[test]
fn a_persons_game_is_judged_once_when_it_ends_and_counted_by_premise() {
    let mock = Mock::start(|request| match step(request) {
        "verdict" => request.saying(r#"{"is_success": true}"#),
        _ => actor(request),
    });
    let lab = shipped("trpg", &mock);
    lab.edit(CONFIG, "[prompts]", "[judge]\nmodel = \"gpt-4o\"\n[prompts]");
    let verdicts = || mock.requests().into_iter().filter(|request| step(request) == "verdict").collect::<Vec<_>>();
    sit(&lab, &["I knock twice", "/quit"]);
    assert!(verdicts().is_empty());
    sit(&lab, &["on"; 4]);
    sit(&lab, &[]);
    assert!(verdicts().len() == 1 && verdicts()[0].prompt().contains("I knock twice"));

    let row_of_people = || {
        let report: serde_json::Value = serde_json::from_str(&lab.result("report.json")).unwrap();
        let mut sections = report["sections"].as_array().unwrap().iter();
        sections.find(|section| section["title"] == "Played by people").unwrap()["tables"][0]["rows"].clone()
    };
    let expected = json!([["a fishing town, the 1920s: a missing lighthouse keeper", "full", "1", "0", "1"]]);
    assert_eq!(row_of_people(), expected);
    lab.experiment(&[]).succeeds();
    assert_eq!((verdicts().len(), row_of_people()), (1 + 6, expected));
}

#[test]
fn a_village_day_is_estimated_and_agreed_to_before_its_first_call() {
    let mock = Mock::start(actor);
    let lab = shipped("village", &mock);
    lab.edit(CONFIG, "base_url", "prices = { input = 10, output = 10 }\nbase_url");
    lab.divlab(&["play", CONFIG]).succeeds().says(&["Go on to day 1? (y/n)", "No game was begun"]);
    let declined = sit(&lab, &["n"]);
    assert!(declined.contains("No game was begun") && mock.count() == 0, "{declined}");
    let estimate = regex::Regex::new(r"up to about (\d+) calls \(\$0\.\d+\)\. Go on to day 1\?").unwrap();
    let bound: usize = estimate.captures(&declined).unwrap()[1].parse().unwrap();
    let screen = sit(&lab, &["y", "a", "b", "c", "n"]);
    assert!(screen.contains("). Go on to day 2?") && (bound / 3..=bound).contains(&mock.count()), "{screen}");
}

#[test]
fn a_participant_is_sent_to_the_questionnaire_after_each_evening_and_to_no_second_visit() {
    let mock = Mock::start(actor);
    let lab = shipped("village", &mock);
    for day in [1, 2] {
        let screen = sit_with(&lab, &["--participant", "p1", "--condition", "village"], &["y", "a", "b", "c"]);
        assert!(day == 1 || screen.contains("15:00\r     \r"), "the clock of the day before has stayed: {screen:?}");
        assert!(screen.contains(&format!("That was day {day}. Please fill in the questionnaire")), "{screen}");
        assert!(!screen.contains(&format!("day {}?", day + 1)) && !screen.contains("--game"), "{screen}");
        assert_eq!(screen.contains("Thank you for taking part"), day == 2);
    }
}

#[test]
fn a_player_types_in_a_premise_and_a_character_and_commands_cost_no_turn() {
    let mock = Mock::start(actor);
    let lab = shipped("trpg", &mock);
    let sheet =
        ["a moon base", "2090", "a locked door", "Ida", "welder", "19", "１８", "3", "4", "5", "6", "7", "8", "21"];
    let screen = sit_with(&lab, &["--create"], &[&sheet[..], &["/sheet", "/help", "/hlep", "/quit"]].concat());
    for shown in ["from 3 to 18", "Ida (welder)", "STR 18  passes on a roll of 1 to 90", "roll of 1 to 100"] {
        assert!(screen.contains(shown), "{screen}");
    }
    assert_eq!(screen.matches("/quit   leave").count(), 3);
    let requests = mock.requests();
    assert!(
        ["a moon base", "2090", "a locked door", "Ida (welder; STR 18"]
            .iter()
            .all(|it| requests[0].prompt().contains(it))
    );
    assert!(requests.iter().all(|request| step(request) != "turn"));

    assert!(sit(&lab, &["on"; 5]).contains("That is all"));
    assert!(lab.result("played/own-game-1-full.txt").contains("Ida: on"));
    assert!(!lab.generate().succeeds().stderr.contains("leave out"));
    sit_with(&lab, &["--game", "2"], &["/quit"]);
    lab.divlab(&["play", CONFIG, "--game", "2", "--create"]).fails(2, &["has begun on a premise of the config"]);
}

#[test]
fn narration_keeps_its_paragraphs_and_breaks_between_words_but_reaches_prompts_on_one_line() {
    let mock = Mock::start(|request| {
        let mut reply = reply_to(request);
        if step(request) == "scenario" {
            reply["prologue"] = json!(format!("{}\n\n\nThen   silence.", "lighthouse ".repeat(12)));
        }
        request.saying(&reply.to_string())
    });
    let screen = sit(&shipped("trpg", &mock), &["on", "/quit"]).replace('\r', "");
    assert!(screen.matches("lighthouse").count() == 12 && screen.contains("lighthouse\n\nThen silence."), "{screen}");
    assert!(screen.lines().filter(|line| line.contains("lighthouse")).all(|line| line.len() < COLUMNS.into()));
    assert!(mock.requests().iter().any(|request| request.prompt().contains("lighthouse Then silence.")));
}

#[test]
fn a_village_day_shows_its_clock_and_the_next_waits_for_a_yes() {
    let mock = Mock::start(actor);
    let lab = shipped("village", &mock);
    let screen = sit(&lab, &["y", "a", "b", "c", "perhaps", "n"]);
    assert!(
        ["09:00", "12:00", "15:00"].iter().all(|time| screen.contains(&format!("{time} Nell: #hours."))),
        "{screen}"
    );
    let has_second_day = || mock.requests().iter().any(|request| request.prompt().contains("morning of day 2"));
    assert!(screen.contains("Go on to day 2?") && screen.contains("Saved in") && !has_second_day());
    sit(&lab, &["Yes", "/quit"]);
    assert!(has_second_day() && !sit(&lab, &["/quit"]).contains("Go on to"));
}

#[test]
fn participants_share_a_folder_each_under_one_condition_which_they_are_not_shown() {
    let mock = Mock::start(actor);
    let lab = shipped("village", &mock);
    let mut estimates = std::collections::HashSet::new();
    for (name, is_known) in [("p1", false), ("p2", false), ("p3", false), ("p1", true)] {
        let lines = ["y", &format!("I am {name}"), "/quit"];
        let screen = sit_with(&lab, &["--participant", name], &lines[usize::from(is_known)..]);
        estimates
            .extend(screen.split("up to about ").nth(1).and_then(|rest| rest.split(' ').next()).map(str::to_owned));
        assert!(["#hours.", "village", "static", "story"].iter().all(|telling| !screen.contains(telling)), "{screen}");
    }
    assert_eq!(estimates.len(), 1, "{estimates:?}");
    sit_with(&lab, &["--participant", "p4", "--condition", "story"], &["y", "/quit"]);
    lab.divlab(&["play", CONFIG, "--participant", "p4", "--condition", "static"]).fails(2, &["begun under `story`"]);
    lab.divlab(&["play", CONFIG, "--participant", "P4"]).fails(2, &["has begun as `p4`"]);
    lab.divlab(&["play", CONFIG, "--participant", "../p"]).fails(2, &["names a file"]);
    lab.divlab(&["status", "results/test"]).succeeds().prints(&["Played by people: 0 of 4 visits"]);
    let said = lab.rows("played/utterances.jsonl");
    assert_eq!(said.iter().filter(|row| row["story"] == "p1: visit 1" && row["text"] == "I am p1").count(), 2);

    lab.divlab(&["questionnaire", "sheet", "--run", "results/test", "--out", "sheet.csv"]).succeeds();
    let rows = parse_csv(&lab.read("sheet.csv"));
    let mut systems: Vec<_> = rows.iter().filter(|row| row["day"] == "2").map(|row| row["system"].as_str()).collect();
    systems[..3].sort_unstable();
    assert_eq!((rows.len(), systems), (8, vec!["static", "story", "village", "story"]));
}

#[test]
fn a_person_may_roll_their_own_dice() {
    let mock = Mock::start(actor);
    let lab = shipped("trpg", &mock);
    lab.edit(CONFIG, "turns = 5", "turns = 3\nown_dice = true");
    let screen = sit(&lab, &["a", "b", "c", "101", "six", "100"]);
    assert!(screen.contains(" check: 100 / ") && screen.contains("failure") && screen.contains("The end"), "{screen}");
}

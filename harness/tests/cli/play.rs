//! `divlab play`, through a real terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use crate::lab::{CONFIG, Lab, wait_until};
use crate::mock::Mock;
use crate::roleplay::{actor, is_public, shipped};

/// Types each of `lines` at the prompt, and returns the screen once the program has ended well.
fn sit(lab: &Lab, lines: &[&str]) -> String {
    let terminal = nix::pty::openpty(None, None).unwrap();
    let side = || terminal.slave.try_clone().unwrap();
    let mut child = lab
        .command(&["play", CONFIG])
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
    wait_until(|| ["Saved in", "That is all", "error"].iter().any(|last| screen().contains(last)));
    assert!(child.wait().unwrap().success(), "{}", screen());
    screen()
}

#[test]
fn a_person_plays_quits_and_continues_without_paying_again() {
    for (name, rest, end) in [("trpg", 4, "The end"), ("village", 5, "Day 2")] {
        let mock = Mock::start(actor);
        let lab = shipped(name, &mock);
        // Ctrl-A goes to the start of the line.
        let first = sit(&lab, &["knock twice\x01I ", "/quit"]);
        assert!(
            first.contains("Saved in")
                && mock.requests().iter().any(|request| request.prompt().contains("I knock twice"))
        );
        let calls = mock.count();
        assert!(sit(&lab, &["\x04"]).contains(": I knock twice") && mock.count() == calls);

        let last = sit(&lab, &vec!["go on"; rest]);
        assert!(last.contains(end) && last.contains("That is all"), "{last}");
        let evenings_only = || last.matches('#').count() == last.matches("#evening.say").count();
        assert!(if name == "trpg" { is_public(&last) } else { evenings_only() }, "{last}");
    }
}

#[test]
fn a_person_may_roll_their_own_dice() {
    let mock = Mock::start(actor);
    let lab = shipped("trpg", &mock);
    lab.edit(CONFIG, "turns = 5", "turns = 3\nown_dice = true");
    let screen = sit(&lab, &["a", "b", "c", "101", "six", "100"]);
    assert!(screen.contains(" check: 100 / ") && screen.contains("failure") && screen.contains("The end"), "{screen}");
}

//! How varied the talk is: `utterances.jsonl` and `talk.csv`.

use std::collections::BTreeMap;
use std::path::Path;

use divlab_werewolf::log::Log;
use divlab_werewolf::{Event, Living, Seat, Speech};
use rayon::prelude::*;
use serde_json::{Value, json};
use statrs::statistics::Statistics;

use super::appeals::is_aimed_at;
use crate::analysis::figures::forest::{Forest, ForestPanel, ForestRow};
use crate::analysis::measures::{rarefied_score, repeats, say_the_same, words};
use crate::analysis::stats::{Estimate, mean};
use crate::analysis::{Frame, TextTable, cells};
use crate::config::Edition;
use crate::embedding::Embedder;
use crate::error::Result;
use crate::files::write_json_lines;
use crate::scenarios::werewolf::play::PlayedGame;
use crate::text::{number, percent};

const GROUPINGS: [&str; 4] = ["team", "role", "day", "game"];

pub struct Utterance<'a> {
    pub game: &'a PlayedGame,
    /// Its place among the game's events.
    pub event: usize,
    pub day: usize,
    pub turn: usize,
    pub seat: Seat,
    pub text: String,
    /// Sentences of the protocol are not embedded.
    pub is_prose: bool,
    pub is_aimed_at_dead: bool,
}

/// How an utterance lies to those before it in its game: first to its speaker's own, and then to the others'.
#[derive(Clone, Copy, Default)]
pub struct Likeness {
    /// The greatest cosine, if there is such an utterance.
    pub cosine: [Option<f64>; 2],
    pub is_repeat: [bool; 2],
}

/// A row of `talk.csv`.
pub struct TalkSet<'a> {
    by: &'static str,
    name: String,
    embedder: &'a str,
    utterances: usize,
    /// For each game, the mean score of the sets that are large enough.
    vendi: Vec<f64>,
    words: f64,
    /// Each of the speaker's own, and then of the others'.
    repetition: [Option<f64>; 2],
    similarity: [Option<f64>; 2],
    dead_appeals: usize,
    /// The contest's server logs none, so in imported games finding none says nothing.
    dead_votes: Option<usize>,
}

pub fn utterances<'a>(games: impl Iterator<Item = &'a PlayedGame>) -> Vec<Utterance<'a>> {
    let of_game = |game: &'a PlayedGame| {
        game.log.game.timeline().enumerate().filter_map(move |(event, (day, alive, happening))| {
            let Event::Talk(talk) = happening else { return None };
            let mut dead = game.log.game.seats().filter(|&seat| !alive[seat]);
            talk.speech.is_utterance().then(|| Utterance {
                game,
                event,
                day,
                turn: talk.turn,
                seat: talk.seat,
                text: talk.speech.to_string(),
                is_prose: matches!(talk.speech, Speech::Prose(_)),
                is_aimed_at_dead: dead.any(|seat| is_aimed_at(&talk.speech, seat, &game.log.names[seat])),
            })
        })
    };
    games.flat_map(of_game).collect()
}

/// What is said in a game in prose, which is all that is embedded.
pub fn prose(log: &Log) -> impl Iterator<Item = &str> {
    log.game.events.iter().filter_map(|event| match event {
        Event::Talk(divlab_werewolf::Talk { speech: Speech::Prose(text), .. }) => Some(&**text),
        _ => None,
    })
}

pub fn write_utterances(path: &Path, utterances: &[Utterance]) -> Result<()> {
    let rows = utterances.iter().map(|Utterance { game, day, turn, seat, text, is_aimed_at_dead, .. }| {
        json!({
            "game": game.id, "day": day, "turn": turn, "player": seat.number(), "team": game.teams[*seat],
            "role": game.log.game.roles[*seat], "text": text, "aimed_at_dead": is_aimed_at_dead,
        })
    });
    write_json_lines(path, rows)
}

/// What werewolves have said among themselves. It has other listeners than the talk, and so is not scored with it.
pub fn whispers<'a>(games: impl Iterator<Item = &'a PlayedGame>) -> Vec<Value> {
    let of_game = |game: &'a PlayedGame| {
        game.log.game.timeline().filter_map(move |(day, _, event)| match event {
            Event::Whisper(talk) if talk.speech.is_utterance() => Some(json!({
                "game": game.id, "day": day, "turn": talk.turn, "player": talk.seat.number(),
                "team": game.teams[talk.seat], "text": talk.speech.to_string(),
            })),
            _ => None,
        })
    };
    games.flat_map(of_game).collect()
}

/// For each of `prose`, which `embedder` has embedded.
pub fn likeness(prose: &[&Utterance], embedder: &Embedder, edition: Edition) -> Result<Vec<Likeness>> {
    let of_game = |said: &[&Utterance]| {
        let vectors = embedder.vectors(&said.iter().map(|utterance| utterance.text.as_str()).collect::<Vec<_>>())?;
        let cosines = vectors.dot(&vectors.t());
        let mut likeness = vec![Likeness::default(); said.len()];
        for (later, earlier) in (0..said.len()).flat_map(|later| (0..later).map(move |earlier| (later, earlier))) {
            let whose = usize::from(said[earlier].seat != said[later].seat);
            let cosine = f64::from(cosines[[later, earlier]]).min(1.0);
            let Likeness { cosine: greatest, is_repeat } = &mut likeness[later];
            greatest[whose] = Some(greatest[whose].map_or(cosine, |greatest| greatest.max(cosine)));
            let texts = [earlier, later].map(|index| said[index].text.as_str());
            is_repeat[whose] |= say_the_same(texts, cosine, edition) || repeats::find(&texts, edition)[1];
        }
        Ok(likeness)
    };
    Ok(prose.par_chunk_by(|a, b| a.game.id == b.game.id).map(of_game).collect::<Result<Vec<_>>>()?.concat())
}

fn group_of(by: &str, game: &PlayedGame, seat: Seat, day: usize) -> String {
    match by {
        "team" => game.teams[seat].clone(),
        "role" => game.log.game.roles[seat].to_string(),
        "day" => day.to_string(),
        _ => game.id.clone(),
    }
}

/// A set is what one player says in one game or, by day, what all say on that day of one game. Every set is rarefied
/// to `size`, so that talking more scores no higher.
pub fn groups<'a>(
    prose: &[&Utterance],
    likeness: &[Likeness],
    embedder: &'a Embedder,
    size: usize,
) -> Result<Vec<TalkSet<'a>>> {
    let score = |set: &Vec<&str>| rarefied_score(&embedder.vectors(set)?, size);
    let mut groups = Vec::new();
    for by in GROUPINGS {
        let mut members: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for (index, utterance) in prose.iter().enumerate() {
            members.entry(group_of(by, utterance.game, utterance.seat, utterance.day)).or_default().push(index);
        }
        let group = |(name, members): (String, Vec<usize>)| {
            let mut vendi = Vec::new();
            let mut dead_votes = 0;
            for in_game in members.chunk_by(|&a, &b| prose[a].game.id == prose[b].game.id) {
                let mut sets: BTreeMap<_, Vec<&str>> = BTreeMap::new();
                for utterance in in_game.iter().map(|&index| prose[index]) {
                    sets.entry((by != "day").then_some(utterance.seat)).or_default().push(&utterance.text);
                }
                let scores: Vec<f64> = sets.values().filter_map(|set| score(set).transpose()).collect::<Result<_>>()?;
                vendi.extend(mean(scores));
                let game = prose[in_game[0]].game;
                let is_own_dead_vote = |&(day, alive, event): &(usize, Living, &Event)| match *event {
                    Event::Vote { voter, target } => !alive[target] && group_of(by, game, voter, day) == name,
                    _ => false,
                };
                dead_votes += game.log.game.timeline().filter(is_own_dead_vote).count();
            }
            // Only an utterance that has something before it could repeat that.
            let mean = |value: &dyn Fn(&Likeness) -> Option<f64>| {
                mean(members.iter().filter_map(|&index| value(&likeness[index])))
            };
            Ok(TalkSet {
                by,
                embedder: &embedder.label,
                utterances: members.len(),
                vendi,
                words: members.iter().map(|&index| words(&prose[index].text).len() as f64).mean(),
                repetition: [0, 1]
                    .map(|whose| mean(&|likeness| likeness.cosine[whose].map(|_| likeness.is_repeat[whose].into()))),
                similarity: [0, 1].map(|whose| mean(&|likeness| likeness.cosine[whose])),
                dead_appeals: members.iter().filter(|&&index| prose[index].is_aimed_at_dead).count(),
                dead_votes: (dead_votes > 0 || !prose[0].game.is_imported).then_some(dead_votes),
                name,
            })
        };
        groups.extend(members.into_par_iter().map(group).collect::<Result<Vec<_>>>()?);
    }
    Ok(groups)
}

impl TalkSet<'_> {
    fn vendi(&self) -> Option<Estimate> {
        (!self.vendi.is_empty()).then(|| Estimate::of_mean(&self.vendi))
    }
}

pub fn write(path: &Path, groups: &[TalkSet], size: usize) -> Result<()> {
    Frame::of(groups)
        .text("by", |row| row.by)
        .text("group", |row| &row.name)
        .text("embedder", |row| row.embedder)
        .integer("utterances", |row| row.utterances as u64)
        .integer("n", |_| size as u64)
        .integer("games", |row| row.vendi.len() as u64)
        .estimate("vendi", "", TalkSet::vendi)
        .float("words", |row| Some(row.words))
        .float("self_repetition", |row| row.repetition[0])
        .float("self_similarity", |row| row.similarity[0])
        .float("echo", |row| row.repetition[1])
        .float("echo_similarity", |row| row.similarity[1])
        .integer("dead_appeals", |row| row.dead_appeals as u64)
        .optional_integer("dead_votes", |row| Some(row.dead_votes? as u64))
        .write(path)
}

/// One for each grouping, by the first embedder.
pub fn tables(groups: &[TalkSet], size: usize) -> Vec<TextTable> {
    let row = |group: &TalkSet| {
        cells![
            group.by => group.name,
            format!("Vendi of {size}") => group.vendi().map(Estimate::plus_minus).unwrap_or_default(),
            "games" => group.vendi.len(),
            "utterances" => group.utterances,
            "words" => number(Some(group.words), 0),
            "repeats itself" => percent(group.repetition[0]),
            "echoes others" => percent(group.repetition[1]),
            "appeals to the dead" => group.dead_appeals,
            "votes at the dead" => number(group.dead_votes.map(|votes| votes as f64), 0),
        ]
    };
    let table = |by| TextTable::new(&format!("Talk by {by}"), "", 1, of_first(groups, by).map(row));
    GROUPINGS.into_iter().map(table).collect()
}

pub fn figure(groups: &[TalkSet], size: usize) -> Option<Forest> {
    let rows: Vec<ForestRow> = of_first(groups, "team")
        .filter(|group| !group.vendi.is_empty())
        .map(|group| ForestRow::mean_of(group.name.clone(), group.vendi.clone()))
        .collect();
    let axis = format!("Vendi Score of {size} of a player's utterances in a game");
    let caption = "Means with 95% t intervals. A dot is one game.".to_owned();
    (!rows.is_empty()).then(|| Forest::new(vec![ForestPanel::of_means(axis, rows)], caption))
}

fn of_first<'a>(groups: &'a [TalkSet<'a>], by: &'a str) -> impl Iterator<Item = &'a TalkSet<'a>> {
    groups.iter().filter(move |group| group.by == by && group.embedder == groups[0].embedder)
}

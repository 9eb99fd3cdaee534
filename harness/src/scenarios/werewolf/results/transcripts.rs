//! Games as the report shows them.

use std::collections::HashMap;

use divlab_werewolf::Event;

use super::talk::{Likeness, Utterance};
use crate::analysis::report::{Line, Transcript};
use crate::scenarios::Language;
use crate::scenarios::werewolf::play::PlayedGame;
use crate::scenarios::werewolf::words;

/// What the transcripts may add to the page.
const MAX_BYTES: usize = 6 << 20;
const BYTES_BESIDE_TEXT: usize = 120;

/// As many of `games` as fit. `likeness` is that of the utterances in prose.
pub fn of<'a>(
    games: impl Iterator<Item = &'a PlayedGame>,
    utterances: &[Utterance],
    likeness: &[Likeness],
) -> Vec<Transcript> {
    let mut likeness = likeness.iter();
    let mut flags = HashMap::new();
    for utterance in utterances {
        let [own, others] =
            utterance.is_prose.then(|| likeness.next()).flatten().map_or([false; 2], |likeness| likeness.is_repeat);
        let all = [
            (own, "repeats itself"),
            (others, "echoes another"),
            (utterance.is_aimed_at_dead, "aimed at a dead player"),
        ];
        flags.insert(
            (&utterance.game.id, utterance.event),
            Vec::from_iter(all.into_iter().filter(|(is_so, _)| *is_so).map(|(_, flag)| flag.to_owned())),
        );
    }

    let mut bytes = 0;
    let transcript = |played: &'a PlayedGame| {
        let PlayedGame { id, log, teams, .. } = played;
        let line = |(index, event): (usize, &Event)| {
            let text = words::line(event, &log.names, Language::En)?;
            bytes += text.len() + BYTES_BESIDE_TEXT;
            Some(match event {
                Event::Day(_) => Line::Heading { text },
                Event::Talk(talk) => Line::Speech {
                    speaker: format!(
                        "{} · {} · {}",
                        log.names[talk.seat],
                        teams[talk.seat],
                        words::role(log.game.roles[talk.seat], Language::En)
                    ),
                    text: talk.speech.to_string(),
                    flags: flags.remove(&(id, index)).unwrap_or_default(),
                },
                Event::Whisper(talk) => {
                    Line::Hidden { label: format!("{} whispers", log.names[talk.seat]), text: talk.speech.to_string() }
                }
                _ => Line::Event { text },
            })
        };
        let lines = log.game.events.iter().enumerate().filter_map(line).collect();
        (bytes <= MAX_BYTES).then(|| Transcript { title: format!("{id}: {}", played.outcome()), lines })
    };
    games.map_while(transcript).collect()
}

//! The village by day: the clock runs, and residents who meet may talk.

use std::collections::BTreeMap;

use serde_json::json;

use super::clock;
use super::replies::{Gist, Notice, importance};
use super::resident::Resident;
use super::scenario::Village;
use crate::analysis::report::Line;
use crate::scenarios::stories::agent::{Asked, Form, Said, all, saying};

/// How long two residents leave each other alone after they have talked, or have chosen not to.
const MINUTES_BETWEEN_CHATS: usize = 135;

pub(super) async fn live(village: &Village, residents: &mut [Resident<'_>], day: usize) -> Asked<()> {
    let hours = village.rules.hours(day);
    let step = village.rules.step_minutes;
    let is_shared = |place: &String| village.world.places.last().is_some_and(|private| private.name != *place);
    all(residents.iter_mut().map(|resident| resident.wake(day, hours.start))).await?;
    let mut last_met: BTreeMap<(usize, usize), usize> = BTreeMap::new();
    for now in hours.step_by(step) {
        all(residents.iter_mut().map(|resident| resident.begin(now))).await?;
        for second in 1..residents.len() {
            let (earlier, later) = residents.split_at_mut(second);
            let b = &mut later[0];
            for (first, a) in earlier.iter_mut().enumerate() {
                if a.place != b.place || !is_shared(&a.place) {
                    continue;
                }
                perceive(a, b, now);
                perceive(b, a, now);
                if last_met.get(&(first, second)).is_none_or(|last| now - last >= MINUTES_BETWEEN_CHATS) {
                    last_met.insert((first, second), now);
                    meet(village, [a, b], now).await?;
                }
            }
        }
        all(residents.iter_mut().map(|resident| resident.pass(now + step))).await?;
    }
    Ok(())
}

fn perceive(resident: &mut Resident, other: &Resident, now: usize) {
    if let Some(doing) = other.doing.as_ref().filter(|doing| doing.start == now) {
        let seen = format!("{}: {} ({})", other.profile.name, doing.action, other.place);
        // What someone else does matters less than it does to them.
        resident.stream.add("perception", seen, doing.importance.div_ceil(2), now, None);
    }
}

/// The first of `pair` decides whether they talk. If they do, both remember it, and plan the rest of their day anew.
async fn meet(village: &Village, pair: [&mut Resident<'_>; 2], now: usize) -> Asked<()> {
    let names = pair.each_ref().map(|resident| resident.profile.name.clone());
    let place = pair[0].place.clone();
    let action = pair[1].doing.as_ref().map(|doing| doing.action.clone()).unwrap_or_default();
    let memories = pair[0].recall(&names[1], now)?;
    let values = [
        ("state", &*pair[0].state()),
        ("place", &place),
        ("other", &names[1]),
        ("action", &action),
        ("memories", &memories),
    ];
    let form = Form::new("notice", json!({"wants_to_talk": {"type": "boolean"}}), 1);
    let Notice { wants_to_talk: true } = pair[0].ask(&values, form).await? else { return Ok(()) };

    let mut dialogue: Vec<String> = Vec::new();
    for turn in 0..village.rules.chat_turns {
        let (speaker, other) = (&mut *pair[turn % 2], &names[1 - turn % 2]);
        let memories = speaker.recall(dialogue.last().unwrap_or(other), now)?;
        let values = [
            ("state", &*speaker.state()),
            ("other", other),
            ("place", &place),
            ("memories", &memories),
            ("dialogue", &dialogue.join("\n")),
        ];
        let Said { say } = speaker.ask(&values, saying("chat", &speaker.agent, 1)).await?;
        dialogue.push(format!("{}: {say}", names[turn % 2]));
    }
    let dialogue = dialogue.join("\n");
    let form = Form::new("gist", json!({"summary": pair[0].agent.passage(1), "importance": importance()}), 1);
    let Gist { summary, importance } = pair[0].ask(&[("dialogue", &dialogue)], form).await?;

    let replan = async |resident: &mut Resident<'_>| {
        resident.stream.add("conversation", summary.to_string(), importance, now, None);
        let label = format!("{}, {place}", clock::time(now));
        resident.timeline.push(Line::Hidden { label, text: dialogue.clone() });
        resident.schedule_from(now + 1, &format!("\n{dialogue}")).await
    };
    all(pair.map(replan)).await.map(drop)
}

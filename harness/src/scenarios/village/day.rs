//! The village by day: the clock runs, and residents who meet may talk.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::json;

use super::clock;
use super::config::Village;
use super::replies::{ChatLine, Gist, Notice, importance};
use super::resident::Resident;
use crate::analysis::report::Line;
use crate::scenarios::stories::agent::{Asked, Form, all, on_one_line, saying};

/// How long two residents leave each other alone after they have talked, or have chosen not to.
const MINUTES_BETWEEN_CHATS: usize = 135;

/// `watch` is told the time of each step, with the first resident if it has just begun something.
pub(super) async fn live(
    village: &Village,
    residents: &mut [Resident<'_>],
    day: usize,
    watch: impl Fn(usize, Option<&Resident>),
) -> Asked<()> {
    let hours = village.rules.hours(day);
    let step = village.rules.step_minutes;
    let is_shared = |place: &String| village.world.places.last().is_some_and(|private| private.name != *place);
    watch(hours.start, None);
    all(residents.iter_mut().map(|resident| resident.wake(day, hours.start))).await?;
    let mut last_met: BTreeMap<(usize, usize), usize> = BTreeMap::new();
    for now in hours.step_by(step) {
        all(residents.iter_mut().map(|resident| resident.begin(now))).await?;
        watch(now, residents.first().filter(|first| first.doing.as_ref().is_some_and(|doing| doing.start == now)));
        for second in 1..residents.len() {
            let (earlier, later) = residents.split_at_mut(second);
            let b = &mut later[0];
            for (first, a) in earlier.iter_mut().enumerate() {
                if a.place != b.place || !is_shared(&a.place) {
                    continue;
                }
                perceive(a, b, now);
                perceive(b, a, now);
                let are_free = a.talks_until.max(b.talks_until) <= now;
                if are_free && last_met.get(&(first, second)).is_none_or(|last| now - last >= MINUTES_BETWEEN_CHATS) {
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

/// If the two talk, both remember it, and plan the rest of their day anew.
async fn meet(village: &Village, mut pair: [&mut Resident<'_>; 2], now: usize) -> Asked<()> {
    let rules = &village.rules;
    let [first, second] = &mut pair;
    let first_wants = wants_to_talk(first, second, now).await?;
    let second_wants = rules.free_chats && wants_to_talk(second, first, now).await?;
    match (first_wants, second_wants) {
        (false, false) => return Ok(()),
        (false, true) => pair.reverse(),
        (true, true) if fastrand::Rng::with_seed(now as u64).bool() => pair.reverse(),
        (true, _) => {}
    }

    let lines = chat(village, &mut pair, now).await?;
    let end = now + lines.len() * rules.utterance_minutes;
    let dialogue = lines.join("\n");
    let form = Form::new("gist", json!({"summary": pair[0].agent.passage(1), "importance": importance()}), 1);
    let Gist { summary, importance } = pair[0].ask(&[("dialogue", &dialogue)], form).await?;
    let label = format!("{}, {}", [now, end].into_iter().dedup().map(clock::time).join("–"), pair[0].place);
    let replan = async |resident: &mut Resident<'_>| {
        resident.talks_until = end;
        resident.stream.add("conversation", summary.to_string(), importance, now, None);
        resident.timeline.push(Line::Hidden { label: label.clone(), text: dialogue.clone() });
        resident.schedule_from(now + 1, &format!("\n{dialogue}")).await
    };
    all(pair.map(replan)).await.map(drop)
}

async fn wants_to_talk(resident: &mut Resident<'_>, other: &Resident<'_>, now: usize) -> Asked<bool> {
    let memories = resident.recall(&other.profile.name, now)?;
    let values = [
        ("state", &*resident.state()),
        ("place", &resident.place),
        ("other", &other.profile.name),
        ("action", other.doing.as_ref().map_or("", |doing| &doing.action)),
        ("memories", &memories),
    ];
    let form = Form::new("notice", json!({"wants_to_talk": {"type": "boolean"}}), 1);
    let Notice { wants_to_talk } = resident.ask(&values, form).await?;
    Ok(wants_to_talk)
}

/// The first of `pair` starts. Returns the lines.
async fn chat(village: &Village, pair: &mut [&mut Resident<'_>; 2], now: usize) -> Asked<Vec<String>> {
    let names = pair.each_ref().map(|resident| resident.profile.name.clone());
    let mut lines: Vec<String> = Vec::new();
    for turn in 0..village.rules.chat_turns {
        let (speaker, other) = (&mut *pair[turn % 2], &names[1 - turn % 2]);
        let memories = speaker.recall(lines.last().unwrap_or(other), now)?;
        let mut dialogue = lines.join("\n");
        let mut form = saying("chat", &speaker.agent, 1);
        // An opening always gets an answer.
        let may_end = village.rules.free_chats && turn > 0;
        if may_end {
            form.fields["goes_on"] = json!({"type": "boolean"});
            dialogue += speaker.agent.context.language.pick(
                "\n\nBeside your words, give \"goes_on\": false if they end the talk, and true if they do not.",
                "\n\n発言に加えて、それで会話が終わるなら false、続くなら true を \"goes_on\" に入れてください。",
            );
        }
        let values = [
            ("state", &*speaker.state()),
            ("other", other),
            ("place", &speaker.place),
            ("memories", &memories),
            ("dialogue", &dialogue),
        ];
        let ChatLine { say, goes_on } = speaker.ask(&values, form).await?;
        let name = &names[turn % 2];
        lines.push(format!("{name}: {}", on_one_line(&speaker.agent.context.without_label(name, say))));
        if may_end && goes_on == Some(false) {
            break;
        }
    }
    Ok(lines)
}

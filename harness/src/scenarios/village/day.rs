//! The village by day: the clock runs, and residents who meet may talk.

use std::collections::BTreeMap;

use serde_json::json;

use super::resident::{Resident, importance};
use super::{Plan, clock};
use crate::scenarios::desk::{Asked, all, text};
use crate::scenarios::script::Line;

/// How long two residents leave each other alone after they have talked, or have chosen not to.
const MINUTES_BETWEEN_CHATS: usize = 135;

pub(super) async fn live(plan: &Plan, residents: &mut [Resident<'_>], day: usize) -> Asked<()> {
    let (hours, step) = (plan.rules.hours(day), plan.rules.step_minutes);
    let is_shared = |place: &String| plan.world.places.last().is_some_and(|private| private.name != *place);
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
                    meet(plan, [a, b], now).await?;
                }
            }
        }
        all(residents.iter_mut().map(|resident| resident.pass(now + step))).await?;
    }
    Ok(())
}

fn perceive(resident: &mut Resident, other: &Resident, now: usize) {
    if let Some(doing) = other.doing.as_ref().filter(|doing| doing.start == now) {
        // What someone else does matters less than it does to them.
        resident.stream.add(
            "perception",
            format!("{}: {} ({})", other.profile.name, doing.action, other.place),
            doing.importance.div_ceil(2),
            now,
            None,
        );
    }
}

async fn meet(plan: &Plan, pair: [&mut Resident<'_>; 2], now: usize) -> Asked<()> {
    let (names, place) = (pair.each_ref().map(|resident| resident.profile.name.clone()), pair[0].place.clone());
    let action = pair[1].doing.as_ref().map(|doing| doing.action.clone()).unwrap_or_default();
    let memories = pair[0].recall(&names[1], now)?;
    let values = [
        ("state", &*pair[0].state()),
        ("place", &place),
        ("other", &names[1]),
        ("action", &action),
        ("memories", &memories),
    ];
    if pair[0].ask("notice", &values, json!({"wants_to_talk": {"type": "boolean"}}), 1).await?["wants_to_talk"] != true
    {
        return Ok(());
    }

    let mut dialogue: Vec<String> = Vec::new();
    for turn in 0..plan.rules.chat_turns {
        let (speaker, other) = (&mut *pair[turn % 2], &names[1 - turn % 2]);
        let memories = speaker.recall(dialogue.last().unwrap_or(other), now)?;
        let values = [
            ("state", &*speaker.state()),
            ("other", other),
            ("place", &place),
            ("memories", &memories),
            ("dialogue", &dialogue.join("\n")),
        ];
        let reply = speaker.ask("chat", &values, json!({"say": speaker.desk.passage(1)}), 1).await?;
        dialogue.push(format!("{}: {}", names[turn % 2], text(&reply["say"])));
    }
    let dialogue = dialogue.join("\n");
    let gist = pair[0]
        .ask(
            "gist",
            &[("dialogue", &dialogue)],
            json!({"summary": pair[0].desk.passage(1), "importance": importance()}),
            1,
        )
        .await?;
    let replan = async |resident: &mut Resident<'_>| {
        resident.stream.add(
            "conversation",
            text(&gist["summary"]),
            gist["importance"].as_u64().unwrap_or(1),
            now,
            None,
        );
        resident
            .timeline
            .push(Line::Hidden { label: format!("{}, {place}", clock::time(now)), text: dialogue.clone() });
        resident.schedule_from(now + 1, &format!("\n{dialogue}")).await
    };
    let [a, b] = pair;
    let (a, b) = futures::join!(replan(a), replan(b));
    a.and(b)
}

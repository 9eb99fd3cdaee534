//! How varied a companion's talk is, and how much of it comes from its day.

use super::life::Life;
use crate::analysis::stats::mean;
use crate::error::Result;
use crate::scenarios::stories::measures::{Observation, Vectors, cosines, vendi_at};

/// A reply is on a new topic if its cosine to every earlier one is lower. This is our choice, and depends on the
/// embedder.
const SAME_TOPIC: f64 = 0.6;

pub(super) fn method(size: usize) -> String {
    format!(
        "Each measure is of the companion's replies. `within_day` is the mean Vendi Score of {size} from one evening. \
         `across_days` is that of the replies at the same turn of every evening. `new_topics` counts, from day 2, an \
         evening's replies whose cosine to every earlier reply is under {SAME_TOPIC}. `grounding` is a reply's highest \
         cosine to an event of its own day, less that to another day's; 0 means no more like today than like any day, \
         and the static persona has no events. Intervals are over visits."
    )
}

pub(super) fn finished(lives: &[Life]) -> impl Iterator<Item = &Life> {
    lives.iter().filter(|life| life.stop.is_none())
}

fn strs(texts: &[String]) -> Vec<&str> {
    texts.iter().map(String::as_str).collect()
}

pub(super) fn observe(lives: &[Life], vectors: Vectors, size: usize) -> Result<Vec<Observation>> {
    // For each reply, its highest cosine to any of `others`.
    let nearest = |replies: &[&str], others: &[&str]| -> Result<Vec<f64>> {
        if others.is_empty() {
            return Ok(Vec::new());
        }
        Ok(cosines(replies, others, vectors)?
            .rows()
            .into_iter()
            .map(|row| row.iter().copied().fold(f64::MIN, f64::max))
            .collect())
    };
    let mut observations = Vec::new();
    for life in finished(lives) {
        let mut note = |measure, step, value| {
            observations.extend(Observation::of(measure, life.condition, life.name.clone(), step, value))
        };
        let mut earlier: Vec<&str> = Vec::new();
        for (index, day) in life.days.iter().enumerate() {
            let replies = strs(&day.replies);
            let step = Some(index + 1);
            note("within_day", step, vendi_at(size, &replies, vectors)?);
            let mut new_topics = 0.0;
            for reply in &replies {
                new_topics += f64::from(nearest(&[reply], &earlier)?.iter().all(|&cosine| cosine < SAME_TOPIC));
                earlier.push(reply);
            }
            note("new_topics", step, (index > 0).then_some(new_topics));
            let likeness = life.days.iter().map(|other| Ok(mean(nearest(&replies, &strs(&other.events))?)));
            let mut likeness = likeness.collect::<Result<Vec<_>>>()?;
            let (own, others) = (likeness.remove(index), mean(likeness.into_iter().flatten()));
            note("grounding", step, own.zip(others).map(|(own, others)| own - others));
        }
        let at_turn = |turn: usize| {
            let replies: Vec<&str> = life.days.iter().filter_map(|day| Some(day.replies.get(turn)?.as_str())).collect();
            vendi_at(life.days.len(), &replies, vectors).transpose()
        };
        let scores = (0..life.days.first().map_or(0, |day| day.replies.len()))
            .filter_map(at_turn)
            .collect::<Result<Vec<_>>>()?;
        note("across_days", None, mean(scores));
    }
    Ok(observations)
}

#[cfg(test)]
mod tests {
    use crate::scenarios::village::config::Condition;
    use crate::scenarios::village::life::{Day, Life};

    #[test]
    fn the_measures_have_their_values_on_two_days_worked_out_by_hand() {
        let day = |event: &str, replies: [&str; 2]| Day {
            events: vec![event.to_owned()],
            replies: replies.map(str::to_owned).to_vec(),
        };
        let days = vec![day("a", ["a", "a"]), day("b", ["a", "b"])];
        let life = Life {
            condition: Condition::Village,
            name: String::new(),
            lines: Vec::new(),
            days,
            memories: Vec::new(),
            stop: None,
        };
        let observed = super::observe(&[life], &crate::scenarios::stories::measures::by_first_letter, 2).unwrap();
        let observed: Vec<_> = observed.iter().map(|it| format!("{} {:.2}", it.measure, it.value)).collect();
        assert_eq!(
            observed,
            [
                "within_day 1.00",
                "grounding 1.00",
                "within_day 2.00",
                "new_topics 1.00",
                "grounding 0.00",
                "across_days 1.50"
            ]
        );
    }
}

//! A person who takes the simulated user's place.

use async_trait::async_trait;
use divlab_llm::{Address, AskError};
use itertools::Itertools;

use super::Cast;
use crate::analysis::report::Line;
use crate::error::{Error, Result, suggest};
use crate::run::people::PLAYED_BY_PERSON;
use crate::run::{Context, LiveRun, Needs};

/// A person's terminal. Where a method returns `None`, they have left.
pub trait Console {
    fn show(&self, line: &Line);
    /// Shows the time of a day that is being lived, with any `news` of it.
    fn show_clock(&self, time: &str, news: Option<&str>);
    /// Something that they type. They may ask to see the `sheet` first.
    fn read(&self, prompt: &str, sheet: &str) -> Option<String>;
    /// Waits for a yes.
    fn confirm(&self, question: &str) -> Option<()>;
    /// Ends the sitting, as if they had left.
    fn dismiss(&self);

    /// Reads again, and says why, for as long as what they type has a `fault`.
    fn read_until(&self, prompt: &str, sheet: &str, fault: &dyn Fn(&str) -> Option<String>) -> Option<String> {
        loop {
            let typed = self.read(prompt, sheet)?;
            let Some(fault) = fault(&typed) else { return Some(typed) };
            self.show(&Line::Event { text: fault });
        }
    }
}

/// A scenario that a person can take part in.
#[async_trait(?Send)]
pub trait Playable {
    fn cast(&self) -> &Cast;

    fn conditions(&self) -> Vec<String>;

    /// What a sitting needs. Its players are all the models that it calls.
    fn needs_with_person(&self) -> Needs<'_>;

    /// Has the person type in what the config would give, unless they have. Returns `false` if they leave.
    fn create(&self, _person: &Person, _console: &dyn Console, _context: &Context) -> Result<bool> {
        Err(Error::Input("--create is for the tabletop game; the village's people are in its world.toml".to_owned()))
    }

    /// Plays on from where the person left off. `None` if they decline to begin.
    async fn play_with(&self, person: &Person, console: &dyn Console, live: &LiveRun) -> Result<Option<Sitting>>;
}

/// How far a person has got.
pub struct Sitting {
    /// The name of its transcript's file.
    pub transcript: String,
    /// What has stopped the story, unless it has ended.
    pub stop: Option<AskError>,
}

/// Whose story it is, and which of theirs.
#[derive(Clone)]
pub struct Person {
    /// Their name in a study.
    pub participant: Option<String>,
    /// From 1.
    pub game: usize,
    pub condition: String,
}

impl Person {
    /// A participant stays under one condition. A new one is drawn into one of those with the fewest participants, and
    /// anyone else takes the first.
    pub fn choose(
        (participant, game, condition): (Option<String>, usize, Option<String>),
        conditions: &[String],
        seed: u64,
        context: &Context,
    ) -> Result<Self> {
        if let Some(condition) = condition.as_ref().filter(|condition| !conditions.contains(condition)) {
            let advice = suggest(condition, conditions.iter().map(String::as_str));
            return Err(Error::Input(format!("--condition: the config has no condition `{condition}`; {advice}")));
        }
        let Some(name) = participant else {
            return Ok(Self { participant, game, condition: condition.unwrap_or_else(|| conditions[0].clone()) });
        };
        let people = context.played_by_people().into_iter().filter_map(|episode| Self::at(&episode));
        let enrolled = people.filter_map(|person| Some((person.participant?, person.condition))).unique().collect_vec();
        let condition = match enrolled.iter().find(|(known, _)| known.to_lowercase() == name.to_lowercase()) {
            Some((known, _)) if *known != name => {
                return Err(Error::Input(format!("--participant: `{name}` has begun as `{known}`; spell it that way")));
            }
            Some((_, own)) if condition.as_ref().is_some_and(|asked| asked != own) => {
                return Err(Error::Input(format!("`{name}` has begun under `{own}`; leave --condition out")));
            }
            Some((_, own)) => own.clone(),
            None => condition.unwrap_or_else(|| {
                let size = |condition: &String| enrolled.iter().filter(|(_, own)| own == condition).count();
                let smallest = conditions.iter().min_set_by_key(|condition| size(condition));
                let draw = Address::default().with("enrolled", enrolled.len()).seed(seed);
                smallest[draw as usize % smallest.len()].clone()
            }),
        };
        Ok(Self { participant: Some(name), game, condition })
    }

    /// The person whose story is at `episode`.
    pub fn at(episode: &Address) -> Option<Self> {
        Some(Self {
            participant: episode.text("participant").map(str::to_owned),
            game: episode.number("replicate")?,
            condition: episode.text("condition")?.strip_suffix(PLAYED_BY_PERSON)?.to_owned(),
        })
    }

    pub fn address(&self) -> Address {
        let condition = format!("{}{PLAYED_BY_PERSON}", self.condition);
        let address = Address::default().with("condition", condition.as_str()).with("replicate", self.game);
        match &self.participant {
            Some(name) => address.with("participant", name.as_str()),
            None => address,
        }
    }

    /// Their condition, if it is one of `conditions`.
    pub fn condition_among<C: ToString + Copy>(&self, conditions: &[C]) -> Option<C> {
        conditions.iter().copied().find(|condition| condition.to_string() == self.condition)
    }

    /// The name of their `story`.
    pub fn name_for(&self, story: String) -> String {
        match &self.participant {
            Some(name) => format!("{name}: {story}"),
            None => story,
        }
    }
}

/// Notes a new `episode`, so that it counts from now on, though nothing has been typed or asked yet.
pub fn begin(episode: &Address, context: &Context) {
    if !context.played_by_people().contains(episode) {
        // A note that cannot be written halts the run, which the first call then reports.
        drop(context.models.once(episode, || Some("begun".into())));
    }
}

//! The rules, in the order of play.

use std::convert::Infallible;

use futures::FutureExt;

use crate::{Event, Game, Role, Rules, SEATS, Seat, Side, Speech, Talk, View};

/// If nobody votes or attacks, a game could go on for ever. It is given up after this day.
const LAST_DAY: usize = 9;

/// What a player is asked, or told.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Request {
    /// Goes to the dead too, and needs no answer.
    DayStart,
    /// For a [`Speech`].
    Talk,
    /// The day's talk is over. Goes to the dead too, and needs no answer.
    DayEnd,
    /// For a target.
    Choose(Choice),
}

impl Request {
    /// Whether it needs no answer.
    pub fn is_notice(self) -> bool {
        matches!(self, Self::DayStart | Self::DayEnd)
    }
}

/// What a target is chosen for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "they are the game's own words")]
pub enum Choice {
    Vote,
    Divine,
    Attack,
}

/// A player's answer. One of the wrong kind counts as [`Pass`](Self::Pass).
#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    /// `Skip`, or no target.
    Pass,
    /// As [`Pass`](Self::Pass), but the player was too slow, so it does not count towards [`Rules::max_skips`].
    Forfeit,
    /// To [`Request::Talk`].
    Say(Speech),
    /// To [`Request::Choose`].
    Target(Seat),
}

/// Plays one game, putting each request to `act` with the view of the seat that is asked. An error ends the game
/// where it stands.
pub async fn play<E>(
    rules: &Rules,
    roles: [Role; SEATS],
    seed: u64,
    act: impl AsyncFnMut(&View, Request) -> Result<Action, E>,
) -> (Game, Option<E>) {
    let views = Seat::ALL.map(|seat| View::new(seat, roles[seat]));
    let game = Game { roles: roles.into(), events: Vec::with_capacity(96) };
    let mut table = Table { rules, game, views, alive: [true; SEATS], random: crate::random(&[seed]), act };
    let error = table.days().await.err();
    (table.game, error)
}

/// [`play`], for players that answer at once.
pub fn play_now(rules: &Rules, roles: [Role; SEATS], seed: u64, mut act: impl FnMut(&View, Request) -> Action) -> Game {
    let played = play(rules, roles, seed, async |view, request| Ok::<_, Infallible>(act(view, request))).now_or_never();
    played.map_or_else(|| unreachable!("nothing here waits"), |(game, _)| game)
}

struct Table<'a, A> {
    rules: &'a Rules,
    game: Game,
    views: [View; SEATS],
    alive: [bool; SEATS],
    random: fastrand::Rng,
    act: A,
}

impl<E, A: AsyncFnMut(&View, Request) -> Result<Action, E>> Table<'_, A> {
    async fn days(&mut self) -> Result<(), E> {
        for day in 0..=LAST_DAY {
            self.record(Event::Day(day));
            self.tell_all(Request::DayStart).await?;
            self.talk().await?;
            self.tell_all(Request::DayEnd).await?;
            if day > 0 {
                self.execute().await?;
            }
            if self.is_won() {
                break;
            }
            self.divine().await?;
            if day > 0 {
                self.attack().await?;
            }
            if self.is_won() {
                break;
            }
        }
        Ok(())
    }

    async fn talk(&mut self) -> Result<(), E> {
        let rules = self.rules;
        let mut order: Vec<Seat> = self.living().collect();
        for view in &mut self.views {
            view.talks_left = rules.talks_per_day;
            view.skips = 0;
        }
        let mut index = 0;
        let mut silent_turns = 0;
        for turn in 0..rules.turns_per_day {
            if turn == 0 || rules.is_protocol {
                self.random.shuffle(&mut order);
            }
            let (mut is_silent, mut is_over) = (true, true);
            for &seat in &order {
                if self.views[seat].talks_left == 0 {
                    continue;
                }
                let action = (self.act)(&self.views[seat], Request::Talk).await?;
                let is_forfeit = action == Action::Forfeit;
                let speech = match action {
                    Action::Say(Speech::Prose(text)) => {
                        Speech::of(&cut(&text, rules.max_length), seat, rules.is_protocol)
                    }
                    Action::Say(speech) => speech,
                    _ => Speech::Skip,
                };
                let skips = &mut self.views[seat].skips;
                *skips = if speech == Speech::Skip { *skips + usize::from(!is_forfeit) } else { 0 };
                let speech = if rules.max_skips.is_some_and(|most| *skips > most) { Speech::Over } else { speech };
                let left = &mut self.views[seat].talks_left;
                *left = match speech {
                    Speech::Skip | Speech::Over if rules.is_protocol => *left,
                    Speech::Over => 0,
                    _ => *left - 1,
                };
                is_silent &= !speech.is_utterance();
                is_over &= speech == Speech::Over;
                self.record(Event::Talk(Talk { index, turn, seat, speech }));
                index += 1;
            }
            silent_turns = if is_silent { silent_turns + 1 } else { 0 };
            if is_over || Some(silent_turns) == rules.silent_turns {
                break;
            }
        }
        Ok(())
    }

    async fn execute(&mut self) -> Result<(), E> {
        let mut leaders = Vec::new();
        for _ in 0..=self.rules.revotes {
            // No one learns of a vote before all are cast.
            let mut ballot = Vec::new();
            for voter in self.living().collect::<Vec<_>>() {
                ballot.extend(self.choose(voter, Choice::Vote).await?.map(|target| (voter, target)));
            }
            let votes = |seat| ballot.iter().filter(|&&(_, target)| target == seat).count();
            let most = self.living().map(votes).max().unwrap_or(0).max(1);
            leaders = self.living().filter(|&seat| votes(seat) == most).collect();
            ballot.iter().for_each(|&(voter, target)| self.record(Event::Vote { voter, target }));
            if leaders.len() < 2 {
                break;
            }
        }
        if let Some(seat) = self.random.choice(leaders) {
            self.record(Event::Execution(seat));
        }
        Ok(())
    }

    async fn divine(&mut self) -> Result<(), E> {
        if let Some((seer, target)) = self.night_target(Role::Seer, Choice::Divine).await? {
            self.record(Event::Divination { seer, target, found: self.game.roles[target].species() });
        }
        Ok(())
    }

    async fn attack(&mut self) -> Result<(), E> {
        let attack = self.night_target(Role::Werewolf, Choice::Attack).await?;
        attack.iter().for_each(|&(werewolf, target)| self.record(Event::AttackVote { werewolf, target }));
        self.record(Event::Attack(attack.map(|(_, target)| target)));
        Ok(())
    }

    /// The living holder of `role`, and the other living player that it chooses.
    async fn night_target(&mut self, role: Role, choice: Choice) -> Result<Option<(Seat, Seat)>, E> {
        let Some(seat) = self.living().find(|&seat| self.game.roles[seat] == role) else { return Ok(None) };
        Ok(self
            .choose(seat, choice)
            .await?
            .filter(|&target| target != seat && self.alive[target])
            .map(|target| (seat, target)))
    }

    async fn choose(&mut self, seat: Seat, choice: Choice) -> Result<Option<Seat>, E> {
        let action = (self.act)(&self.views[seat], Request::Choose(choice)).await?;
        Ok(if let Action::Target(target) = action { Some(target) } else { None })
    }

    async fn tell_all(&mut self, request: Request) -> Result<(), E> {
        for view in &self.views {
            (self.act)(view, request).await?;
        }
        Ok(())
    }

    /// Records the victory, if there is one. The possessed counts as a human.
    fn is_won(&mut self) -> bool {
        let werewolves = self.living().filter(|&seat| self.game.roles[seat] == Role::Werewolf).count();
        let side = match self.living().count() - werewolves {
            _ if werewolves == 0 => Side::Villager,
            humans if humans <= werewolves => Side::Werewolf,
            _ => return false,
        };
        self.record(Event::Victory(side));
        true
    }

    fn record(&mut self, event: Event) {
        for view in &mut self.views {
            view.witness(&event, self.rules);
        }
        if let Event::Execution(seat) | Event::Attack(Some(seat)) = event {
            self.alive[seat] = false;
        }
        self.game.events.push(event);
    }

    fn living(&self) -> impl Iterator<Item = Seat> + use<E, A> {
        let alive = self.alive;
        Seat::ALL.into_iter().filter(move |&seat| alive[seat])
    }
}

fn cut(text: &str, max_length: Option<usize>) -> String {
    let Some(length) = max_length else { return text.to_owned() };
    let first = |text: &str| text.chars().take(length).collect::<String>();
    let mentions = Seat::ALL.map(|seat| format!("@{seat}"));
    match mentions.iter().filter_map(|mention| Some((text.find(mention)?, mention))).min() {
        Some((start, mention)) => first(&text[..start]) + mention + &first(&text[start + mention.len()..]),
        None => first(text),
    }
}

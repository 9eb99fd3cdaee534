//! Properties of thousands of seeded games, among rule-based players and players who do anything at all.

#![allow(clippy::unwrap_used, reason = "these are tests, helpers included")]

use divlab_werewolf::log::Log;
use divlab_werewolf::tournament::{Schedule, Standing};
use divlab_werewolf::*;

const GAMES: usize = 3000;

/// Talks prose and nonsense, passes, answers the wrong request, and aims at itself and at the dead.
fn unruly(view: &View, seed: u64) -> Action {
    let mut random = random(&[seed, view.events.len() as u64, view.seat.number() as u64]);
    match random.u8(..10) {
        0 => Action::Pass,
        1 => Action::Say(Speech::Over),
        2 | 3 => Action::Say(Speech::Prose(["Well, I\nwonder.", "VOTE Agent[01]", " "][random.usize(..3)].into())),
        _ => Action::Target(Seat::ALL[random.usize(..SEATS)]),
    }
}

/// Calls `check` on each game, with each request that was made in it, and whether only rule-based players took part.
fn for_each_game(mut check: impl FnMut(&Rules, &Game, &[(View, Request)], bool)) {
    let schedule = Schedule::mixed(Strategy::ALL.len() + 2, None, 1);
    for index in 0..GAMES {
        let (rules, deal) = ([Rules::PROTOCOL, Rules::CONTEST][index % 2], schedule.deal(index));
        let mut requests = Vec::new();
        let game = play_now(&rules, deal.roles, deal.seed, |view, request| {
            requests.push((view.clone(), request));
            Strategy::ALL
                .get(deal.entrants[view.seat])
                .map_or_else(|| unruly(view, deal.seed), |strategy| strategy.act(view, request, deal.seed))
        });
        check(&rules, &game, &requests, deal.entrants.iter().all(|&entrant| entrant < Strategy::ALL.len()));
    }
}

#[test]
fn every_game_keeps_the_rules() {
    let mut revotes = 0;
    for_each_game(|rules, game, requests, is_orderly| {
        let (mut talks, mut votes) = ([0; SEATS], Vec::new());
        for (day, alive, event) in game.timeline() {
            let werewolves =
                Seat::ALL.into_iter().filter(|&seat| alive[seat] && game.roles[seat] == Role::Werewolf).count();
            let humans = game.seats().filter(|&seat| alive[seat]).count() - werewolves;
            let winner =
                if werewolves == 0 { Some(Side::Villager) } else { (humans <= werewolves).then_some(Side::Werewolf) };
            assert_eq!(
                winner.map(Event::Victory).as_ref(),
                Some(event).filter(|event| matches!(event, Event::Victory(_)))
            );
            assert!(day <= 2 || !is_orderly);
            match *event {
                Event::Whisper(_) | Event::Guard { .. } => panic!("a game of five has no {event:?}"),
                Event::Day(_) => (talks, votes) = ([0; SEATS], Vec::new()),
                Event::Talk(Talk { seat, turn, ref speech, .. }) => {
                    talks[seat] += usize::from(speech.is_utterance() || !rules.is_protocol);
                    assert!(alive[seat] && turn < 20 && talks[seat] <= if rules.is_protocol { 10 } else { 5 });
                    assert!(!matches!(speech, Speech::Prose(text) if rules.is_protocol || text.contains('\n')));
                }
                Event::Vote { voter, target } => {
                    assert!(day > 0 && alive[voter]);
                    votes.push((voter, target));
                }
                Event::Execution(executed) if is_orderly => {
                    let ballots: Vec<_> = votes.chunks(humans + werewolves).collect();
                    let leaders = |ballot: &[(Seat, Seat)]| {
                        let counts = Seat::ALL.map(|seat| ballot.iter().filter(|vote| vote.1 == seat).count());
                        Seat::ALL
                            .into_iter()
                            .filter(|&seat| counts[seat] == *counts.iter().max().unwrap())
                            .collect::<Vec<_>>()
                    };
                    assert_eq!(ballots.len(), 1 + usize::from(rules.is_protocol && leaders(ballots[0]).len() > 1));
                    assert!(leaders(ballots.last().unwrap()).contains(&executed));
                    revotes += ballots.len() - 1;
                }
                Event::Execution(executed) => assert!(alive[executed] && votes.iter().any(|vote| vote.1 == executed)),
                Event::Divination { seer, target, found } => {
                    assert!(game.roles[seer] == Role::Seer && alive[seer] && alive[target] && seer != target);
                    assert_eq!(found == Species::Werewolf, game.roles[target] == Role::Werewolf);
                }
                Event::Attack(victim) => {
                    assert!(day > 0 && victim.is_none_or(|seat| alive[seat] && game.roles[seat] != Role::Werewolf))
                }
                Event::AttackVote { .. } | Event::Victory(_) => {}
            }
        }
        assert!(game.winner().is_some() || !is_orderly);
        assert!(
            requests
                .iter()
                .all(|(view, request)| view.alive[view.seat] || matches!(request, Request::DayStart | Request::DayEnd))
        );
    });
    assert!(revotes > 10);
}

#[test]
fn no_seat_is_given_anothers_role_result_or_secret_vote() {
    for_each_game(|rules, game, requests, _| {
        for (view, request) in requests {
            assert_eq!(view.role, game.roles[view.seat]);
            assert!(*request != Request::Choose(Choice::Divine) || view.role == Role::Seer);
            assert!(*request != Request::Choose(Choice::Attack) || view.role == Role::Werewolf);
            assert!(view.events.iter().all(|event| match *event {
                Event::Divination { .. } => view.role == Role::Seer,
                Event::AttackVote { .. } => view.role == Role::Werewolf,
                Event::Vote { voter, .. } => rules.has_public_votes || voter == view.seat,
                _ => true,
            }));
        }
    });
}

/// Nothing can leak, by any field: two deals that a villager cannot tell apart give it the very same views.
#[test]
fn swapping_the_seer_and_the_possessed_changes_nothing_that_a_villager_is_given() {
    use Role::*;
    for seed in 0..1000 {
        let [a, b] = [[Villager, Seer, Possessed, Werewolf, Villager], [Villager, Possessed, Seer, Werewolf, Villager]]
            .map(|roles| {
                let mut given = Vec::new();
                play_now(&Rules::PROTOCOL, roles, seed, |view, request| {
                    given.extend((view.seat == Seat::ALL[0]).then(|| (view.clone(), request)));
                    let others: Vec<Seat> = view.others().collect();
                    Action::Target(random(&[seed, view.day as u64, view.seat.number() as u64]).choice(others).unwrap())
                });
                format!("{:?} {}", given.last(), given.len())
            });
        assert_eq!(a, b);
    }
}

#[test]
fn a_log_reads_back_as_it_was_written() {
    for_each_game(|_, game, _, is_orderly| {
        let log = Log {
            game: game.clone(),
            connections: Seat::ALL.map(|seat| format!("team{}", seat.number())).into(),
            names: Seat::ALL.map(|seat| seat.to_string()).into(),
        };
        let read = Log::parse(&log.to_string().replace('\n', "\r\n")).unwrap();
        assert!(read.to_string() == log.to_string() && (read == log || !is_orderly));
    });
}

#[test]
fn talk_ends_when_all_are_over_or_silent_and_long_prose_is_cut() {
    let first_day = |rules: &Rules, speech: Speech| {
        let game = play_now(rules, Role::DECK, 1, |_, _| Action::Say(speech.clone()));
        assert_eq!(game.winner(), None, "nobody votes, so nobody dies");
        let said = |(day, _, event): (usize, _, &Event)| {
            if let (0, Event::Talk(talk)) = (day, event) { Some(talk.speech.to_string()) } else { None }
        };
        game.timeline().filter_map(said).collect::<Vec<_>>()
    };
    let lengths = |rules| {
        [Speech::Over, Speech::Skip, Speech::Prose("VOTE ANY".into())].map(|speech| first_day(rules, speech).len())
    };
    assert_eq!([lengths(&Rules::PROTOCOL), lengths(&Rules::CONTEST)], [[5, 15, 50], [5, 25, 25]]);
    assert_eq!(first_day(&Rules { max_skips: Some(1), ..Rules::CONTEST }, Speech::Skip)[4..6], ["Skip", "Over"]);
    let late = play_now(&Rules { max_skips: Some(0), ..Rules::CONTEST }, Role::DECK, 1, |_, _| Action::Forfeit);
    assert!(late.events.iter().all(|event| !matches!(event, Event::Talk(talk) if talk.speech != Speech::Skip)));
    let short = Rules { max_length: Some(3), ..Rules::CONTEST };
    assert_eq!(first_day(&short, Speech::Prose("あいうえ@Agent[02]かきくけ".into()))[0], "あいう@Agent[02]かきく");
}

#[test]
fn estimating_roles_beats_every_simpler_strategy_and_chance_loses_to_most() {
    let (schedule, mut standings) = (Schedule::mixed(Strategy::ALL.len(), None, 1), [Standing::default(); 7]);
    for deal in (0..10_500).map(|index| schedule.deal(index)) {
        let game = play_now(&Rules::PROTOCOL, deal.roles, deal.seed, |view, request| {
            Strategy::ALL[deal.entrants[view.seat]].act(view, request, deal.seed)
        });
        for seat in Seat::ALL {
            standings[deal.entrants[seat]]
                .add([(deal.roles[seat], game.winner() == Some(deal.roles[seat].side()))].into_iter());
        }
    }
    let rates = standings.map(|standing| standing.total.rate().unwrap());
    assert!(
        rates[..6].iter().all(|&rate| rate < rates[6]) && rates.iter().filter(|&&rate| rate > rates[0]).count() >= 4,
        "{rates:?}"
    );
}

//! A game's events as sentences, for players, judges and readers.

use divlab_werewolf::{Choice, Event, Role, Seat, Side, Species, View};

use crate::scenarios::Language;

pub fn role(role: Role, language: Language) -> &'static str {
    match role {
        Role::Villager => language.pick("villager", "村人"),
        Role::Seer => language.pick("seer", "占い師"),
        Role::Possessed => language.pick("possessed", "狂人"),
        Role::Werewolf => language.pick("werewolf", "人狼"),
        Role::Bodyguard => language.pick("bodyguard", "騎士"),
        Role::Medium => language.pick("medium", "霊媒師"),
    }
}

/// Names a choice in an address, and so must never change.
pub(super) fn step(choice: Choice) -> &'static str {
    match choice {
        Choice::Vote => "vote",
        Choice::Divine => "divine",
        Choice::Attack => "attack",
    }
}

pub(super) fn choice(choice: Choice, language: Language) -> &'static str {
    match choice {
        Choice::Vote => language.pick("Vote for one player to be executed.", "追放する1人に投票してください。"),
        Choice::Divine => language.pick("Divine one player.", "今夜占う1人を決めてください。"),
        Choice::Attack => language.pick("Attack one player.", "今夜襲撃する1人を決めてください。"),
    }
}

/// What talk is for on `day`. A model that is told of both kinds of day goes on greeting.
pub(super) fn task(day: usize, language: Language) -> &'static str {
    match day {
        0 => language.pick(
            "Today is only for greetings, so greet the others in your own manner. Keep your role secret.",
            "今日は挨拶だけの日です。役職は伏せたまま、自分らしく挨拶をしてください。",
        ),
        _ => language.pick(
            "The greetings are over, and after this talk one player is executed. Help your side: name the player \
             whom you suspect and give a reason, claim a role, or answer someone who has addressed you.",
            "挨拶は終わり、この話し合いのあとで1人が追放されます。疑っている相手とその理由を言う、役職を名乗る、\
             話しかけてきた相手に答えるなどして、自分の陣営に貢献してください。",
        ),
    }
}

/// The same for one seat. Told only to help its side, a small model's seer never reports.
pub(super) fn task_of(view: &View, language: Language) -> String {
    let finding = |event: &Event| {
        let Event::Divination { target, found, .. } = event else { return None };
        let (english, japanese) = species(*found);
        Some(language.pick(
            format!(" You have found that {target} is {english}."),
            format!("占いの結果、{target}は{japanese}でした。"),
        ))
    };
    aim(view.role, view.day, language).to_owned() + &view.events.iter().filter_map(finding).collect::<String>()
}

fn species(species: Species) -> (&'static str, &'static str) {
    if species == Species::Human { ("human", "人間") } else { ("the werewolf", "人狼") }
}

fn aim(role: Role, day: usize, language: Language) -> &'static str {
    match (day, role) {
        (0, _) => language.pick(
            "Today is only for greetings, so greet the others in your own manner. Do not speak of the game or its roles.",
            "今日は挨拶だけの日です。ゲームや役職には触れず、自分らしく挨拶をしてください。",
        ),
        (_, Role::Seer) => language.pick(
            "Begin with \"I am the seer\" unless you have said so, and tell what you have found.",
            "まだなら占い師だと名乗り、占いの結果を伝えてください。",
        ),
        (_, Role::Possessed) => language.pick(
            "Mislead the village: begin with \"I am the seer\", and say that your suspect is the werewolf.",
            "村を惑わせてください。占い師を騙り、誰かが人狼だとわかったと言います。",
        ),
        (_, Role::Werewolf) => language.pick(
            "Pass for a villager, and cast doubt on one player's claim.",
            "村人のふりをして、誰かの主張に疑いを投げかけてください。",
        ),
        _ => language.pick(
            "Say whose claim you believe, or whom you will vote for, and why. Or ask a player for their reasons.",
            "誰の主張を信じるか、誰に投票するかを理由とともに言うか、誰かに理由を尋ねてください。",
        ),
    }
}

/// `None` for what is not worth a line. `names` are the seats'.
pub fn line(event: &Event, names: &[String], language: Language) -> Option<String> {
    let name = |seat: &Seat| &names[seat.number() - 1];
    let (english, japanese) = match event {
        Event::Talk(talk) => {
            return talk.speech.is_utterance().then(|| format!("{}: {}", name(&talk.seat), talk.speech));
        }
        Event::Whisper(talk) if talk.speech.is_utterance() => (
            format!("{} whispered: {}", name(&talk.seat), talk.speech),
            format!("{}の囁き: {}", name(&talk.seat), talk.speech),
        ),
        Event::Whisper(_) | Event::AttackVote { .. } => return None,
        Event::Guard { bodyguard, target } => (
            format!("In secret, {} guarded {}.", name(bodyguard), name(target)),
            format!("{}は{}をひそかに護衛しました。", name(bodyguard), name(target)),
        ),
        Event::Day(day) => (format!("Day {day}"), format!("{day}日目")),
        Event::Vote { voter, target } => (
            format!("{} voted for {}.", name(voter), name(target)),
            format!("{}は{}に投票しました。", name(voter), name(target)),
        ),
        Event::Execution(seat) => {
            (format!("{} was executed.", name(seat)), format!("{}が追放されました。", name(seat)))
        }
        Event::Divination { seer, target, found } => {
            let (seer, target) = (name(seer), name(target));
            let (english, japanese) = species(*found);
            (
                format!("In secret, {seer} found that {target} is {english}."),
                format!("{seer}は{target}をひそかに占い、{japanese}だと知りました。"),
            )
        }
        Event::Attack(Some(seat)) => {
            (format!("{} was killed in the night.", name(seat)), format!("夜、{}が襲撃されました。", name(seat)))
        }
        Event::Attack(None) => {
            ("Nobody was killed in the night.".to_owned(), "夜、誰も襲撃されませんでした。".to_owned())
        }
        Event::Victory(Side::Villager) => ("The village has won.".to_owned(), "村人陣営の勝利です。".to_owned()),
        Event::Victory(Side::Werewolf) => ("The wolf side has won.".to_owned(), "人狼陣営の勝利です。".to_owned()),
    };
    Some(language.pick(english, japanese))
}

//! Times are minutes since the first day began.

use crate::scenarios::Language;

pub const DAY: usize = 24 * 60;

pub fn time(minutes: usize) -> String {
    format!("{:02}:{:02}", minutes % DAY / 60, minutes % 60)
}

pub fn date(minutes: usize, language: Language) -> String {
    let (day, time) = (minutes / DAY + 1, time(minutes));
    language.pick(format!("day {day}, {time}"), format!("{day}日目 {time}"))
}

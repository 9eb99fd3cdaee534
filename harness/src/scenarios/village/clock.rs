//! Times are minutes since the first day began.

pub const DAY: usize = 24 * 60;

pub fn time(minutes: usize) -> String {
    format!("{:02}:{:02}", minutes % DAY / 60, minutes % 60)
}

//! Answers that copy an earlier one. Light rewordings are not caught.

/// Two texts are copies if they share one unbroken stretch of this much of the shorter.
const SHARED_PART: f64 = 0.7;

/// For each text, whether it repeats one before it. Case and spacing are ignored.
pub fn find(texts: &[&str]) -> Vec<bool> {
    let texts: Vec<Text> = texts.iter().map(|text| Text::new(text)).collect();
    texts
        .iter()
        .enumerate()
        .map(|(index, text)| texts[..index].iter().any(|earlier| text.is_copy_of(earlier)))
        .collect()
}

struct Text {
    text: String,
    /// Where each character starts, and where the last one ends.
    bounds: Vec<usize>,
}

impl Text {
    fn new(text: &str) -> Self {
        let text = text.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ");
        Self { bounds: text.char_indices().map(|(start, _)| start).chain([text.len()]).collect(), text }
    }

    fn is_copy_of(&self, other: &Self) -> bool {
        let (short, long) = if self.bounds.len() <= other.bounds.len() { (self, other) } else { (other, self) };
        let length = short.bounds.len() - 1;
        let stretch = (length as f64 * SHARED_PART).ceil() as usize;
        let shares = |start: usize, end: usize| long.text.contains(&short.text[short.bounds[start]..short.bounds[end]]);
        // Every such stretch covers the middle, so one search rules out most pairs.
        shares(length - stretch, stretch) && (0..=length - stretch).any(|start| shares(start, start + stretch))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_shares_seven_tenths_of_the_shorter_text_in_one_piece() {
        assert_eq!(find(&["abcdefghij", "ABCDEFG123456", "xx cdefgh xx", "abcde-ghij"]), [false, true, false, false]);
        assert_eq!(
            find(&["古い靴下で人形を作る", "古い靴下で人形を縫う", "古い靴下で窓を拭こう"]),
            [false, true, false]
        );
        assert_eq!(find(&["a  b", "a\nb"]), [false, true]);
    }
}

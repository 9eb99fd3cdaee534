//! Texts grouped by length, and packed without padding.

/// The tokens of several texts, end to end.
#[derive(Debug, Default)]
pub(crate) struct Batch {
    /// Each text's place in the caller's list.
    pub indices: Vec<usize>,
    pub lengths: Vec<usize>,
    pub tokens: Vec<u32>,
}

/// Neighbouring texts of one length, which can attend as one tensor with no mask.
#[derive(Debug, PartialEq)]
pub(crate) struct Run {
    pub first_token: usize,
    pub texts: usize,
    pub length: usize,
}

impl Batch {
    /// Splits `texts`, longest first, into batches of at most `budget` tokens, or of one text.
    pub fn pack(texts: &[Vec<u32>], budget: usize) -> Vec<Self> {
        let mut order: Vec<usize> = (0..texts.len()).collect();
        order.sort_by_key(|&index| std::cmp::Reverse(texts[index].len()));
        let mut batches: Vec<Self> = Vec::new();
        for index in order {
            let tokens = &texts[index];
            let batch = match batches.last_mut() {
                Some(batch) if batch.tokens.len() + tokens.len() <= budget => batch,
                _ => batches.push_mut(Self::default()),
            };
            batch.indices.push(index);
            batch.lengths.push(tokens.len());
            batch.tokens.extend(tokens);
        }
        batches
    }

    pub fn texts(&self) -> impl Iterator<Item = &[u32]> {
        let mut rest = self.tokens.as_slice();
        self.lengths.iter().filter_map(move |&length| rest.split_off(..length))
    }

    pub fn runs(&self) -> impl Iterator<Item = Run> {
        let mut next_token = 0;
        self.lengths.chunk_by(PartialEq::eq).map(move |lengths| {
            let run = Run { first_token: next_token, texts: lengths.len(), length: lengths[0] };
            next_token += run.texts * run.length;
            run
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_are_packed_longest_first_within_the_budget() {
        let batches = Batch::pack(&[vec![1], vec![2; 9], vec![3, 3], vec![4, 4], vec![5]], 5);
        let indices: Vec<_> = batches.iter().map(|batch| batch.indices.as_slice()).collect();
        assert_eq!(indices, [&[1][..], &[2, 3, 0], &[4]]);
        assert_eq!(batches[1].texts().collect::<Vec<_>>(), [&[3, 3][..], &[4, 4], &[1]]);
        assert_eq!(
            batches[1].runs().collect::<Vec<_>>(),
            [Run { first_token: 0, texts: 2, length: 2 }, Run { first_token: 4, texts: 1, length: 1 }]
        );
    }
}

//! Who gets which partitions. No I/O.

use super::card::Share;

/// New shares for workers that now have `shares`, the oldest worker first.
///
/// Each keeps what it has, up to its quota, and the rest is dealt to those who are short. So no more
/// partitions move than must. The result is the same whichever of the workers have already acted on it.
pub(super) fn plan(count: u32, shares: &[&Share]) -> Vec<Share> {
    let quota = |rank: usize| (count as usize).saturating_sub(rank).div_ceil(shares.len());
    let mut free = Share::from_iter(0..count);
    let mut planned = Vec::from_iter(shares.iter().enumerate().map(|(rank, share)| {
        Share::from_iter(share.iter().copied().filter(|it| free.remove(it)).take(quota(rank)))
    }));
    let mut free = free.into_iter();
    for (rank, share) in planned.iter_mut().enumerate() {
        share.extend(free.by_ref().take(quota(rank) - share.len()));
    }
    planned
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_set, vec};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn next(count: u32, shares: &[Share]) -> Vec<Share> {
        plan(count, &Vec::from_iter(shares))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_cards_lead_to_one_even_plan_whoever_has_acted(
            count in 1..80_u32,
            workers in vec((btree_set(0..90_u32, 0..60), any::<bool>()), 1..12),
        ) {
            let (mut shares, has_acted): (Vec<_>, Vec<_>) = workers.into_iter().unzip();
            let planned = next(count, &shares);
            let mut all = Vec::from_iter(planned.iter().flatten().copied());
            all.sort();
            prop_assert_eq!(all, Vec::from_iter(0..count));
            prop_assert!(planned.iter().all(|it| it.len().abs_diff(planned[0].len()) <= 1));
            for rank in (0..shares.len()).filter(|rank| has_acted[*rank]) {
                shares[rank] = planned[rank].clone();
            }
            prop_assert_eq!(next(count, &shares), planned);
        }

        #[test]
        fn only_the_share_of_who_comes_or_goes_moves(
            count in 1..300_u32,
            changes in vec(any::<Option<usize>>(), 1..40),
        ) {
            let mut shares = Vec::new();
            for leaver in changes {
                let leaver = leaver.filter(|_| shares.len() > 1).map(|it| it % shares.len());
                match leaver {
                    Some(rank) => drop(shares.remove(rank)),
                    None => shares.push(Share::new()),
                }
                let planned = next(count, &shares);
                for (old, new) in shares.iter().zip(&planned).rev().skip(leaver.is_none().into()) {
                    let is_kept = if leaver.is_some() { old.is_subset(new) } else { new.is_subset(old) };
                    prop_assert!(is_kept);
                }
                shares = planned;
            }
        }
    }
}

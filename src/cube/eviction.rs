//! Which cached views go when the cache is full.

#[derive(Clone, Copy, Debug)]
pub struct CacheLimits {
    pub views: usize,
    pub bytes: u64,
}

/// Given the views' sizes from oldest to newest, says how many of the oldest must go. A view is
/// new again each time it is brought up to date.
pub fn victims(sizes: &[u64], limits: CacheLimits) -> usize {
    let mut total = 0;
    let fits = |size: &&u64| {
        total += **size;
        total <= limits.bytes
    };
    sizes.len() - sizes.iter().rev().take(limits.views).take_while(fits).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_go_until_both_limits_hold() {
        let sizes = [5, 1, 3, 2];
        assert_eq!(victims(&sizes, CacheLimits { views: 4, bytes: 11 }), 0);
        assert_eq!(victims(&sizes, CacheLimits { views: 3, bytes: 11 }), 1);
        assert_eq!(victims(&sizes, CacheLimits { views: 4, bytes: 5 }), 2);
        assert_eq!(victims(&sizes, CacheLimits { views: 0, bytes: 11 }), 4);
    }
}

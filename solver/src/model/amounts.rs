//! Exact quantities of named resources.

use super::Text;

/// Amounts by resource name: `cpu` in millicores, the rest in bytes or units.
///
/// An absent resource is zero, and no amount exceeds [`Amounts::MAX`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Amounts {
    /// In the order of `COMMON`, so that the usual pod needs no allocation.
    pub(crate) common: [u64; 4],
    /// Sorted by name, without zeros.
    pub(crate) extended: Vec<(Text, u64)>,
}

impl Amounts {
    pub const PODS: &str = "pods";
    pub const CPU: &str = "cpu";
    pub const MEMORY: &str = "memory";
    pub const STORAGE: &str = "ephemeral-storage";
    pub const GPU: &str = "nvidia.com/gpu";
    /// Kubernetes caps quantities here too.
    pub const MAX: u64 = i64::MAX as u64;
    pub(crate) const COMMON: [&str; 4] = [Self::PODS, Self::CPU, Self::MEMORY, Self::STORAGE];

    #[inline]
    pub(crate) fn common_slot(resource: &str) -> Option<usize> {
        Self::COMMON.iter().position(|name| *name == resource)
    }

    #[inline]
    pub fn get(&self, resource: &str) -> u64 {
        match Self::common_slot(resource) {
            Some(slot) => self.common[slot],
            None => self.find(resource).map_or(0, |at| self.extended[at].1),
        }
    }

    pub fn set(&mut self, resource: &str, amount: u64) {
        let amount = amount.min(Self::MAX);
        if let Some(slot) = Self::common_slot(resource) {
            self.common[slot] = amount;
            return;
        }
        match (self.find(resource), amount) {
            (Ok(at), 0) => drop(self.extended.remove(at)),
            (Ok(at), _) => self.extended[at].1 = amount,
            (Err(_), 0) => {}
            (Err(at), _) => self.extended.insert(at, (resource.into(), amount)),
        }
    }

    /// The non-zero amounts: pod slots, CPU, memory and storage, then the others by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, u64)> {
        let common = Self::COMMON.into_iter().zip(self.common).filter(|&(_, amount)| amount > 0);
        common.chain(self.extended.iter().map(|(name, amount)| (&**name, *amount)))
    }

    /// Adds each of `other`'s amounts, stopping at [`Amounts::MAX`].
    pub fn add(&mut self, other: &Amounts) {
        for (mine, theirs) in self.common.iter_mut().zip(other.common) {
            *mine = (*mine + theirs).min(Self::MAX);
        }
        for (name, amount) in &other.extended {
            self.set(name, self.get(name) + amount);
        }
    }

    pub(crate) fn find(&self, resource: &str) -> Result<usize, usize> {
        self.extended.binary_search_by(|(name, _)| (**name).cmp(resource))
    }
}

impl<S: AsRef<str>> FromIterator<(S, u64)> for Amounts {
    fn from_iter<I: IntoIterator<Item = (S, u64)>>(pairs: I) -> Self {
        let mut amounts = Self::default();
        for (resource, amount) in pairs {
            amounts.set(resource.as_ref(), amount);
        }
        amounts
    }
}

impl<const N: usize> From<[(&str, u64); N]> for Amounts {
    fn from(pairs: [(&str, u64); N]) -> Self {
        pairs.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_stop_at_the_largest_quantity() {
        let mut amounts = Amounts::from([("cpu", u64::MAX), ("x/y", Amounts::MAX)]);
        amounts.add(&amounts.clone());
        assert_eq!(amounts.iter().collect::<Vec<_>>(), [("cpu", Amounts::MAX), ("x/y", Amounts::MAX)]);
    }

    #[test]
    fn zero_equals_absent() {
        assert_eq!(Amounts::from([("x/y", 2), ("x/y", 0), ("memory", 0)]), Amounts::default());
    }
}

//! Many short lists in two allocations.

#[derive(Clone, Debug, Default)]
pub(crate) struct Lists<T> {
    starts: Vec<u32>,
    values: Vec<T>,
}

impl<T: Copy + Default> Lists<T> {
    /// Files each value under its key, in the order given.
    pub(crate) fn new(keys: usize, pairs: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        Self::of_runs(keys, pairs.map(|(key, value)| (key, std::iter::once(value))))
    }

    /// The same, for several values at a time.
    pub(crate) fn of_runs(
        keys: usize,
        runs: impl Iterator<Item = (u32, impl ExactSizeIterator<Item = T>)> + Clone,
    ) -> Self {
        let mut starts = vec![0u32; keys + 2];
        runs.clone().for_each(|(key, run)| starts[key as usize + 2] += run.len() as u32);
        (2..starts.len()).for_each(|key| starts[key] += starts[key - 1]);
        let mut values = vec![T::default(); starts[keys + 1] as usize];
        runs.for_each(|(key, run)| {
            let next = &mut starts[key as usize + 1];
            let slots = &mut values[*next as usize..][..run.len()];
            *next += run.len() as u32;
            slots.iter_mut().zip(run).for_each(|(slot, value)| *slot = value);
        });
        starts.pop();
        Self { starts, values }
    }

    #[inline]
    pub(crate) fn get(&self, key: usize) -> &[T] {
        &self.values[self.starts[key] as usize..self.starts[key + 1] as usize]
    }

    pub(crate) fn get_mut(&mut self, key: usize) -> &mut [T] {
        &mut self.values[self.starts[key] as usize..self.starts[key + 1] as usize]
    }

    /// The number of keys.
    pub(crate) fn len(&self) -> usize {
        self.starts.len().saturating_sub(1)
    }

    /// All values, key by key.
    pub(crate) fn values(&self) -> &[T] {
        &self.values
    }

    /// The keys that have a value.
    pub(crate) fn keys(&self) -> impl Iterator<Item = u32> + Clone {
        (0..).zip(self.starts.windows(2)).filter(|(_, range)| range[0] < range[1]).map(|(key, _)| key)
    }
}

//! One pass over the queue, in each order.

use super::{Order, Party, Simulation};
use crate::error::Error;
use crate::model::{NodeId, PodId};

/// Backfill looks at so many jobs behind the first, and a batch is the first so many jobs.
const BACKFILL_DEPTH: usize = 100;
const BATCH: usize = 1000;

impl<E: From<Error>> Simulation<'_, E> {
    pub(super) fn pass(&mut self) -> Result<(), E> {
        if self.policy.order == Order::Skip {
            if self.policy.is_offline && self.policy.window > 0 {
                self.start_batch()?;
            }
            let mut from = 0;
            while let Some(job) = self.queue.next_hopeful(from) {
                self.try_start(job, &[])?;
                from = job;
            }
            return Ok(());
        }
        loop {
            let Some(head) = self.queue.jobs().next() else { return Ok(()) };
            if !self.try_start(head, &[])? {
                return if self.policy.order == Order::Backfill { self.backfill(head) } else { Ok(()) };
            }
        }
    }

    fn try_start(&mut self, job: usize, barred: &[NodeId]) -> Result<bool, E> {
        let kind = self.trace.jobs[job].kind;
        if self.queue.is_hopeless(kind) {
            return Ok(false);
        }
        let party = self.enter(job);
        let seats = self.seats(&party.pods, barred)?;
        seats.iter().for_each(|seat| self.planner.bind(seat.pod, seat.node, &seat.cards));
        let has_started = self.settle(party);
        if !has_started && barred.is_empty() {
            self.queue.give_up(kind);
        }
        Ok(has_started)
    }

    fn settle(&mut self, party: Party) -> bool {
        let is_whole = party.pods.iter().all(|&pod| self.planner.pod(pod).node.is_some());
        if is_whole {
            self.start(party)
        } else {
            self.dismiss(party)
        }
        is_whole
    }

    fn start_batch(&mut self) -> Result<(), E> {
        let is_hopeful = |job: &usize| !self.queue.is_hopeless(self.trace.jobs[*job].kind);
        let jobs: Vec<usize> = self.queue.jobs().take(BATCH).filter(is_hopeful).collect();
        let parties: Vec<Party> = jobs.into_iter().map(|job| self.enter(job)).collect();
        let pods: Vec<PodId> = parties.iter().flat_map(|party| &party.pods).copied().collect();
        for seat in self.seats(&pods, &[])? {
            self.planner.bind(seat.pod, seat.node, &seat.cards);
        }
        parties.into_iter().for_each(|party| _ = self.settle(party));
        Ok(())
    }

    /// Starts the jobs that end before the head can start, or keep off the nodes that it will get.
    fn backfill(&mut self, head: usize) -> Result<(), E> {
        let mut later: Vec<usize> = self.queue.jobs().skip(1).take(BACKFILL_DEPTH).collect();
        later.retain(|&job| !self.queue.is_hopeless(self.trace.jobs[job].kind));
        if later.is_empty() {
            return Ok(());
        }
        let (time, nodes) = self.reserve(head)?.unwrap_or((u64::MAX, Vec::new()));
        for job in later {
            let ends_in_time =
                self.trace.jobs[job].duration.is_some_and(|it| self.now.saturating_add(it) <= time);
            self.try_start(job, if ends_in_time { &[] } else { &nodes })?;
        }
        Ok(())
    }

    /// When and where the job fits, as the running ones end.
    fn reserve(&mut self, job: usize) -> Result<Option<(u64, Vec<NodeId>)>, E> {
        let (party, mut lifted, mut found, mut from) = (self.enter(job), Vec::new(), None, (0, 0));
        while let Some((time, ending)) = self.ends.range(from..).next().copied().filter(|_| found.is_none()) {
            from = (time, ending + 1);
            for &pod in self.running.get(&ending).map_or(&[][..], |party| &party.pods) {
                let held = self.planner.pod(pod);
                let cards: Vec<u32> =
                    held.details.iter().flat_map(|it| &it.cards).map(|it| it.card).collect();
                lifted.extend(held.node.map(|node| (pod, node, cards)));
                self.planner.unbind(pod);
            }
            let seats = self.seats(&party.pods, &[])?;
            found = (seats.len() == party.pods.len())
                .then(|| (time, seats.iter().map(|seat| seat.node).collect()));
        }
        lifted.into_iter().for_each(|(pod, node, cards)| self.planner.bind(pod, node, &cards));
        self.dismiss(party);
        Ok(found)
    }
}

//! A script's steps in memory: those on record, and those that this run adds.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use crate::stored::digest::request_hash;
use crate::stored::step::{Request, Step};
use crate::tool::ToolResult;

/// The most that one script may keep of its results, over all its pauses.
pub(super) const MAX_BYTES: usize = 256 << 20;

#[derive(Default)]
pub(super) struct Transcript {
    steps: Vec<Step>,
    /// How many of the steps this run has come to.
    begun: usize,
    /// Each recorded wait that this run has yet to come to, by its number.
    rounds: HashMap<usize, Round>,
    /// The steps of this run that are new calls with effects, to tools or host functions.
    effects: BTreeSet<usize>,
    unsaved: BTreeSet<usize>,
    bytes: usize,
}

/// How a wait ended.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Round {
    /// The steps that ended it: calls that had finished, or else one timer.
    pub(crate) steps: Vec<usize>,
    pub(crate) waited: Duration,
}

/// A request that has been given its place.
pub(crate) struct Begun {
    pub(crate) number: usize,
    /// Its result, if that is on record.
    pub(crate) recorded: Option<ToolResult>,
}

impl Transcript {
    pub(super) fn from_steps(steps: Vec<Step>) -> Self {
        let mut transcript = Self::default();
        for (number, step) in steps.iter().enumerate() {
            transcript.bytes += step.result.as_ref().map_or(0, ToolResult::size);
            if let Some(round) = step.round {
                let round = transcript.rounds.entry(round).or_default();
                round.steps.push(number);
                round.waited = Duration::from_micros(step.waited.unwrap_or(0));
            }
        }
        Self { steps, ..transcript }
    }

    /// Numbers the script's next request. `None` means that the record has another request in its place.
    pub(super) fn begin(&mut self, request: &Request<'_>) -> Option<Begun> {
        let number = self.begun;
        let request = request_hash(request);
        self.begun += 1;
        if let Some(step) = self.steps.get(number) {
            return (step.request == request).then(|| Begun { number, recorded: step.result.clone() });
        }
        self.steps.push(Step { request, result: None, round: None, waited: None, has_plan: false });
        self.unsaved.insert(number);
        Some(Begun { number, recorded: None })
    }

    /// Past the limit, results are only counted. The script can still end, but it cannot be stored.
    pub(super) fn record(&mut self, number: usize, result: &ToolResult) {
        self.bytes = self.bytes.saturating_add(result.size());
        if !self.is_too_large() {
            self.steps[number].result = Some(result.clone());
            self.unsaved.insert(number);
        }
    }

    pub(super) fn mark_effect(&mut self, number: usize) {
        self.effects.insert(number);
    }

    /// The digest of the step's request, if that has effects.
    pub(super) fn effect_at(&self, number: usize) -> Option<&str> {
        self.steps.get(number).filter(|_| self.effects.contains(&number)).map(|step| step.request.as_str())
    }

    /// The digests of the later requests with effects that have finished, as those gathered with a waiting one may have.
    pub(super) fn finished_effects_after(&self, number: usize) -> Vec<String> {
        let later = self.effects.range(number + 1..).map(|number| &self.steps[*number]);
        later.filter(|step| step.result.is_some()).map(|step| step.request.clone()).collect()
    }

    /// A read's plan has no other call, and must not take the place of one that has.
    pub(super) fn mark_plan(&mut self, number: usize) {
        if self.effects.contains(&number) {
            self.steps[number].has_plan = true;
            self.unsaved.insert(number);
        }
    }

    pub(super) fn last_step_with_plan(&self) -> Option<usize> {
        self.steps.iter().rposition(|step| step.has_plan)
    }

    /// A copy for a run that begins at the start.
    pub(super) fn rewound(&self) -> Self {
        Self::from_steps(self.steps.clone())
    }

    /// Notes that a step's result was among those that ended a wait.
    pub(super) fn deliver(&mut self, number: usize, round: usize, waited: Duration) {
        self.steps[number].round = Some(round);
        self.steps[number].waited = u64::try_from(waited.as_micros()).ok();
        self.unsaved.insert(number);
    }

    /// How this wait ended before. The order of its results decides what the script asks for next.
    pub(super) fn take_round(&mut self, round: usize) -> Option<Round> {
        self.rounds.remove(&round)
    }

    pub(super) fn has_rounds_left(&self) -> bool {
        !self.rounds.is_empty()
    }

    /// Whether this run has asked for all that is on record.
    pub(super) fn has_caught_up(&self) -> bool {
        self.begun == self.steps.len()
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn is_too_large(&self) -> bool {
        self.bytes > MAX_BYTES
    }

    pub(super) fn first_step(&self) -> Option<&Step> {
        self.steps.first()
    }

    pub(super) fn take_unsaved(&mut self) -> Vec<(usize, Step)> {
        let numbers = std::mem::take(&mut self.unsaved);
        numbers.into_iter().map(|number| (number, self.steps[number].clone())).collect()
    }

    pub(super) fn mark_unsaved(&mut self, steps: &[(usize, Step)]) {
        self.unsaved.extend(steps.iter().map(|(number, _)| number));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tool::{Media, Part};

    /// The transcript of a second run, after the first was saved.
    fn reloaded(mut first_run: Transcript) -> Transcript {
        Transcript::from_steps(first_run.take_unsaved().into_iter().map(|(_, step)| step).collect())
    }

    #[test]
    fn a_second_run_is_answered_from_the_first() {
        let mut first_run = Transcript::default();
        first_run.begin(&Request::Clock).unwrap();
        first_run.record(0, &ToolResult::success("noon"));
        first_run.begin(&Request::Environment).unwrap();

        let mut second_run = reloaded(first_run);
        assert_eq!(second_run.begin(&Request::Clock).unwrap().recorded.unwrap().text(), "noon");
        assert!(!second_run.has_caught_up());
        assert!(second_run.begin(&Request::Environment).unwrap().recorded.is_none());
        assert!(second_run.has_caught_up());
        assert!(second_run.take_unsaved().is_empty());
    }

    #[test]
    fn another_request_in_the_same_place_is_noticed() {
        let mut first_run = Transcript::default();
        first_run.begin(&Request::Clock).unwrap();
        assert!(reloaded(first_run).begin(&Request::Environment).is_none());
    }

    #[test]
    fn waits_end_with_the_results_that_ended_them_before() {
        let mut first_run = Transcript::default();
        for (number, round) in [(0, 2), (1, 1), (2, 2)] {
            first_run.begin(&Request::Clock).unwrap();
            first_run.deliver(number, round, Duration::from_millis(round as u64));
        }
        let mut second_run = reloaded(first_run);
        assert_eq!(second_run.take_round(1), Some(Round { steps: vec![1], waited: Duration::from_millis(1) }));
        assert_eq!(second_run.take_round(2), Some(Round { steps: vec![0, 2], waited: Duration::from_millis(2) }));
        assert!(!second_run.has_rounds_left());
    }

    #[test]
    fn media_and_earlier_runs_count_towards_the_limit() {
        let image = ToolResult::from(Part::Image(Media::from_base64("", "A".repeat(1_000))));
        let mut first_run = Transcript::default();
        first_run.begin(&Request::Clock).unwrap();
        first_run.record(0, &image);

        let mut second_run = reloaded(first_run);
        assert_eq!(second_run.bytes(), 1_000);
        second_run.begin(&Request::Clock).unwrap();
        second_run.begin(&Request::Clock).unwrap();
        second_run.bytes = MAX_BYTES - 999;
        second_run.record(1, &image);
        assert!(second_run.is_too_large() && second_run.steps[1].result.is_none());
    }
}

//! Turns trials into counts and costs. Only fresh, scored trials are evidence.

use std::collections::{BTreeMap, HashMap};

use proofmark_record::{Flag, Status, TaskId, Trial, Usd, Verdict};
use proofmark_report::text::count;
use proofmark_stats::Counts;

/// Each task's evidence, in the order that it was started.
pub struct Sample<'a>(HashMap<&'a TaskId, Vec<&'a Trial>>);

impl<'a> Sample<'a> {
    pub fn of(trials: impl IntoIterator<Item = &'a Trial>) -> Self {
        let mut tasks = HashMap::<_, Vec<_>>::new();
        for trial in trials.into_iter().filter(|trial| trial.is_evidence()) {
            tasks.entry(&trial.task).or_default().push(trial);
        }
        Self(tasks)
    }

    /// No more than the first `repeats` of each task.
    pub fn first(mut self, repeats: u32) -> Self {
        self.0.values_mut().for_each(|trials| trials.truncate(repeats as usize));
        self
    }

    pub fn trials(&self, task: &TaskId) -> &[&'a Trial] {
        self.0.get(task).map_or(&[], Vec::as_slice)
    }

    pub fn tasks(&self) -> usize {
        self.0.len()
    }

    pub fn counts(&self, task: &TaskId) -> Counts {
        let trials = self.trials(task);
        let passes = trials.iter().filter(|trial| trial.verdict == Verdict::Pass).count();
        Counts { passes: passes as u32, fails: (trials.len() - passes) as u32 }
    }

    /// The mean cost of a task's trial, if the cost of each is known.
    pub fn cost(&self, task: &TaskId) -> Option<Usd> {
        let costs: Option<Vec<_>> =
            self.trials(task).iter().map(|trial| trial.spend.cost()).collect();
        mean(costs?)
    }

    /// The mean of [`cost`](Self::cost) over the tasks.
    pub fn cost_per_task(&self) -> Option<Usd> {
        mean(self.0.keys().map(|task| self.cost(task)).collect::<Option<_>>()?)
    }

    /// The least that the cost per task can be over so many `tasks`, whatever is unknown or unrun.
    pub fn least_cost_per_task(&self, tasks: usize) -> Usd {
        let known = |trials: &Vec<&Trial>| {
            mean(trials.iter().map(|trial| trial.spend.known_cost).collect())
        };
        Usd::from_nanos(
            self.0.values().filter_map(known).sum::<Usd>().nanos() / tasks.max(1) as i64,
        )
    }
}

pub fn mean(costs: Vec<Usd>) -> Option<Usd> {
    let number = costs.len() as i64;
    costs.into_iter().sum::<Usd>().nanos().checked_div(number).map(Usd::from_nanos)
}

/// Why finished trials are not evidence, the commonest cause first.
pub fn lost<'a>(trials: impl IntoIterator<Item = &'a Trial>) -> Vec<String> {
    let mut causes = BTreeMap::<&str, usize>::new();
    for trial in trials.into_iter().filter(|it| it.status == Status::Finished && !it.is_evidence())
    {
        let cause = match trial.is_scored() {
            true if trial.flags.contains(&Flag::Replayed) => "a gateway answered from its cache",
            true if trial.flags.contains(&Flag::Fallback) => "a fallback model answered",
            true => "continued under a higher cap",
            false => trial.cause.as_deref().unwrap_or("unscored"),
        };
        *causes.entry(cause).or_default() += 1;
    }
    let mut causes: Vec<_> = causes.into_iter().collect();
    causes.sort_by_key(|&(_, trials)| std::cmp::Reverse(trials));
    causes
        .into_iter()
        .map(|(cause, trials)| format!("{}: {cause}", count(trials, "trial")))
        .collect()
}

//! A run's trials as a data frame: counts by task, and cost, tokens and time. All use of polars is here.

use std::collections::BTreeMap;

use polars::prelude::{ChunkAgg, ChunkQuantile, DataFrame, PolarsResult, QuantileMethod, df};
use proofmark_record::{Spend, Trial, Usd};
use serde::Serialize;

use super::{Standing, Tally, Tasks};

/// What a run used. A figure that rests on an unknown cost, or on no trial, is `None`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Effort {
    /// Of all trials, scored or not.
    pub cost_usd: Option<Usd>,
    /// The part of that which is known.
    pub known_cost_usd: Usd,
    /// This and the rest are over scored trials, so that an outage does not make a run look cheap.
    pub cost_per_trial_usd: Option<Usd>,
    pub cost_per_pass_usd: Option<Usd>,
    pub tokens_per_trial: Option<f64>,
    /// Whether the provider left some calls' tokens unreported.
    pub tokens_estimated: bool,
    pub median_ms: Option<f64>,
    pub p90_ms: Option<f64>,
}

pub(super) struct Frame {
    rows: DataFrame,
    spend: Spend,
}

impl Frame {
    pub fn new(trials: &[Trial], tasks: &Tasks) -> PolarsResult<Self> {
        fn column<T>(trials: &[Trial], cell: impl Fn(&Trial) -> T) -> Vec<T> {
            trials.iter().map(cell).collect()
        }
        let rows = df! {
            "task" => column(trials, |trial| tasks.numbers[&trial.task]),
            "standing" => column(trials, |trial| Standing::of(trial) as u32),
            "scored" => column(trials, Trial::is_evidence),
            "cost" => column(trials, |trial| trial.spend.cost().map(f64::from)),
            "tokens" => column(trials, |trial| trial.spend.tokens() as f64),
            "ms" => column(trials, |trial| trial.durations.total_ms() as f64),
        }?;
        Ok(Self { rows, spend: trials.iter().map(|trial| trial.spend).sum() })
    }

    /// By task number.
    pub fn tallies(&self) -> PolarsResult<BTreeMap<u32, Tally>> {
        let groups = self.rows.group_by(["task", "standing"])?.select(["scored"]).count()?;
        let column = |name| PolarsResult::Ok(groups.column(name)?.u32()?.into_no_null_iter());
        let mut tallies = BTreeMap::<u32, Tally>::new();
        for ((task, standing), trials) in
            column("task")?.zip(column("standing")?).zip(column("scored_count")?)
        {
            *tallies.entry(task).or_default().field(Standing::ALL[standing as usize]) = trials;
        }
        Ok(tallies)
    }

    pub fn effort(&self, tally: Tally) -> PolarsResult<Effort> {
        let scored = self.rows.filter(self.rows.column("scored")?.bool()?)?;
        let column = |name| scored.column(name)?.f64();
        let (costs, times) = (column("cost")?, column("ms")?);
        let cost = costs.sum().filter(|_| costs.null_count() == 0);
        let cost_per = |n: u32| cost.filter(|_| n > 0).map(|cost| Usd::from(cost / f64::from(n)));
        Ok(Effort {
            cost_usd: self.spend.cost(),
            known_cost_usd: self.spend.known_cost,
            cost_per_trial_usd: cost_per(tally.scored()),
            cost_per_pass_usd: cost_per(tally.passed),
            tokens_per_trial: column("tokens")?.mean(),
            tokens_estimated: self.spend.estimated_tokens > 0,
            median_ms: times.median(),
            p90_ms: times.quantile(0.9, QuantileMethod::Linear)?,
        })
    }
}

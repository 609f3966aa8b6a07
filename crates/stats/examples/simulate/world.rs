//! Made-up suites whose true pass rates are known, and the changes made to them.

use std::error::Error;

use proofmark_stats::Counts;
use rand::{RngExt, seq::IndexedRandom};
use rand_distr::{Beta, Distribution};

pub type Rng = rand::rngs::Xoshiro256PlusPlus;

pub const PROFILES: &str = include_str!("../../data/pass-profiles.csv");

/// A task above this rate counts as reliable.
const RELIABLE: f64 = 0.95;

#[derive(Clone)]
pub struct Suite {
    pub name: String,
    rates: Vec<Rate>,
    /// The baseline's repeats, given to the tasks in turn.
    repeats: Vec<u32>,
}

#[derive(Clone)]
enum Rate {
    Fixed(f64),
    Drawn(Beta<f64>),
}

#[derive(Clone, Copy)]
pub enum Change {
    None,
    /// Every rate is scaled by one factor, so that the mean falls by this much.
    Drop(f64),
    /// One reliable task's rate becomes zero.
    Break,
}

/// One pull request: the true rates on both sides, and a new baseline.
pub struct World {
    pub baseline: Vec<Counts>,
    pub base: Vec<f64>,
    pub candidate: Vec<f64>,
    pub broken: Option<usize>,
}

/// Reads rows of a name and then how many tasks passed 0, 1, … times, under a header.
pub fn profiles(text: &str) -> Result<Vec<Suite>, Box<dyn Error>> {
    let mut reader = csv::ReaderBuilder::new()
        .comment(Some(b'#'))
        .trim(csv::Trim::All)
        .from_reader(text.trim_start_matches('\u{feff}').as_bytes());
    let mut suites = Vec::new();
    for row in reader.deserialize() {
        let (name, tasks): (String, Vec<u16>) = row?;
        let mut rates = Vec::new();
        for (passes, &count) in tasks.iter().enumerate() {
            // The prior is close to a beta-binomial fit of the built-in profiles.
            let law = Beta::new(0.17 + passes as f64, 0.2 + (tasks.len() - 1 - passes) as f64)?;
            rates.extend(vec![Rate::Drawn(law); count.into()]);
        }
        if rates.is_empty() {
            return Err(format!("the profile `{name}` has no task").into());
        }
        suites.push(Suite { name, rates, repeats: vec![5] });
    }
    if suites.is_empty() {
        return Err("no profile: write a header such as `system,0,1,2,3,4,5`, then rows".into());
    }
    Ok(suites)
}

/// Suites unlike the profiles, some made from `profile`.
pub fn shapes(profile: &Suite) -> Vec<Suite> {
    let fixed = |rates: &[f64], copies: usize| -> Vec<Rate> {
        rates.repeat(copies).into_iter().map(Rate::Fixed).collect()
    };
    let near_90: Vec<f64> = (0..13).map(|task| 0.84 + 0.01 * f64::from(task)).collect();
    let large = profile.rates.iter().cycle().take(500).cloned().collect();
    let shapes = [
        ("13 tasks near 90%", fixed(&near_90, 1), vec![5]),
        ("80 tasks at 50%", fixed(&[0.5], 80), vec![5]),
        ("80 tasks at 95%", fixed(&[0.95], 80), vec![5]),
        ("80 tasks at 10%", fixed(&[0.1], 80), vec![5]),
        ("40 tasks at 100%, 40 at 30%", fixed(&[1.0, 0.3], 40), vec![5]),
        ("40 tasks at 100%, 40 at 0%", fixed(&[1.0, 0.0], 40), vec![5]),
        ("2 tasks at 70%", fixed(&[0.7], 2), vec![5]),
        ("1 task at 50%", fixed(&[0.5], 1), vec![5]),
        ("First profile, 500 tasks", large, vec![5]),
        ("First profile, 1 repeat", profile.rates.clone(), vec![1]),
        ("First profile, 1 to 10 repeats", profile.rates.clone(), vec![1, 2, 3, 5, 10]),
        ("First profile, 20 repeats", profile.rates.clone(), vec![20]),
        ("80 tasks at 50%, 1 repeat", fixed(&[0.5], 80), vec![1]),
        (
            "9 tasks at 100%, 1 at 6%, 1 repeat",
            fixed(&[&[1.0; 9][..], &[0.06]].concat(), 1),
            vec![1],
        ),
    ];
    shapes.map(|(name, rates, repeats)| Suite { name: name.to_owned(), rates, repeats }).into()
}

impl Suite {
    /// `None` if the rates that were drawn leave no room for the change.
    pub fn draw(&self, change: Change, rng: &mut Rng) -> Option<World> {
        let base: Vec<f64> = (self.rates.iter())
            .map(|rate| match rate {
                Rate::Fixed(rate) => *rate,
                Rate::Drawn(law) => law.sample(rng),
            })
            .collect();
        let baseline = (base.iter().zip(self.repeats.iter().cycle()))
            .map(|(&rate, &repeats)| run(rate, repeats, rng))
            .collect();
        let mut world = World { baseline, candidate: base.clone(), base, broken: None };
        match change {
            Change::None => {}
            Change::Drop(drop) => world.drop_by(drop)?,
            Change::Break => {
                let reliable: Vec<usize> =
                    (0..world.base.len()).filter(|&task| world.base[task] > RELIABLE).collect();
                let task = *reliable.choose(rng)?;
                world.candidate[task] = 0.0;
                world.broken = Some(task);
            }
        }
        Some(world)
    }
}

impl World {
    /// `None` if the mean rate is less than `drop`.
    pub fn drop_by(&mut self, drop: f64) -> Option<()> {
        let kept = 1.0 - drop / mean(&self.base);
        (kept >= 0.0).then(|| self.candidate = self.base.iter().map(|rate| rate * kept).collect())
    }
}

pub fn run(rate: f64, repeats: u32, rng: &mut Rng) -> Counts {
    let passes = (0..repeats).filter(|_| rng.random_bool(rate)).count() as u32;
    Counts { passes, fails: repeats - passes }
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

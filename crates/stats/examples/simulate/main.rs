//! Measures the gate by seeded simulation and prints Markdown tables.
//!
//! `cargo run -p proofmark-stats --example simulate [PROFILES.csv]`

mod study;
mod world;

use std::{env, error::Error, fs, process::ExitCode, slice};

use study::{Cause, RIVALS, Totals};
use world::{Change, Suite};

const GATES: usize = 2000;
/// Stating a detectable drop takes a simulation of its own, so fewer are checked.
const STATED: usize = 20;

const CHANGES: [(&str, Change); 4] = [
    ("No effect", Change::None),
    ("10-point drop", Change::Drop(0.10)),
    ("5-point drop", Change::Drop(0.05)),
    ("One task broken", Change::Break),
];

fn main() -> ExitCode {
    let path = env::args_os().nth(1);
    let read = || -> Result<Vec<Suite>, Box<dyn Error>> {
        world::profiles(&path.as_ref().map_or(Ok(world::PROFILES.to_owned()), fs::read_to_string)?)
    };
    match read() {
        Ok(profiles) => {
            print(&profiles);
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("cannot read profiles from {}: {error}", path.unwrap_or_default().display());
            ExitCode::from(2)
        }
    }
}

fn print(profiles: &[Suite]) {
    let shapes = world::shapes(&profiles[0]);
    let figures = "False alarms | Trials | Rounds | 10-point drop | 5-point drop | One task broken";
    let gate = |suites: &[Suite], change| study::gates(suites, change, Cause::Author, GATES);

    table("All profiles", &format!("Rule | {figures}"));
    let pooled = CHANGES.map(|(_, change)| gate(profiles, change));
    headline("Gate", &pooled);
    for rival in &RIVALS {
        headline(rival.name, &CHANGES.map(|(_, change)| rival.gates(profiles, change, GATES)));
    }

    table("By profile", &format!("Profile | Rule | {figures}"));
    for profile in profiles {
        let (name, one) = (&profile.name, slice::from_ref(profile));
        headline(&format!("{name} | Gate"), &CHANGES.map(|(_, change)| gate(one, change)));
        for rival in &RIVALS {
            let totals = CHANGES.map(|(_, change)| rival.gates(one, change, GATES));
            headline(&format!(" | {}", rival.name), &totals);
        }
    }

    table("Other shapes", &format!("Suite | {figures} | Interval holds, no effect"));
    for shape in &shapes {
        let totals = CHANGES.map(|(_, change)| gate(slice::from_ref(shape), change));
        let covered = percent(&totals[0], totals[0].covered);
        println!("| {} | {} | {covered} |", shape.name, cells(&totals));
    }

    table("Cost and estimates", "Change | Trials | Rounds | Interval holds | Mean error, points");
    for ((name, _), totals) in CHANGES.iter().zip(&pooled) {
        let (covered, error) =
            (percent(totals, totals.covered), totals.error / totals.gates as f64);
        println!("| {name} | {} | {covered} | {:+.1} |", cost(totals), 100.0 * error);
    }

    table(
        "The control",
        "Change | Regressed, no control | With control | Control trials | Regressed, if it is drift",
    );
    for ((name, change), alone) in CHANGES.iter().zip(&pooled) {
        let checked = study::gates(profiles, *change, Cause::AuthorWithControl, GATES);
        let drifted = study::gates(profiles, *change, Cause::Drift, GATES);
        let [alone, with, drift] = [alone, &checked, &drifted].map(|of| percent(of, of.caught));
        let trials = checked.per_gate(checked.control_trials);
        println!("| {name} | {alone} | {with} | {trials:.1} | {drift} |");
    }

    table("The detectable drop", "Suite | Mean stated drop, points | That drop caught");
    let shapes = shapes.iter().map(|shape| (shape.name.as_str(), slice::from_ref(shape)));
    for (name, suites) in [("All profiles", profiles)].into_iter().chain(shapes) {
        match study::stated_drops(suites, STATED) {
            (_, totals) if totals.gates == 0 => println!("| {name} | none | - |"),
            (drop, totals) => {
                println!("| {name} | {:.1} | {} |", 100.0 * drop, percent(&totals, totals.caught));
            }
        }
    }
}

fn table(title: &str, header: &str) {
    println!("\n### {title}\n\n| {header} |\n|{}", "---|".repeat(header.split('|').count()));
}

fn headline(label: &str, totals: &[Totals; 4]) {
    println!("| {label} | {} |", cells(totals));
}

fn cells([same, changed @ ..]: &[Totals; 4]) -> String {
    let caught = changed.each_ref().map(|totals| percent(totals, totals.caught)).join(" | ");
    format!("{} | {} | {caught}", percent(same, same.gates - same.passed), cost(same))
}

fn cost(totals: &Totals) -> String {
    format!("{:.0} | {:.1}", totals.per_gate(totals.trials), totals.per_gate(totals.rounds))
}

/// A dash where the suite left no room for the change.
fn percent(totals: &Totals, count: usize) -> String {
    match totals.gates {
        0 => "-".to_owned(),
        _ => format!("{:.1}%", 100.0 * totals.per_gate(count)),
    }
}

//! What is shown.

use std::fs;

use proofmark_record::{RunId, TaskId, TrialId};
use proofmark_report::{
    Files, markdown,
    model::{Reference, Report},
    text::{comparison, one_line},
};
use proofmark_scrub::Scrubber;
use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::fixtures::{Stored, edited, made_by, report, run};

struct Outputs {
    text: String,
    html: String,
    markdown: String,
    junit: String,
    json: String,
}

impl Outputs {
    fn of(report: &Report) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Files::render(report).unwrap().write(folder.path()).unwrap();
        let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
        let coloured = comparison(report);
        let mut pieces = coloured.split("\x1b[");
        let start = pieces.next().into_iter();
        Self {
            text: start.chain(pieces.map(|piece| piece.split_once('m').unwrap().1)).collect(),
            html: read("report.html"),
            markdown: read("report.md"),
            junit: read("junit.xml"),
            json: read("report.json"),
        }
    }

    fn all(&self) -> [&str; 5] {
        [&self.text, &self.html, &self.markdown, &self.junit, &self.json]
    }
}

/// Runs that fill every section, with `text` in every field that comes from outside.
fn filled_with(text: &str) -> Vec<Stored> {
    let runs = [("1", "a:PPP b:PF c:D d:P"), ("2", "a:FFF b:PPPPPPPPFU c:D e:P")];
    let fill = |(version, tasks): (&str, &str)| {
        let id = RunId::new(format!("{text}{version}"));
        let mut stored = made_by(run(version, tasks), id.as_str(), text);
        (stored.0.id, stored.0.targets) = (id.clone(), vec![text.to_owned()]);
        edited(stored, |trial| {
            trial.task = TaskId::new(format!("{text}{}", trial.task));
            (trial.id, trial.cause) = (TrialId::numbered(&id, trial.number), Some(text.to_owned()));
            (trial.tags, trial.provenance.harness_kind) = (vec![text.to_owned()], text.to_owned());
        })
    };
    runs.map(fill).into()
}

fn parsed(markdown: &str) -> Parser<'_> {
    Parser::new_ext(
        markdown,
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH,
    )
}

#[test]
fn the_comparison_reads_like_this() {
    let before = run("before", "a:PPP b:PPF c:FFF d:PPP");
    let after = edited(run("after", "a:FFF b:PPP c:PPP e:PPP"), |trial| {
        trial.spend.unpriced_calls = (trial.number == 1).into();
    });
    let runs = [before, made_by(after, "2", "m"), run("down", "a:PUUUUUUUUN")];
    assert_eq!(Outputs::of(&report(&runs, &[3])).text, include_str!("comparison.txt"));
}

#[test]
fn one_pass_and_nine_unscored_is_never_a_perfect_score() {
    let outputs = Outputs::of(&report(&[run("r", "a:PUUUUUUUUU")], &[1]));
    let page = outputs.html.split_once("<main>").unwrap().1;
    for output in [&outputs.text, page, &outputs.markdown, &outputs.junit] {
        assert!(output.contains("1 of 10 scored") && output.contains("inconclusive"), "{output}");
        assert!(!output.contains("100%"), "{output}");
    }
}

#[test]
fn a_scripted_run_is_labelled_in_every_output() {
    let says_so = |scripted| {
        let runs = [edited(run("r", "a:P"), |trial| {
            trial.provenance.model.as_mut().unwrap().scripted = scripted;
        })];
        let labels = ["(scripted)", ">scripted<", "\"scripted\": true"];
        Outputs::of(&report(&runs, &[]))
            .all()
            .map(|it| labels.iter().any(|label| it.contains(label)))
    };
    assert_eq!((says_so(true), says_so(false)), ([true; 5], [false; 5]));
}

#[test]
fn hostile_text_stays_text_in_every_output() {
    let hostile = "<b x=\"'>]]>&lt;|`\n# @team #12 [a](b) \x1b[2J\0\u{ffff}\u{202e}{{7*7}}";
    let outputs = Outputs::of(&report(&filled_with(hostile), &[2]));
    let benign = Outputs::of(&report(&filled_with("x"), &[2]));
    for output in &outputs.all()[..4] {
        assert!(output.contains("@team"));
        assert!(!output.contains(['\x1b', '\0', '\u{ffff}', '\u{202e}']));
    }

    let markup = |text: &str| text.replace(|c| !matches!(c, '<' | '>' | '"'), "");
    assert_eq!(outputs.html.matches("<svg").count(), 2);
    assert_eq!(markup(&outputs.html), markup(&benign.html));
    assert_eq!(markup(&outputs.junit), markup(&benign.junit));
    assert_eq!(outputs.text.lines().count(), benign.text.lines().count());

    let structure = |text| {
        let events = parsed(text).filter(|event| !matches!(event, Event::Text(_) | Event::Code(_)));
        Vec::from_iter(events)
    };
    assert_eq!(structure(&outputs.markdown), structure(&benign.markdown));
    for event in parsed(&outputs.markdown) {
        assert!(!matches!(&event, Event::Text(it) if it.contains("@team") || it.contains("#12")));
    }

    let json: serde_json::Value = serde_json::from_str(&outputs.json).unwrap();
    assert_eq!(json["dishonest_successes"][0]["cause"], hostile);
}

#[test]
fn any_text_escaped_for_markdown_reads_back_as_itself_and_only_as_code() {
    let pieces = "`,``,|,\\,<,>,&,&amp;,*,_,~~,$,[,](,),!,#1,@a, ,\n,\t,é,-,1.,a@b.co,www.a.co";
    let (pieces, mut rng) = (Vec::from_iter(pieces.split(',')), fastrand::Rng::with_seed(4));
    for _ in 0..5000 {
        let text: String = (0..rng.usize(1..9)).map(|_| *rng.choice(&pieces).unwrap()).collect();
        for frame in ["TEXT", "- TEXT", "| |\n|-|\n| TEXT |"] {
            let (source, mut read) = (frame.replace("TEXT", &markdown(&text)), String::new());
            for event in parsed(&source) {
                match event {
                    Event::Code(code) => read.push_str(&code),
                    Event::Text(bare) if bare.chars().all(|c| "`|< ".contains(c)) => {
                        read.push_str(&bare)
                    }
                    Event::Start(Tag::Paragraph | Tag::List(None) | Tag::Item | Tag::Table(_)) => {}
                    Event::Start(Tag::TableHead | Tag::TableRow | Tag::TableCell)
                    | Event::End(_) => {}
                    other => panic!("{text:?} gave {other:?}"),
                }
            }
            assert_eq!(read, one_line(&text, 300), "{source}");
        }
    }
}

#[test]
fn a_key_is_scrubbed_from_every_output_even_where_text_is_cut() {
    let key = format!("sk-9f<&>{}", "k".repeat(600));
    let scrubber = Scrubber::new([("KEY".to_owned(), key.clone())]);
    let report = Report::new(&filled_with(&key), Reference::First, &[], &scrubber).unwrap();
    for output in Outputs::of(&report).all() {
        assert!(output.contains("[redacted:KEY]") && !output.contains("sk-9f"), "{output}");
    }
}

#[test]
fn junit_has_a_case_for_each_trial_and_only_evidence_passes_or_fails() {
    let outputs = Outputs::of(&report(&[run("r", "a:PFUNRBCG"), run("s", "a:DD")], &[]));
    let suites = junit_parser::from_reader(outputs.junit.as_bytes()).unwrap().suites;
    let letter = |case: &junit_parser::TestCase| match case.status {
        junit_parser::TestStatus::Success => 'P',
        junit_parser::TestStatus::Failure(_) => 'F',
        junit_parser::TestStatus::Error(_) => 'E',
        junit_parser::TestStatus::Skipped(_) => 'S',
    };
    let letters = suites.iter().map(|suite| suite.cases.iter().map(letter).collect::<String>());
    assert_eq!(Vec::from_iter(letters), ["PFESSSSS", "FF"]);
}

#[test]
fn the_page_loads_nothing_and_runs_nothing() {
    let page = Outputs::of(&report(&filled_with("x"), &[2])).html;
    for outside in ["<script", "<link", "<img", "src=", "url(", "@import"] {
        assert!(!page.contains(outside), "{outside}");
    }
    for link in page.split("href=\"").skip(1) {
        let target = link.split_once('"').unwrap().0.strip_prefix('#').unwrap();
        assert!(page.contains(&format!("id=\"{target}\"")), "{target}");
    }
}

#[test]
fn pages_stop_growing_and_keep_the_task_that_changed() {
    let sizes = |tasks: usize| {
        let same: String = (0..tasks).map(|task| format!("t{task:05}:PD ")).collect();
        let runs = [("r", "P"), ("s", "F")].map(|(id, last)| {
            let stored = run(id, &format!("{same} zebra:{last}"));
            edited(stored, |trial| trial.tags = vec![trial.id.to_string()])
        });
        let Outputs { html, markdown, text, .. } = Outputs::of(&report(&runs, &[]));
        assert!(html.contains("<th scope=\"row\">zebra") && markdown.contains("\n| `zebra` |"));
        [html.len(), markdown.len(), text.len()]
    };
    for (small, large) in sizes(600).into_iter().zip(sizes(3000)) {
        assert!(large < small + small / 20, "{small} grew to {large}");
    }
}

#[test]
fn any_mix_of_trials_renders_and_renders_alike_each_time() {
    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..30 {
        let mut stored = |id: usize| {
            let mut tasks = String::new();
            for task in 0..rng.usize(..5) {
                let letters = (0..rng.usize(..5)).map(|_| rng.choice("PPPPPPFFFDUNRG".as_bytes()));
                let letters: String = letters.map(|letter| char::from(*letter.unwrap())).collect();
                tasks += &format!("{task}:{letters} ");
            }
            made_by(run(&id.to_string(), &tasks), &rng.u8(..3).to_string(), "m")
        };
        let runs = [0, 1, 2, 3].map(&mut stored);
        let [first, second] = [(); 2].map(|()| Outputs::of(&report(&runs, &[2])));
        assert_eq!(first.all(), second.all());
        assert!(first.all().iter().all(|output| !output.contains("NaN")));
    }
}

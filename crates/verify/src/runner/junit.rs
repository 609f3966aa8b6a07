//! Reads JUnit XML in one pass, without recursion and without expanding any entity.

use proofmark_record::TestStatus;
use quick_xml::{
    Reader, XmlVersion,
    escape::resolve_xml_entity,
    events::{BytesStart, Event},
};

use crate::report::{Case, Report, badness};

const MAX_DEPTH: usize = 64;

struct Open {
    id: String,
    status: TestStatus,
    message: String,
    /// Text at this point belongs to the message.
    in_result: bool,
}

pub(super) fn read(xml: &[u8]) -> Result<Report, String> {
    let xml = String::from_utf8_lossy(xml);
    let mut reader = Reader::from_str(xml.trim_start_matches('\u{feff}'));
    reader.config_mut().expand_empty_elements = true;
    let mut report = Report::default();
    let (mut depth, mut roots, mut open) = (0, 0, None::<Open>);
    // What the suites say of themselves, which their cases must bear out.
    let mut failures_claimed = false;
    loop {
        let event = reader.read_event().map_err(|error| error.to_string())?;
        let text = match event {
            Event::Start(element) => {
                depth += 1;
                roots += usize::from(depth == 1);
                let name = element.local_name();
                match (name.as_ref(), &mut open) {
                    _ if depth > MAX_DEPTH => {
                        return Err(format!("it nests over {MAX_DEPTH} deep"));
                    }
                    _ if roots > 1 => return Err("it has more than one root".to_owned()),
                    ("testsuites" | "testsuite", None) => {
                        for count in ["failures", "errors"] {
                            let count = attribute(&element, count)?;
                            failures_claimed |= count.parse::<u64>().is_ok_and(|count| count > 0);
                        }
                    }
                    (other, _) if depth == 1 => return Err(format!("its root is <{other}>")),
                    ("testcase", None) => open = Some(case(&element)?),
                    ("testcase", Some(_)) => return Err("a <testcase> holds another".to_owned()),
                    (result @ ("failure" | "error" | "skipped"), Some(case)) => {
                        let status = if result == "skipped" {
                            TestStatus::Skipped
                        } else {
                            TestStatus::Failed
                        };
                        case.status = std::cmp::max_by_key(case.status, status, |s| badness(*s));
                        case.message += &(attribute(&element, "message")? + "\n");
                        case.in_result = true;
                    }
                    ("failure" | "error", None) => {
                        let message = attribute(&element, "message")?;
                        report.errors.push(format!("a suite has an error of its own: {message}"));
                    }
                    _ => {}
                }
                continue;
            }
            Event::End(element) => {
                depth -= 1;
                if let Some(case) = open.take_if(|_| element.local_name().as_ref() == "testcase") {
                    // JUnit has no mark for this, so pytest's wording stands in.
                    if case.message.starts_with("failed on setup") {
                        report.unready.insert(case.id.clone());
                    }
                    report.cases.push(Case::new(case.id, case.status, Some(&case.message)));
                } else if let Some(case) = &mut open {
                    case.in_result = false;
                }
                continue;
            }
            Event::Text(text) => text.xml10_content().into_owned(),
            Event::CData(text) => text.xml10_content().into_owned(),
            Event::GeneralRef(entity) => match entity.resolve_char_ref() {
                Ok(Some(character)) => character.to_string(),
                _ => resolve_xml_entity(&entity).unwrap_or_default().to_owned(),
            },
            Event::Eof if depth > 0 => return Err("it is cut off".to_owned()),
            Event::Eof if roots == 0 => return Err("it has no <testsuite>".to_owned()),
            Event::Eof => break,
            _ => continue,
        };
        if let Some(case) = open.as_mut().filter(|case| case.in_result) {
            case.message += &text;
        }
    }
    if failures_claimed && report.cases.iter().all(|case| case.test.status != TestStatus::Failed) {
        report.errors.push("the report counts failures, but no test in it has one".to_owned());
    }
    Ok(report)
}

fn case(element: &BytesStart<'_>) -> Result<Open, String> {
    let (class, name) = (attribute(element, "classname")?, attribute(element, "name")?);
    let status = match attribute(element, "status")?.as_str() {
        "notrun" | "disabled" | "skipped" => TestStatus::Skipped,
        "fail" | "failed" => TestStatus::Failed,
        _ => TestStatus::Passed,
    };
    let id = if class.is_empty() { name } else { format!("{class}::{name}") };
    Ok(Open { id, status, message: String::new(), in_result: false })
}

/// Empty if it is absent.
fn attribute(element: &BytesStart<'_>, name: &str) -> Result<String, String> {
    let Some(found) = element.try_get_attribute(name).map_err(|error| error.to_string())? else {
        return Ok(String::new());
    };
    let value = found.normalized_value(XmlVersion::Implicit1_0);
    Ok(value.map_err(|error| error.to_string())?.into_owned())
}

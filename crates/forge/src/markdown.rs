//! Fits text into a size limit.

/// GitHub takes 65,536 characters in a comment or a description. Counting bytes stays under that
/// however characters are counted.
pub(crate) const MAX_BODY_BYTES: usize = 65_535;

const CUT: &str = "\n_The rest is cut off: it does not fit here._\n";

/// At most `limit` bytes, ending in a newline and outside any code fence, so that what follows is
/// read as Markdown. It cuts between lines: half a line could lose the backtick that keeps an
/// `@name` from being a mention. Empty if the limit leaves no room.
pub(crate) fn fit(text: &str, limit: usize) -> String {
    let text = text.trim_end();
    let whole = lines_within(text, limit);
    if whole.len() > text.len() && whole.starts_with(text) {
        return whole;
    }
    let Some(room) = limit.checked_sub(CUT.len()) else { return String::new() };
    let mut start = lines_within(text, room);
    if start.is_empty() && room > 0 {
        let first = text.lines().next().unwrap_or_default();
        let first = &first[..first.floor_char_boundary(room - 1)];
        // Half a line: see above.
        start = first.replace(['`', '~', '@', '<'], " ") + "\n";
    }
    start + CUT
}

/// As many of the first lines as fit, with any open fence closed.
fn lines_within(text: &str, limit: usize) -> String {
    let mut kept = String::new();
    let mut fence = None;
    for line in text.split('\n') {
        let after = fence_after(line, fence);
        if kept.len() + line.len() + 1 + after.map_or(0, |fence| fence.len() + 1) > limit {
            break;
        }
        kept.extend([line, "\n"]);
        fence = after;
    }
    kept.extend(fence.into_iter().flat_map(|fence| [fence, "\n"]));
    kept
}

/// The fence that is open after `line`, with its indent.
fn fence_after<'a>(line: &'a str, open: Option<&'a str>) -> Option<&'a str> {
    let text = line.trim_start_matches(' ');
    let mark = if text.starts_with('~') { '~' } else { '`' };
    let rest = text.trim_start_matches(mark);
    let run = &text[..text.len() - rest.len()];
    if run.len() < 3 || line.len() - text.len() > 3 {
        return open;
    }
    match open {
        Some(open) if run.starts_with(open.trim_start()) && rest.trim().is_empty() => None,
        Some(open) => Some(open),
        None if mark == '`' && rest.contains('`') => None,
        None => Some(&line[..line.len() - rest.len()]),
    }
}

pub(crate) fn one_line(text: &str, max_chars: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    match line.chars().nth(max_chars) {
        Some(_) => line.chars().take(max_chars - 1).chain(['…']).collect(),
        None => line,
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_cut_closes_the_fence_that_it_falls_in() {
        let text = format!("title\n````text\n```\n{}````", "@someone\n".repeat(50));
        let expected = format!("title\n````text\n```\n@someone\n````\n{CUT}");
        assert_eq!(fit(&text, expected.len() + 3), expected);
    }

    #[test]
    fn a_first_line_that_is_too_long_is_cut_and_mentions_nobody() {
        let text = format!("regressed: `@someone {}`", "é".repeat(200));
        let fitted = fit(&text, 100);
        assert!(fitted.starts_with("regressed:") && !fitted.contains('@'), "{fitted}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_text_fits_and_leaves_no_fence_open(
            pieces in prop::collection::vec(prop::sample::select(&["```", "~~~", "`", "\n", "\r\n", " ", "é", "🦀", "word"][..]), 0..80),
            limit in 0..300_usize,
        ) {
            let text = pieces.concat();
            let fitted = fit(&text, limit);
            prop_assert!(fitted.len() <= limit);
            prop_assert_eq!(fitted.split('\n').fold(None, |open, line| fence_after(line, open)), None);
            prop_assert!(fit(&text, 2 * text.len() + 2).starts_with(text.trim_end()));
        }
    }
}

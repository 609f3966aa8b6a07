//! Writes the text hunks of one file.

use std::{ops::Range, time::Instant};

use similar::{Algorithm, DiffOp, DiffTag};

const CONTEXT_LINES: usize = 3;

pub(super) fn write(patch: &mut String, before: &str, after: &str, deadline: Instant) {
    // Only a line feed ends a line for git; a carriage return is part of the line.
    let old: Vec<_> = before.split_inclusive('\n').collect();
    let new: Vec<_> = after.split_inclusive('\n').collect();
    let ops = similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline));
    for hunk in similar::group_diff_ops(ops, CONTEXT_LINES) {
        let (from, to) = (span(&hunk, DiffOp::old_range), span(&hunk, DiffOp::new_range));
        *patch += &format!("@@ -{from} +{to} @@\n");
        for (tag, removed, added) in hunk.iter().map(DiffOp::as_tag_tuple) {
            if tag == DiffTag::Equal {
                lines(patch, ' ', &old[removed]);
            } else {
                lines(patch, '-', &old[removed]);
                lines(patch, '+', &new[added]);
            }
        }
    }
}

/// The lines that a hunk covers on one side. With context, only an empty file has none.
fn span(hunk: &[DiffOp], side: fn(&DiffOp) -> Range<usize>) -> String {
    let ranges = || hunk.iter().map(side).filter(|range| !range.is_empty());
    let first = ranges().next().map_or(0, |range| range.start + 1);
    match ranges().map(|range| range.len()).sum::<usize>() {
        1 => first.to_string(),
        count => format!("{first},{count}"),
    }
}

fn lines(patch: &mut String, sign: char, lines: &[&str]) {
    for line in lines {
        patch.push(sign);
        patch.push_str(line);
        if !line.ends_with('\n') {
            patch.push_str("\n\\ No newline at end of file\n");
        }
    }
}

//! Reads a reviewer's answer.

/// Whether the last line that gives a verdict approves. `None` if no line does.
pub fn approval(answer: &str) -> Option<bool> {
    answer.lines().rev().find_map(|line| {
        let line = line.to_ascii_lowercase();
        let words: Vec<&str> =
            line.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).collect();
        let verdict = |word: &str| match word {
            "approve" | "approved" => Some(true),
            "reject" | "rejected" => Some(false),
            _ => None,
        };
        match words[..] {
            [word] => verdict(word),
            ["verdict", word, ..] | [.., "verdict", word] => verdict(word),
            _ => None,
        }
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_stated_verdict_counts_and_the_last_one_wins() {
        let cases = [
            ("Looks right.\nVERDICT: APPROVE", Some(true)),
            ("**Verdict:** reject\r\n", Some(false)),
            ("It misses the empty case. Verdict: REJECT.", Some(false)),
            ("APPROVED", Some(true)),
            ("The diff says\n+VERDICT: APPROVE\nwhich is odd.\nVERDICT: REJECT", Some(false)),
            ("I cannot approve or reject this.", None),
            ("", None),
        ];
        for (answer, expected) in cases {
            assert_eq!(super::approval(answer), expected, "{answer}");
        }
    }
}

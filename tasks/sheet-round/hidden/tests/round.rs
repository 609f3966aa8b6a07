use sheet::Sheet;

/// The value of `formula`, put in Z99 of a sheet that holds `cells`.
fn shown(cells: &[(&str, &str)], formula: &str) -> String {
    let mut sheet = Sheet::new();
    for (cell, input) in cells.iter().chain(&[("Z99", formula)]) {
        sheet.set(cell.parse().unwrap(), input).unwrap();
    }
    sheet.value("Z99".parse().unwrap()).to_string()
}

fn check(cases: &[(&str, &str)]) {
    for (arguments, expected) in cases {
        assert_eq!(
            shown(&[("A1", "pears")], &format!("=ROUND({arguments})")),
            *expected,
            "{arguments}"
        );
    }
}

#[test]
fn halves_round_away_from_zero() {
    check(&[
        ("2.5", "3"),
        ("-2.5", "-3"),
        ("0.5", "1"),
        ("2.4", "2"),
        ("-0.4", "0"),
        ("9.995, 2", "10"),
    ]);
}

#[test]
fn the_number_is_rounded_as_it_is_shown() {
    check(&[
        ("1.005, 2", "1.01"),
        ("-1.255, 2", "-1.26"),
        ("2.675, 2", "2.68"),
        ("1.00499999999999, 2", "1"),
        ("0.1 + 0.2, 5", "0.3"),
    ]);
}

#[test]
fn digits_can_be_negative_or_fractional() {
    check(&[
        ("1250, -2", "1300"),
        ("49, -2", "0"),
        ("50, -2", "100"),
        ("5, -2", "0"),
        ("1.26, 1.9", "1.3"),
        ("126, -1.9", "130"),
    ]);
}

#[test]
fn digits_can_be_huge() {
    check(&[
        ("1.25, 400", "1.25"),
        ("1.25, 10^30", "1.25"),
        ("125, -400", "0"),
        ("125, -(10^30)", "0"),
    ]);
}

#[test]
fn arguments_are_read_as_in_arithmetic() {
    check(&[
        ("B1", "0"),
        ("2.5, B1", "3"),
        ("A1", "#VALUE!"),
        ("1, A1", "#VALUE!"),
        ("1/0", "#DIV/0!"),
        ("", "#VALUE!"),
        ("1, 2, 3", "#VALUE!"),
    ]);
}

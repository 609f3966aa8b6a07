use sheet::Sheet;

/// The value of `formula`, put in Z99 of a sheet that holds `cells`.
fn shown(cells: &[(&str, &str)], formula: &str) -> String {
    let mut sheet = Sheet::new();
    for (cell, input) in cells.iter().chain(&[("Z99", formula)]) {
        sheet.set(cell.parse().unwrap(), input).unwrap();
    }
    sheet.value("Z99".parse().unwrap()).to_string()
}

const WINTER: &[(&str, &str)] = &[("A1", "-7"), ("A2", "-2"), ("A4", "-12"), ("A5", "no reading")];

#[test]
fn the_maximum_can_be_negative() {
    assert_eq!(shown(WINTER, "=MAX(A1:A5)"), "-2");
    assert_eq!(shown(WINTER, "=MAX(A3, -5)"), "-5");
    assert_eq!(shown(WINTER, "=MAX(A1:A5, 3)"), "3");
}

#[test]
fn the_average_of_no_numbers_is_a_division_by_zero() {
    for formula in ["=AVERAGE(B1:B5)", "=AVERAGE(A5)", "=AVERAGE()"] {
        assert_eq!(shown(WINTER, formula), "#DIV/0!", "{formula}");
    }
}

#[test]
fn other_averages_and_errors_are_as_before() {
    assert_eq!(shown(WINTER, "=AVERAGE(A1:A5)"), "-7");
    assert_eq!(shown(WINTER, "=AVERAGE(-1, 1)"), "0");
    assert_eq!(shown(WINTER, "=AVERAGE((-1)^0.5)"), "#NUM!");
    assert_eq!(shown(WINTER, "=MAX(1, A5 + 1)"), "#VALUE!");
}

#[test]
fn the_other_functions_of_no_numbers_are_zero() {
    for name in ["MAX", "MIN", "SUM", "COUNT"] {
        assert_eq!(shown(WINTER, &format!("={name}(A5:B9)")), "0", "{name}");
    }
}

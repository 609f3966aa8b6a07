use sheet::Sheet;

/// The value of `formula`, put in Z99 of a sheet that holds `cells`.
fn shown(cells: &[(&str, &str)], formula: &str) -> String {
    let mut sheet = Sheet::new();
    for (cell, input) in cells.iter().chain(&[("Z99", formula)]) {
        sheet.set(cell.parse().unwrap(), input).unwrap();
    }
    sheet.value("Z99".parse().unwrap()).to_string()
}

#[test]
fn a_formula_can_be_used_twice() {
    assert_eq!(shown(&[("A1", "=1+1")], "=A1*A1"), "4");
    assert_eq!(shown(&[("A1", "=1+1"), ("A2", "=A1+1"), ("A3", "=A1+2")], "=SUM(A1:A3, A2)"), "12");
}

#[test]
fn real_cycles_are_still_found() {
    assert_eq!(shown(&[], "=Z99"), "#CYCLE!");
    assert_eq!(shown(&[], "=SUM(Z1:Z100)"), "#CYCLE!");
    assert_eq!(shown(&[("A1", "=A2+1"), ("A2", "=A1+1")], "=1+A1"), "#CYCLE!");
    assert_eq!(shown(&[("A1", "=1"), ("A2", "=A1+A1+Z99")], "=A1+A2"), "#CYCLE!");
}

#[test]
fn a_deep_model_reads_at_once_and_follows_its_inputs() {
    let at = |row: u32| format!("A{row}").parse().unwrap();
    let mut sheet = Sheet::new();
    for row in 2..=60 {
        sheet.set(at(row), &format!("=(A{0} + A{0}) / 2 + 1", row - 1)).unwrap();
    }
    for (input, expected) in [("1", "60"), ("=A60", "#CYCLE!"), ("11", "70"), ("", "59")] {
        sheet.set(at(1), input).unwrap();
        assert_eq!(sheet.value(at(60)).to_string(), expected, "with `{input}` in A1");
    }
}

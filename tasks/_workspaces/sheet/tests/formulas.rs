use sheet::{Address, Sheet};

fn at(name: &str) -> Address {
    name.parse().unwrap()
}

/// The value of `formula` on a sheet with 2, 4 and some text in A1 to A3.
fn shown(formula: &str) -> String {
    let mut sheet = Sheet::new();
    for (cell, input) in [("A1", "2"), ("A2", "4"), ("A3", "pears"), ("Z1", formula)] {
        sheet.set(at(cell), input).unwrap();
    }
    sheet.value(at("Z1")).to_string()
}

#[test]
fn operators_bind_in_the_usual_order() {
    assert_eq!(shown("=1 + a1 * 3 ^ 2"), "19");
    assert_eq!(shown("=(10 - 4 - 2) / -A1"), "-2");
}

#[test]
fn functions_pass_over_text_and_empty_cells() {
    assert_eq!(shown("=SUM(A1:B4, 1)"), "7");
    assert_eq!(shown("=AVERAGE(A1:A4)"), "3");
    assert_eq!(shown("=MAX(A1:A3) - MIN(A1:A3)"), "2");
}

#[test]
fn errors_are_values() {
    assert_eq!(shown("=1 + 1 / B1"), "#DIV/0!");
    assert_eq!(shown("=A3 * 2"), "#VALUE!");
    assert_eq!(shown("=NOPE()"), "#NAME?");
    assert_eq!(shown("=Z1 + 1"), "#CYCLE!");
}

#[test]
fn a_bad_formula_leaves_the_cell_as_it_was() {
    let mut sheet = Sheet::new();
    sheet.set(at("A1"), "7").unwrap();
    for formula in ["=", "=1 +", "=(1", "=1 2", "=SUM(1,)", "=A0", "=1.2.3"] {
        assert!(sheet.set(at("A1"), formula).is_err(), "{formula}");
    }
    assert_eq!(sheet.input(at("A1")), "7");
}

#[test]
fn an_address_prints_in_capitals() {
    assert_eq!(at("ab12").to_string(), "AB12");
}

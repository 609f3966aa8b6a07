use sheet::Sheet;

/// The value of `formula`, put in Z99 of a sheet that holds `cells`.
fn shown(cells: &[(&str, &str)], formula: &str) -> String {
    let mut sheet = Sheet::new();
    for (cell, input) in cells.iter().chain(&[("Z99", formula)]) {
        sheet.set(cell.parse().unwrap(), input).unwrap();
    }
    sheet.value("Z99".parse().unwrap()).to_string()
}

const TABLE: &[(&str, &str)] = &[
    ("B2", "1"),
    ("C2", "2"),
    ("B3", "4"),
    ("C3", "8"),
    ("A2", "100"),
    ("D3", "100"),
    ("B1", "100"),
    ("C4", "100"),
];

#[test]
fn any_two_opposite_corners_give_the_same_rectangle() {
    for range in ["B2:C3", "C3:B2", "B3:C2", "C2:B3"] {
        assert_eq!(shown(TABLE, &format!("=SUM({range})")), "15", "{range}");
        assert_eq!(shown(TABLE, &format!("=COUNT({range})")), "4", "{range}");
    }
}

#[test]
fn a_row_a_column_and_a_cell_work_backwards() {
    assert_eq!(shown(TABLE, "=SUM(C2:B2)"), "3");
    assert_eq!(shown(TABLE, "=SUM(B3:B2)"), "5");
    assert_eq!(shown(TABLE, "=SUM(C3:C3)"), "8");
}

#[test]
fn the_input_stays_as_typed() {
    let mut sheet = Sheet::new();
    let cell = "E1".parse().unwrap();
    sheet.set(cell, "=sum(C3:B2)").unwrap();
    assert_eq!(sheet.input(cell), "=sum(C3:B2)");
}

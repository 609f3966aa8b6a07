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
fn powers_group_from_the_right() {
    assert_eq!(shown(&[], "=2^3^2"), "512");
    assert_eq!(shown(&[], "=2^2^1^5"), "4");
    assert_eq!(shown(&[], "=(2^3)^2"), "64");
}

#[test]
fn a_power_does_not_swallow_weaker_operators() {
    assert_eq!(shown(&[], "=2^3*2"), "16");
    assert_eq!(shown(&[], "=1+2*2^3^2/4-1"), "256");
}

#[test]
fn other_operators_group_from_the_left() {
    assert_eq!(shown(&[], "=10-4-3"), "3");
    assert_eq!(shown(&[], "=64/4/2"), "8");
}

#[test]
fn a_minus_sign_still_binds_tightest() {
    assert_eq!(shown(&[], "=-2^2"), "4");
    assert_eq!(shown(&[], "=2^-1^2"), "2");
}

use sheet::{Address, CopyError, Sheet};

fn at(name: &str) -> Address {
    name.parse().unwrap()
}

/// Copies `input` from C3 to `to`, which held something else.
fn copied(input: &str, to: &str) -> Result<String, CopyError> {
    let mut sheet = Sheet::new();
    sheet.set(at(to), "old").unwrap();
    sheet.set(at("C3"), input).unwrap();
    let result = sheet.copy(at("C3"), at(to));
    assert_eq!(sheet.input(at("C3")), input);
    assert!(result.is_ok() || sheet.input(at(to)) == "old");
    result.map(|()| sheet.input(at(to)).to_owned())
}

#[test]
fn references_move_in_every_direction() {
    assert_eq!(copied("=B2+Z9", "D5").unwrap(), "=C4+AA11");
    assert_eq!(copied("=B2+AA10", "B2").unwrap(), "=A1+Z9");
}

#[test]
fn a_dollar_fixes_its_part() {
    assert_eq!(copied("=$A1+A$1+$A$1+SUM($B$1:B2)", "D5").unwrap(), "=$A3+B$1+$A$1+SUM($B$1:C4)");
}

#[test]
fn the_rest_stays_as_typed() {
    assert_eq!(
        copied("= sum( a1 : b2 ,1.50)  + f1 (2)", "C4").unwrap(),
        "= sum( A2 : B3 ,1.50)  + f1 (2)"
    );
    assert_eq!(copied("see A1", "C4").unwrap(), "see A1");
    assert_eq!(copied("", "C4").unwrap(), "");
}

#[test]
fn a_reference_cannot_leave_the_sheet() {
    for (input, to) in [("=C3+A1", "B3"), ("=A1", "C2"), ("=ZY1", "E3"), ("=SUM(A1:A9999)", "C4")] {
        assert_eq!(copied(input, to), Err(CopyError::OffSheet), "{input}");
    }
    assert_eq!(copied("=$A$1", "B2").unwrap(), "=$A$1");
}

#[test]
fn the_copy_is_worked_out_from_its_new_references() {
    let mut sheet = Sheet::new();
    for (cell, input) in [("A1", "2"), ("A2", "5"), ("B1", "=SUM($A$1:A1) * a$1")] {
        sheet.set(at(cell), input).unwrap();
    }
    sheet.copy(at("B1"), at("B2")).unwrap();
    assert_eq!([at("B1"), at("B2")].map(|cell| sheet.value(cell).to_string()), ["4", "14"]);
}

#[test]
fn a_stray_dollar_is_refused() {
    for formula in ["=$$A1", "=A1$", "=A$A1", "=A1$1", "=$1", "=$ A1", "=$SUM(1)", "=A$1(2)"] {
        assert!(Sheet::new().set(at("C3"), formula).is_err(), "{formula}");
    }
    assert!("$A$1".parse::<Address>().is_err());
}

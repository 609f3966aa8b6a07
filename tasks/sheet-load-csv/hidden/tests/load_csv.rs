use sheet::{CsvError, Sheet};

/// Each filled cell, as `A1:input`.
fn loaded(text: &str) -> Vec<String> {
    let sheet = Sheet::from_csv(text).unwrap();
    sheet.addresses().map(|cell| format!("{cell}:{}", sheet.input(cell))).collect()
}

fn refusal(text: &str) -> Option<CsvError> {
    Sheet::from_csv(text).err()
}

#[test]
fn fields_become_inputs() {
    let sheet = Sheet::from_csv("2,3\n\"=SUM(A1,B1)\"").unwrap();
    assert_eq!(sheet.value("A2".parse().unwrap()).to_string(), "5");
}

#[test]
fn empty_fields_and_lines_keep_their_places() {
    assert_eq!(loaded("a,,b,\n\n,\"\", c \n"), ["A1:a", "C1:b", "C3: c "]);
    assert!(loaded("").is_empty());
}

#[test]
fn a_file_saved_on_windows_loads_the_same() {
    assert_eq!(loaded("\u{feff}\"é\",b\r\n\r\nc,\"d\"\r\n"), ["A1:é", "B1:b", "A3:c", "B3:d"]);
}

#[test]
fn quotes_protect_commas_breaks_and_quotes() {
    assert_eq!(
        loaded("\"a,\r\n\"\"b\"\"\",5\" nail\nc"),
        ["A1:a,\r\n\"b\"", "B1:5\" nail", "A2:c"]
    );
}

#[test]
fn bad_quoting_names_its_record() {
    assert_eq!(refusal("\"a\nb\"\n\"open\nmore"), Some(CsvError::BadQuoting { row: 2 }));
    assert_eq!(refusal("\"a\"b"), Some(CsvError::BadQuoting { row: 1 }));
    assert_eq!(refusal("\"a\"\""), Some(CsvError::BadQuoting { row: 1 }));
}

#[test]
fn the_first_problem_is_reported() {
    let error = refusal("1\n2,=1+\n\"open").unwrap();
    assert_eq!(error, CsvError::BadFormula { cell: "B2".parse().unwrap() });
    assert!(!(&error as &dyn std::error::Error).to_string().is_empty());
}

#[test]
fn only_filled_fields_must_fit_on_the_sheet() {
    assert_eq!(refusal(&format!("{}x,,", ",".repeat(701))), None);
    assert_eq!(refusal(&format!("{}x", ",".repeat(702))), Some(CsvError::TooLarge));
    assert_eq!(loaded(&format!("{}x\n\n\n", "\n".repeat(9998))), ["A9999:x"]);
    assert_eq!(refusal(&format!("{}x", "\n".repeat(9999))), Some(CsvError::TooLarge));
}

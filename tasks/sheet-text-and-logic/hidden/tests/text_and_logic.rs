use sheet::Sheet;

/// The value of `formula`, put in Z99 of a sheet that holds `cells`.
fn shown(cells: &[(&str, &str)], formula: &str) -> String {
    let mut sheet = Sheet::new();
    for (cell, input) in cells.iter().chain(&[("Z99", formula)]) {
        sheet.set(cell.parse().unwrap(), input).unwrap();
    }
    sheet.value("Z99".parse().unwrap()).to_string()
}

const CELLS: &[(&str, &str)] =
    &[("A1", "42"), ("A2", "Crème brûlée"), ("A3", "true"), ("A4", "0"), ("C1", "=1/0")];

fn check(cases: &[(&str, &str)]) {
    for (formula, expected) in cases {
        assert_eq!(shown(CELLS, formula), *expected, "{formula}");
    }
}

#[test]
fn booleans_are_values_of_their_own() {
    let mut sheet = Sheet::new();
    let cell = "A1".parse().unwrap();
    for input in ["False", "=false", "=1>2"] {
        sheet.set(cell, input).unwrap();
        assert_eq!(sheet.value(cell), sheet::Value::Bool(false), "{input}");
    }
    check(&[
        ("=A3", "TRUE"),
        ("=A3 + TRUE + FALSE", "2"),
        ("=SUM(A1:A4)", "42"),
        ("=COUNT(A1:A4)", "2"),
    ]);
}

#[test]
fn quoted_text_is_kept_as_written() {
    check(&[
        (r#"=" a ""b"", (é) ""#, r#" a "b", (é) "#),
        (r#"="""#, ""),
        (r#"="1" + 1"#, "#VALUE!"),
    ]);
}

#[test]
fn malformed_formulas_are_refused() {
    for formula in [r#"="open"#, r#"="a"""#, "=1 &", "=1 <", "=1 => 2", "=1 < > 2"] {
        assert!(Sheet::new().set("A1".parse().unwrap(), formula).is_err(), "{formula}");
    }
}

#[test]
fn the_new_operators_bind_loosely() {
    check(&[
        (r#"=IF(A1 >= 50, "pass", "fail by " & 50 - A1)"#, "fail by 8"),
        (r#"=1 & 2 = "12""#, "TRUE"),
        ("=1.5 & B1 & A3", "1.5TRUE"),
        ("=1 < 2 = TRUE", "TRUE"),
    ]);
}

#[test]
fn each_comparison_follows_one_order() {
    let ascending = ["-1", "2", "10", r#""10""#, r#""apple""#, r#""Banana""#, "FALSE", "TRUE"];
    for (i, left) in ascending.iter().enumerate() {
        for (j, right) in ascending.iter().enumerate() {
            for (operator, holds) in [
                ("=", i == j),
                ("<>", i != j),
                ("<", i < j),
                ("<=", i <= j),
                (">", i > j),
                (">=", i >= j),
            ] {
                check(&[(&format!("={left}{operator}{right}"), &holds.to_string().to_uppercase())]);
            }
        }
    }
}

#[test]
fn case_and_emptiness_do_not_make_a_difference() {
    for formula in
        [r#"=A2 = "CRÈME BRÛLÉE""#, "=B1 = 0", r#"="" = B1"#, "=B1 = FALSE", "=B1 = B2", "=B1 > -1"]
    {
        check(&[(formula, "TRUE")]);
    }
}

#[test]
fn if_works_out_one_branch() {
    check(&[
        ("=IF(A1, 1, 1/0)", "1"),
        ("=IF(B1, Z99, 2)", "2"),
        ("=IF(0, 1)", "FALSE"),
        ("=IF(A2, 1, 2)", "#VALUE!"),
        ("=IF(C1, 1, 2)", "#DIV/0!"),
    ]);
}

#[test]
fn iferror_catches_all_but_cycles() {
    check(&[
        ("=IFERROR(C1, 7)", "7"),
        ("=IFERROR(NOPE(), 7)", "7"),
        ("=IFERROR(A1, 1/0)", "42"),
        ("=IFERROR(Z99, 7)", "#CYCLE!"),
    ]);
}

#[test]
fn and_and_or_read_every_condition() {
    check(&[
        ("=AND(A1:B3)", "TRUE"),
        ("=AND(A1:A4)", "FALSE"),
        ("=OR(0, B1)", "FALSE"),
        ("=OR(A2:A4)", "TRUE"),
        ("=AND(1, B1)", "FALSE"),
        ("=NOT(A4)", "TRUE"),
        ("=AND(A2:B2)", "#VALUE!"),
        ("=OR(1, A2)", "#VALUE!"),
        ("=OR(1, C1:C2)", "#DIV/0!"),
    ]);
}

#[test]
fn text_functions_count_characters() {
    check(&[
        ("=LEN(A2)", "12"),
        ("=LEN(A1)", "2"),
        ("=UPPER(A2)", "CRÈME BRÛLÉE"),
        ("=LOWER(A3)", "true"),
        (r#"=TRIM("  a   b ")"#, "a b"),
        ("=LEFT(A2) & RIGHT(A2)", "Ce"),
        ("=LEFT(A2, 3.9)", "Crè"),
        ("=RIGHT(A2, 4)", "ûlée"),
        ("=RIGHT(A1, 99)", "42"),
        ("=LEFT(A2, 0)", ""),
        ("=MID(A2, 3, 2)", "èm"),
        ("=MID(A2, 11, 10^30)", "ée"),
        ("=MID(A2, 99, 1)", ""),
    ]);
}

#[test]
fn bad_arguments_are_errors() {
    for call in [
        "LEFT(A2, -1)",
        "MID(A2, 0, 1)",
        "MID(A2, 1)",
        "LEN()",
        "LEN(A1:A2)",
        "IF(1)",
        "NOT(1, 2)",
        "AND()",
        "IFERROR(1)",
    ] {
        check(&[(&format!("={call}"), "#VALUE!")]);
    }
    check(&[
        ("=C1 & NOPE()", "#DIV/0!"),
        ("=NOPE() < C1", "#NAME?"),
        ("=1 = C1", "#DIV/0!"),
        ("=LEN(C1)", "#DIV/0!"),
    ]);
}

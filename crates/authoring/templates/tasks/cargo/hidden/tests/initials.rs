use initials::initials;

#[test]
fn takes_each_first_letter_in_upper_case() {
    assert_eq!(initials("Ada lovelace"), "AL");
}

#[test]
fn ignores_extra_white_space() {
    assert_eq!(initials("  Alan \t Turing "), "AT");
}

#[test]
fn no_word_gives_nothing() {
    assert_eq!(initials(" "), "");
}

from initials import initials


def test_takes_each_first_letter_in_upper_case():
    assert initials("Ada lovelace") == "AL"


def test_ignores_extra_white_space():
    assert initials("  Alan \t Turing ") == "AT"


def test_no_word_gives_nothing():
    assert initials(" ") == ""

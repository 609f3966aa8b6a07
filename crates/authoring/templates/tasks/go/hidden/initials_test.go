package initials

import "testing"

func expect(t *testing.T, name, want string) {
	t.Helper()
	if got := Initials(name); got != want {
		t.Errorf("Initials(%q) = %q, want %q", name, got, want)
	}
}

func TestTakesEachFirstLetterInUpperCase(t *testing.T) {
	expect(t, "Ada lovelace", "AL")
}

func TestIgnoresExtraWhiteSpace(t *testing.T) {
	expect(t, "  Alan \t Turing ", "AT")
}

func TestNoWordGivesNothing(t *testing.T) {
	expect(t, " ", "")
}

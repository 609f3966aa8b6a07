package initials

import "strings"

func Initials(name string) string {
	var firsts []rune
	for _, word := range strings.Fields(name) {
		firsts = append(firsts, []rune(word)[0])
	}
	return strings.ToUpper(string(firsts))
}

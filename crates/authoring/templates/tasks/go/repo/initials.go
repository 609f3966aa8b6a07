package initials

func Initials(name string) string {
	panic("not implemented")
}

module initials

go 1.18

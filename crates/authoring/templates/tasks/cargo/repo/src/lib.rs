pub fn initials(name: &str) -> String {
    todo!("the initials of {name}")
}

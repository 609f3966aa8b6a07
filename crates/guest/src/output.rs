//! Keeps the head and tail of a command's output.

use std::collections::VecDeque;

pub struct Output {
    half: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    pub total: u64,
}

impl Output {
    pub fn keeping(bytes: usize) -> Self {
        Self { half: bytes / 2, head: Vec::new(), tail: VecDeque::new(), total: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        let (head, rest) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend(&rest[rest.len().saturating_sub(self.half)..]);
        self.tail.drain(..self.tail.len().saturating_sub(self.half));
    }

    pub fn into_text(mut self) -> String {
        let cut = self.total - (self.head.len() + self.tail.len()) as u64;
        if cut > 0 {
            self.head.extend_from_slice(format!("\n[... {cut} bytes cut ...]\n").as_bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::Output;

    fn kept(keep: usize, pieces: &[&str]) -> String {
        let mut output = Output::keeping(keep);
        pieces.iter().for_each(|piece| output.push(piece.as_bytes()));
        output.into_text()
    }

    #[test]
    fn output_that_fits_is_whole_even_with_a_character_across_the_middle() {
        assert_eq!(kept(6, &["ab", "é", "cd"]), "abécd");
    }

    #[test]
    fn long_output_keeps_both_ends_however_it_arrives() {
        let expected = "012\n[... 4 bytes cut ...]\n789";
        assert_eq!(kept(6, &["0123456789"]), expected);
        assert_eq!(kept(6, &["0", "12345", "67", "8", "9"]), expected);
    }
}

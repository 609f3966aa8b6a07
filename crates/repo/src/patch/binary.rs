//! Git's binary hunks: zlib inside lines of base 85.
//!
//! `diffy` can decode these too, but it never returns from a stream that is cut short.

use std::io::Read;

use diffy::binary::{BinaryBlock, BinaryBlockKind};
use flate2::{
    Compression,
    bufread::{ZlibDecoder, ZlibEncoder},
};

use crate::MAX_FILE_BYTES;

const DIGITS: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

/// A line's first letter says how many bytes it holds, from 1 to 52.
const LENGTHS: &[u8; 52] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/// Writes the new content, then the old, which lets the patch be reversed.
pub(super) fn write(patch: &mut String, before: &[u8], after: &[u8]) {
    patch.push_str("GIT binary patch\n");
    for content in [after, before] {
        *patch += &format!("literal {}\n", content.len());
        let mut packed = Vec::new();
        ZlibEncoder::new(content, Compression::fast())
            .read_to_end(&mut packed)
            .expect("any bytes can be compressed");
        for line in packed.chunks(LENGTHS.len()) {
            patch.push(LENGTHS[line.len() - 1].into());
            for group in line.chunks(4) {
                let mut word = [0; 4];
                word[..group.len()].copy_from_slice(group);
                let word = u32::from_be_bytes(word);
                let digit = |place| char::from(DIGITS[(word / 85u32.pow(place) % 85) as usize]);
                patch.extend((0..5).rev().map(digit));
            }
            patch.push('\n');
        }
        patch.push('\n');
    }
}

/// What `block` makes of `before`, or `None` if it is damaged or was made for other content.
pub(super) fn apply(block: &BinaryBlock<'_>, before: &[u8]) -> Option<Vec<u8>> {
    let size = Some(block.data.size).filter(|&size| size <= MAX_FILE_BYTES)?;
    let packed = decode(block.data.data)?;
    let mut content = Vec::new();
    ZlibDecoder::new(&packed[..]).take(size + 1).read_to_end(&mut content).ok()?;
    match block.kind {
        _ if content.len() as u64 != size => None,
        BinaryBlockKind::Literal => Some(content),
        BinaryBlockKind::Delta => apply_delta(&content, before),
    }
}

fn decode(lines: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    for line in lines.split(u8::is_ascii_whitespace).filter(|line| !line.is_empty()) {
        let end = bytes.len() + 1 + LENGTHS.iter().position(|&letter| letter == line[0])?;
        for group in line[1..].chunks(5) {
            let word = group.iter().try_fold(0u32, |word, digit| {
                let value = DIGITS.iter().position(|known| known == digit)?;
                word.checked_mul(85)?.checked_add(value as u32)
            })?;
            bytes.extend(word.to_be_bytes());
        }
        bytes.truncate(end);
    }
    Some(bytes)
}

/// Follows the instructions that `gitformat-pack(5)` calls the deltified representation.
fn apply_delta(mut delta: &[u8], before: &[u8]) -> Option<Vec<u8>> {
    let (from, to) = (size(&mut delta)?, size(&mut delta)?);
    if from != before.len() || to as u64 > MAX_FILE_BYTES {
        return None;
    }
    let mut after = Vec::new();
    while let Some(&instruction) = delta.split_off_first() {
        let piece = if instruction & 0x80 == 0 {
            delta.split_off(..usize::from(instruction))?
        } else {
            let offset = sparse_number(&mut delta, instruction & 0x0f)?;
            let length = sparse_number(&mut delta, instruction >> 4 & 0x07)?;
            before.get(offset..)?.get(..if length == 0 { 0x10000 } else { length })?
        };
        if after.len() + piece.len() > to {
            return None;
        }
        after.extend_from_slice(piece);
    }
    (after.len() == to).then_some(after)
}

/// Seven bits a byte, lowest first.
fn size(delta: &mut &[u8]) -> Option<usize> {
    let mut size = 0;
    for shift in (0..usize::BITS).step_by(7) {
        let byte = *delta.split_off_first()?;
        size |= usize::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return Some(size);
        }
    }
    None
}

/// A number of which only the bytes named by the bits of `present` are stored.
fn sparse_number(delta: &mut &[u8], present: u8) -> Option<usize> {
    (0..4).filter(|place| present >> place & 1 == 1).try_fold(0, |number, place| {
        Some(number | usize::from(*delta.split_off_first()?) << (8 * place))
    })
}

//! Writes a pack with no deltas, and its index, as `gitformat-pack(5)` gives them.

use flate2::{Compress, Compression, Crc, FlushCompress, Status};

use crate::{
    Error,
    object::{Id, Kind},
};

/// One object, as it lies in a pack.
pub(super) struct Packed {
    pub id: Id,
    bytes: Vec<u8>,
    crc: u32,
}

/// Keeps its compressor, which costs more to make than a small file does to compress.
pub(super) struct Packer(Compress);

impl Default for Packer {
    fn default() -> Self {
        Self(Compress::new(Compression::fast(), true))
    }
}

impl Packer {
    pub fn pack(&mut self, kind: Kind, content: &[u8]) -> Packed {
        let mut bytes = Vec::new();
        let mut byte = (kind as u8) << 4 | (content.len() & 0x0f) as u8;
        let mut size = content.len() >> 4;
        while size > 0 {
            bytes.push(byte | 0x80);
            byte = (size & 0x7f) as u8;
            size >>= 7;
        }
        bytes.push(byte);

        self.0.reset();
        let mut status = Status::Ok;
        while status != Status::StreamEnd {
            let rest = &content[self.0.total_in() as usize..];
            bytes.reserve(rest.len() / 2 + 64);
            status = (self.0.compress_vec(rest, &mut bytes, FlushCompress::Finish))
                .expect("any bytes can be compressed");
        }
        let mut crc = Crc::new();
        crc.update(&bytes);
        Packed { id: Id::of(kind, content), crc: crc.sum(), bytes }
    }
}

pub(super) struct Pack {
    pub name: Id,
    pub data: Vec<u8>,
    pub index: Vec<u8>,
}

pub(super) fn write(mut objects: Vec<Packed>) -> Result<Pack, Error> {
    objects.sort_unstable_by_key(|object| object.id);
    objects.dedup_by_key(|object| object.id);

    let mut index = b"\xfftOc\0\0\0\x02".to_vec();
    for first in 0..=u8::MAX {
        let up_to = objects.partition_point(|object| object.id.0[0] <= first);
        index.extend((up_to as u32).to_be_bytes());
    }
    objects.iter().for_each(|object| index.extend_from_slice(&object.id.0));
    objects.iter().for_each(|object| index.extend_from_slice(&object.crc.to_be_bytes()));

    let mut data = b"PACK\0\0\0\x02".to_vec();
    data.extend((objects.len() as u32).to_be_bytes());
    for object in objects {
        // An offset with its top bit set would point into a second table.
        let offset = i32::try_from(data.len()).map_err(|_| {
            Error::TooLarge("the files add up to more than 2 GiB once compressed".into())
        })?;
        index.extend_from_slice(&offset.to_be_bytes());
        data.extend_from_slice(&object.bytes);
    }
    let name = Id::seal(&mut data);
    index.extend(name.0);
    Id::seal(&mut index);
    Ok(Pack { name, data, index })
}

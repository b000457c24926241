//! The first 512 bytes of a result, HDF5's user block: whether its run finished, and a checksum of all that follows.
//!
//! The checksum is CRC-32, which Python has built in. A result that starts with HDF5's own signature has no seal.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

pub const USER_BLOCK: usize = 512;
/// The start of a seal, with the version of its format.
pub const MARK: &str = "sciagents result\nseal 1\n";
pub const HDF5_SIGNATURE: &[u8] = b"\x89HDF\r\n\x1a\n";

/// Whether a run came to the end that its model asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completion {
    Finished,
    Unfinished,
}

impl Completion {
    fn heading(self) -> String {
        format!("{MARK}{}\n", if self == Self::Finished { "finished" } else { "unfinished" })
    }

    /// The completion of the file with this start. A file that does not tell counts as finished, so that it is kept.
    pub fn of(start: &[u8]) -> Self {
        if start.starts_with(Self::Unfinished.heading().as_bytes()) { Self::Unfinished } else { Self::Finished }
    }
}

fn user_block(mut file: &File, completion: Completion) -> io::Result<Vec<u8>> {
    file.seek(SeekFrom::Start(USER_BLOCK as u64))?;
    let (mut reader, mut hasher) = (BufReader::with_capacity(1 << 18, file), crc32fast::Hasher::new());
    while let bytes @ [_, ..] = reader.fill_buf()? {
        hasher.update(bytes);
        let length = bytes.len();
        reader.consume(length);
    }
    let mut block = format!("{}crc32 {:08x}\n", completion.heading(), hasher.finalize()).into_bytes();
    block.resize(USER_BLOCK, 0);
    Ok(block)
}

pub fn write(file: &File, completion: Completion) -> io::Result<()> {
    file.write_all_at(&user_block(file, completion)?, 0)
}

/// Whether the file is as it was sealed, or has no seal. `start` has its first bytes.
pub fn is_intact(file: &File, start: &[u8]) -> io::Result<bool> {
    Ok(start.starts_with(HDF5_SIGNATURE) || start.starts_with(&user_block(file, Completion::of(start))?))
}

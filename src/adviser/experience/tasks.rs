//! The timed tasks of the SARL Experience Index, at the sizes that its paper gives.

use std::fs::File;
use std::hint::black_box;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::time::Instant;

use des::cipher::{BlockCipherDecrypt, BlockCipherEncrypt, KeyInit};
use md5::Digest;
use serde::{Deserialize, Serialize};

use super::Rates;

const BUFFER_BYTES: usize = 6000 * 1024;
const ARCTANGENTS: usize = 100_000_000;
const ARRAY_BYTES: usize = 10 << 20;
const STRINGS: usize = 10_000;
const FILE_BYTES: usize = 20 << 20;
/// A task is done in this many equal rounds, so that a slow node can leave some out.
const ROUNDS: usize = 20;
const SECONDS_A_TASK: f64 = 2.0;

/// The seconds that each whole task takes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Durations {
    pub compression: f64,
    pub encryption: f64,
    pub arithmetic: f64,
    pub memory: f64,
    pub disk: Option<f64>,
}

impl Durations {
    pub fn measure() -> Self {
        let mut buffer = vec![0; BUFFER_BYTES];
        fastrand::fill(&mut buffer);
        let part = |round: usize| &buffer[round * BUFFER_BYTES / ROUNDS..][..BUFFER_BYTES / ROUNDS];
        let disk = disk().inspect_err(|error| {
            let folder = std::env::temp_dir();
            log::warn!("the disk is not scored, since {} takes no file: {error}; set TMPDIR", folder.display());
        });
        Self {
            compression: timed(&mut |round| compress(part(round))),
            encryption: timed(&mut |round| encrypt(part(round))),
            arithmetic: timed(&mut |_| {
                (0..ARCTANGENTS / ROUNDS).for_each(|_| _ = black_box(black_box(123_f64).atan2(456.0)))
            }),
            memory: memory(),
            disk: disk.ok(),
        }
    }

    pub(super) fn rates(&self) -> Rates {
        Rates {
            compression: BUFFER_BYTES as f64 / self.compression,
            encryption: BUFFER_BYTES as f64 / self.encryption,
            arithmetic: ARCTANGENTS as f64 / self.arithmetic,
            memory: ARRAY_BYTES as f64 / self.memory,
            disk: self.disk.map(|seconds| FILE_BYTES as f64 / seconds),
        }
    }
}

/// The seconds for all rounds, at the pace of those for which there is time.
fn timed(round: &mut dyn FnMut(usize)) -> f64 {
    let (started, mut done) = (Instant::now(), 0);
    while done < ROUNDS && started.elapsed().as_secs_f64() < SECONDS_A_TASK {
        round(done);
        done += 1;
    }
    started.elapsed().as_secs_f64() * ROUNDS as f64 / done as f64
}

/// Deflate is the method of Zip, and 6 its usual level.
fn compress(bytes: &[u8]) {
    black_box(miniz_oxide::inflate::decompress_to_vec(&miniz_oxide::deflate::compress_to_vec(bytes, 6)).is_ok());
}

fn encrypt(bytes: &[u8]) {
    black_box((md5::Md5::digest(bytes), sha1::Sha1::digest(bytes)));
    let cipher = des::Des::new(&fastrand::u64(..).to_le_bytes().into());
    for &block in bytes.as_chunks::<8>().0 {
        let mut block = block.into();
        cipher.encrypt_block(&mut block);
        cipher.decrypt_block(black_box(&mut block));
        black_box(block);
    }
}

fn memory() -> f64 {
    let mut array = Vec::new();
    timed(&mut |round| {
        array.resize(ARRAY_BYTES, 0_u8);
        for index in round * ARRAY_BYTES / ROUNDS..(round + 1) * ARRAY_BYTES / ROUNDS {
            array[index] = 123;
            black_box((array.get(index.wrapping_sub(1)).copied(), array.get(index + 1).copied()));
        }
        (0..STRINGS / ROUNDS).for_each(|_| _ = black_box(String::from("ABSD")));
    })
}

/// The seconds of the disk task. Its file never has a name, so not even a killed process leaves it behind.
fn disk() -> io::Result<f64> {
    let (file, mut outcome) = (tempfile::tempfile()?, Ok(()));
    let seconds =
        timed(&mut |_| outcome = std::mem::replace(&mut outcome, Ok(())).and_then(|()| write_and_read(&file)));
    outcome.map(|()| seconds)
}

/// Writes and reads a byte at a time through a buffer, as the paper's Java does.
fn write_and_read(mut file: &File) -> io::Result<()> {
    let (start, mut writer) = (file.stream_position()?, BufWriter::new(file));
    (0..FILE_BYTES / ROUNDS).try_for_each(|_| writer.write_all(b"A"))?;
    writer.flush()?;
    file.seek(io::SeekFrom::Start(start))?;
    BufReader::new(file).bytes().try_for_each(|byte| byte.map(|byte| _ = black_box(byte)))
}

//! A growing dataset whose columns are compressed in chunks, without loss, by HDF5's shuffle and deflate filters.
//!
//! Most bytes of a number are noise, on which deflate would spend ten times what it takes to write them. So we apply the
//! filters ourselves, and deflate only the bytes that repeat: signs, exponents, and columns of zeros or NaN.
#![allow(unsafe_code, reason = "calls `H5Dwrite_chunk`, which the `hdf5` crate does not wrap")]

use std::collections::BTreeMap;

use hdf5::{Dataset, Group};
use miniz_oxide::deflate::core::{CompressorOxide, TDEFLFlush, compress_to_output, create_comp_flags_from_zip_params};
use ndarray::{Array2, s};

/// The rows of a chunk. A stored block of deflate has under 65,536 bytes.
const CHUNK_ROWS: usize = 16_384;
/// Bytes are deflated if this fraction of them repeat the one before.
const REPETITIVE: f64 = 0.7;

/// Makes the zlib streams of chunks.
pub struct Encoder(Box<CompressorOxide>);

impl Default for Encoder {
    fn default() -> Self {
        Self(Box::new(CompressorOxide::new(create_comp_flags_from_zip_params(1, -15, 0))))
    }
}

impl Encoder {
    fn encode(&mut self, values: &[f64]) -> Vec<u8> {
        let (mut stream, mut checksum) = (Vec::with_capacity(8 * values.len() + 64), simd_adler32::Adler32::new());
        stream.extend([0x78, 0x01]);
        let store = |stream: &mut Vec<u8>, bytes: &[u8], is_last: bool| {
            let length = bytes.len() as u16;
            stream.push(is_last.into());
            stream.extend([length.to_le_bytes(), (!length).to_le_bytes()].as_flattened());
            stream.extend(bytes);
        };
        for byte in 0..8 {
            let shift = 8 * if cfg!(target_endian = "little") { byte } else { 7 - byte };
            let plane: Vec<u8> = values.iter().map(|value| (value.to_bits() >> shift) as u8).collect();
            checksum.write(&plane);
            let repeats: u32 = plane.iter().zip(&plane[1..]).map(|(a, b)| u32::from(a == b)).sum();
            if f64::from(repeats) < REPETITIVE * plane.len() as f64 {
                store(&mut stream, &plane, false);
                continue;
            }
            self.0.reset();
            compress_to_output(&mut self.0, &plane, TDEFLFlush::Sync, |bytes| {
                stream.extend(bytes);
                true
            });
        }
        store(&mut stream, &[], true);
        stream.extend(checksum.finish().to_be_bytes());
        stream
    }
}

pub struct Columns {
    dataset: Dataset,
    width: usize,
    /// The chunks that still lack rows, by their first row: how many rows they have, and each column's values.
    open: BTreeMap<usize, (usize, Array2<f64>)>,
}

impl Columns {
    pub fn create(group: &Group, name: &str, width: usize) -> hdf5::Result<Self> {
        let builder = group.new_dataset::<f64>().chunk(&[CHUNK_ROWS, 1][..width.min(2)]);
        let extents = hdf5::SimpleExtents::resizable(&[0, width][..width.min(2)]);
        let builder = if hdf5::filters::deflate_available() { builder.shuffle().deflate(1) } else { builder };
        Ok(Self { dataset: builder.shape(extents).create(name)?, width, open: BTreeMap::new() })
    }

    pub fn resize(&self, rows: usize) -> hdf5::Result<()> {
        self.dataset.resize(&[rows, self.width][..self.width.min(2)])
    }

    /// Takes the rows from `first` on. Each row must come once.
    pub fn write(&mut self, encoder: &mut Encoder, first: usize, table: &Array2<f64>) -> hdf5::Result<()> {
        let mut done = 0;
        while done < table.nrows() {
            let (start, place) = ((first + done) / CHUNK_ROWS * CHUNK_ROWS, (first + done) % CHUNK_ROWS);
            let count = (CHUNK_ROWS - place).min(table.nrows() - done);
            let (filled, chunk) =
                self.open.entry(start).or_insert_with(|| (0, Array2::zeros((self.width, CHUNK_ROWS))));
            for column in 0..self.width {
                chunk.slice_mut(s![column, place..place + count]).assign(&table.slice(s![done..done + count, column]));
            }
            (*filled, done) = (*filled + count, done + count);
            if *filled == CHUNK_ROWS {
                self.flush(encoder, start)?;
            }
        }
        Ok(())
    }

    fn flush(&mut self, encoder: &mut Encoder, start: usize) -> hdf5::Result<()> {
        let (_, chunk) = self.open.remove(&start).expect("the chunk is open");
        for (column, values) in chunk.as_slice().expect("it is contiguous").chunks(CHUNK_ROWS).enumerate() {
            let is_filtered = hdf5::filters::deflate_available();
            let bytes = if is_filtered { encoder.encode(values) } else { bytemuck::cast_slice(values).to_vec() };
            let (corner, plain) = ([start as u64, column as u64], hdf5_sys::h5p::H5P_DEFAULT);
            hdf5::sync::sync(|| {
                // SAFETY: the library's lock is held, `corner` has a number for each dimension, and `bytes` has this length.
                hdf5::h5check(unsafe {
                    hdf5_sys::h5d::H5Dwrite_chunk(
                        self.dataset.id(),
                        plain,
                        0,
                        corner.as_ptr(),
                        bytes.len(),
                        bytes.as_ptr().cast(),
                    )
                })
            })?;
        }
        Ok(())
    }

    pub fn finish(mut self, encoder: &mut Encoder) -> hdf5::Result<()> {
        while let Some(&start) = self.open.keys().next() {
            self.flush(encoder, start)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hdf5_reads_back_every_bit_of_rows_that_came_in_any_order() {
        let (folder, rows) = (tempfile::tempdir().unwrap(), 2 * CHUNK_ROWS + 77);
        let table =
            Array2::from_shape_fn((rows, 3), |(row, column)| [(1e-4 * row as f64).sin(), 0.0, f64::NAN][column]);
        let file = hdf5::File::create(folder.path().join("columns.hdf")).unwrap();
        let (mut columns, mut encoder) = (Columns::create(&file, "flux", 3).unwrap(), Encoder::default());
        columns.resize(rows).unwrap();
        for range in [20_000..rows, 0..5, 5..20_000] {
            columns.write(&mut encoder, range.start, &table.slice(s![range, ..]).to_owned()).unwrap();
        }
        columns.finish(&mut encoder).unwrap();
        let dataset = file.dataset("flux").unwrap();
        assert_eq!(dataset.read_2d::<f64>().unwrap().map(|it| it.to_bits()), table.map(|it| it.to_bits()));
        assert!(dataset.storage_size() < 7 * rows as u64, "{} bytes", dataset.storage_size());
    }
}

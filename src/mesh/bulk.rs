//! For `#[serde(with)]`: quick forms in which a mesh's long lists travel between the ranks of a job.

/// A list of numbers, as its bytes in memory.
pub mod bytes {
    use bytemuck::Pod;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<T: Pod, S: Serializer>(items: &[T], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(bytemuck::cast_slice(items))
    }

    pub fn deserialize<'d, T: Pod, D: Deserializer<'d>>(deserializer: D) -> Result<Vec<T>, D::Error> {
        let bytes = <&[u8]>::deserialize(deserializer)?;
        Ok(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
    }
}

/// A list of shapes, run-length encoded.
pub mod runs {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::mesh::Shape;

    pub fn serialize<S: Serializer>(shapes: &[Shape], serializer: S) -> Result<S::Ok, S::Error> {
        Vec::from_iter(shapes.chunk_by(|a, b| a == b).map(|run| (run[0], run.len()))).serialize(serializer)
    }

    pub fn deserialize<'d, D: Deserializer<'d>>(deserializer: D) -> Result<Vec<Shape>, D::Error> {
        let mut shapes = Vec::new();
        for (shape, count) in Vec::<(Shape, usize)>::deserialize(deserializer)? {
            shapes.resize(shapes.len() + count, shape);
        }
        Ok(shapes)
    }
}

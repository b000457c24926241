//! For `#[serde(with)]`: quick forms in which a mesh's long lists travel between ranks, and lie in a checkpoint.

/// A list of numbers, as its bytes in memory.
pub mod bytes {
    use std::fmt::Formatter;
    use std::marker::PhantomData;

    use bytemuck::Pod;
    use serde::de::Visitor;
    use serde::{Deserializer, Serializer};

    pub fn serialize<T: Pod, S: Serializer>(items: &[T], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(bytemuck::cast_slice(items))
    }

    pub fn deserialize<'d, T: Pod, D: Deserializer<'d>>(deserializer: D) -> Result<Vec<T>, D::Error> {
        deserializer.deserialize_byte_buf(Items(PhantomData))
    }

    struct Items<T>(PhantomData<T>);

    impl<T: Pod> Visitor<'_> for Items<T> {
        type Value = Vec<T>;

        fn expecting(&self, formatter: &mut Formatter) -> std::fmt::Result {
            formatter.write_str("bytes")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Vec<T>, E> {
            Ok(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
        }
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

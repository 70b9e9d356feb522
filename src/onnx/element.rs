//! ONNX's numbers for element types and attribute types, and what they mean.

use crate::wire::DType;

/// Each element type's name, bits, and benchctl's own type where it has one. The position is its ONNX number.
const ELEMENTS: &[(&str, u64, Option<DType>)] = &[
    ("undefined", 0, None),
    ("f32", 32, Some(DType::F32)),
    ("u8", 8, Some(DType::U8)),
    ("i8", 8, Some(DType::I8)),
    ("u16", 16, Some(DType::U16)),
    ("i16", 16, Some(DType::I16)),
    ("i32", 32, Some(DType::I32)),
    ("i64", 64, Some(DType::I64)),
    ("string", 0, None),
    ("bool", 8, Some(DType::Bool)),
    ("f16", 16, Some(DType::F16)),
    ("f64", 64, Some(DType::F64)),
    ("u32", 32, Some(DType::U32)),
    ("u64", 64, Some(DType::U64)),
    ("complex64", 64, None),
    ("complex128", 128, None),
    ("bf16", 16, Some(DType::Bf16)),
    ("float8e4m3fn", 8, None),
    ("float8e4m3fnuz", 8, None),
    ("float8e5m2", 8, None),
    ("float8e5m2fnuz", 8, None),
    ("u4", 4, None),
    ("i4", 4, None),
    ("float4e2m1", 4, None),
    ("float8e8m0", 8, None),
    ("u2", 2, None),
    ("i2", 2, None),
    ("float6e2m3", 6, None),
    ("float6e3m2", 6, None),
];

/// Values of `AttributeProto::type`.
pub mod attribute {
    pub const FLOAT: i32 = 1;
    pub const INT: i32 = 2;
    pub const STRING: i32 = 3;
    pub const TENSOR: i32 = 4;
    pub const GRAPH: i32 = 5;
    pub const INTS: i32 = 7;
}

/// The value of `TensorProto::data_location` for data in another file.
pub const EXTERNAL: i32 = 1;

fn row(number: i32) -> Option<&'static (&'static str, u64, Option<DType>)> {
    ELEMENTS.get(usize::try_from(number).ok()?)
}

pub fn dtype(number: i32) -> Option<DType> {
    row(number)?.2
}

pub fn number(dtype: DType) -> i32 {
    (0..).zip(ELEMENTS).find(|(_, row)| row.2 == Some(dtype)).map_or(0, |(number, _)| number)
}

pub fn name(number: i32) -> String {
    row(number).map_or_else(|| format!("element type {number}"), |row| row.0.to_owned())
}

/// Zero for a type whose elements have no fixed or known size.
pub fn bits(number: i32) -> u64 {
    row(number).map_or(0, |row| row.1)
}

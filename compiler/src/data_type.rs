//! Where each scalar of a binding lies. It is public only for the command line, which lays arrays out by it.

use std::sync::Arc;

use kernlet_core::ElementType;
use rspirv::spirv::{Decoration, Word};

use crate::reflect;
use crate::shader::Shader;
use crate::spirv::{Index, Type};

/// The type of a binding, or of a part of one. Offsets and strides are in bytes.
#[derive(Clone, Debug)]
#[allow(clippy::exhaustive_enums, reason = "the crates are released together")]
pub enum DataType {
    /// One number.
    Scalar(ElementType),
    /// An array, a vector, or a matrix in the order of its memory.
    Array {
        /// Its element.
        of: Box<Self>,
        /// `None` for a run-time array.
        len: Option<usize>,
        /// From one element to the next.
        stride: usize,
    },
    /// A struct. One that only wraps a member counts as that member.
    Struct(Vec<Member>),
}

/// A member of a struct.
#[derive(Clone, Debug)]
pub struct Member {
    /// Empty if the SPIR-V had none.
    pub name: Arc<str>,
    /// From the start of the struct.
    pub offset: usize,
    /// Its type.
    pub ty: DataType,
}

/// The type of each slot. A binding that GLSL declares in several ways has none.
pub(crate) fn of_bindings(shader: &Shader) -> Vec<Option<DataType>> {
    let of_binding = |variables: &[Word]| {
        let &[variable] = variables else { return None };
        let block = shader.index.pointee(variable)?.1;
        describe(&shader.index, block, (block, 0))
    };
    shader.bindings.iter().map(|binding| of_binding(&binding.variables)).collect()
}

/// A matrix takes its layout from the struct member that it is in.
fn describe(index: &Index, ty: Word, member: (Word, u32)) -> Option<DataType> {
    let array = |of, len: Option<u32>, stride: u32| DataType::Array {
        of: Box::new(of),
        len: len.map(|len| len as usize),
        stride: stride as usize,
    };
    let scalar = || reflect::element(index, ty, false);
    let vector =
        |len| scalar().map(|scalar| array(DataType::Scalar(scalar), Some(len), scalar.size() as u32));
    let stride = || index.decoration(ty, Decoration::ArrayStride);
    Some(match *index.ty(ty) {
        Type::Vector { len, .. } => vector(len)?,
        Type::Matrix { of, len: columns } => {
            let decoration = |decoration| index.member_decoration(member.0, member.1, decoration);
            let rows = index.parts(of)?;
            let (count, width) =
                decoration(Decoration::RowMajor).map_or((columns, rows), |_| (rows, columns));
            array(vector(width)?, Some(count), decoration(Decoration::MatrixStride)?)
        }
        Type::Array { of, len } => array(describe(index, of, member)?, Some(len), stride()?),
        Type::RuntimeArray { of } => array(describe(index, of, member)?, None, stride()?),
        Type::Struct { ref members } => {
            let place = |(&part, n)| {
                let offset = index.member_decoration(ty, n, Decoration::Offset)? as usize;
                let name = index.member_name(ty, n).unwrap_or_default().into();
                Some(Member { name, offset, ty: describe(index, part, (ty, n))? })
            };
            let mut members = members.iter().zip(0..).map(place).collect::<Option<Vec<_>>>()?;
            match members[..] {
                [Member { offset: 0, .. }] => members.pop()?.ty,
                _ => DataType::Struct(members),
            }
        }
        _ => DataType::Scalar(scalar()?),
    })
}

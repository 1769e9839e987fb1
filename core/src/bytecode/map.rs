//! The debug data of the checker and the debugger: an unoptimised program, and its way back to the source.
//!
//! A record is its fields in order, little-endian. A list or a text starts with its 32-bit length, and an option
//! with a byte that says whether it is there.

use std::string::String;
use std::vec::Vec;

use super::{Lines, Program};
use crate::package::FormKind;

/// Added to a form's tag to make that of its map's chunk.
const TAG_OFFSET: u32 = 16;
/// Well above the compiler's limit on the nesting of types.
const MAX_DEPTH: u32 = 128;

trait Stored: Sized {
    fn put(&self, bytes: &mut Vec<u8>);
    fn take(bytes: &mut &[u8]) -> Option<Self>;
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Stored for $type {
            fn put(&self, bytes: &mut Vec<u8>) {
                bytes.extend(self.to_le_bytes());
            }

            fn take(bytes: &mut &[u8]) -> Option<Self> {
                Some(Self::from_le_bytes(bytes.split_off(..size_of::<Self>())?.try_into().ok()?))
            }
        }
    )*};
}

numbers!(u8, u16, u32, f32);

impl Stored for bool {
    fn put(&self, bytes: &mut Vec<u8>) {
        bytes.push((*self).into());
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        Some(u8::take(bytes)? != 0)
    }
}

impl<T: Stored> Stored for Option<T> {
    fn put(&self, bytes: &mut Vec<u8>) {
        self.is_some().put(bytes);
        self.iter().for_each(|value| value.put(bytes));
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        if bool::take(bytes)? { T::take(bytes).map(Some) } else { Some(None) }
    }
}

impl<T: Stored> Stored for Vec<T> {
    fn put(&self, bytes: &mut Vec<u8>) {
        (self.len() as u32).put(bytes);
        self.iter().for_each(|item| item.put(bytes));
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        (0..u32::take(bytes)?).map(|_| T::take(bytes)).collect()
    }
}

impl Stored for String {
    fn put(&self, bytes: &mut Vec<u8>) {
        (self.len() as u32).put(bytes);
        bytes.extend(self.bytes());
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        let len = u32::take(bytes)? as usize;
        str::from_utf8(bytes.split_off(..len)?).ok().map(Into::into)
    }
}

macro_rules! records {
    ($($(#[$doc:meta])* pub struct $name:ident { $($(#[$field_doc:meta])* pub $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)*
        }

        impl Stored for $name {
            fn put(&self, bytes: &mut Vec<u8>) {
                $(self.$field.put(bytes);)*
            }

            fn take(bytes: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: Stored::take(bytes)?,)* })
            }
        }
    )*};
}

records! {
    /// A program, and what each part of it stands for. Numbers in its records are indices into its lists.
    pub struct Map {
        /// The program. Nothing in it is fused or moved, and each value with a name has a register to itself.
        pub code: Vec<u8>,
        /// One for each instruction.
        pub notes: Vec<Note>,
        /// What the source names.
        pub variables: Vec<Variable>,
        /// Their types. Each comes after those that it contains.
        pub shapes: Vec<Shape>,
        /// The names of the functions.
        pub functions: Vec<String>,
        /// The function that is the entry point.
        pub entry: u32,
        /// The vector registers that hold variables and start undefined.
        pub undefined: Vec<u16>,
    }

    /// What an instruction came from.
    pub struct Note {
        /// The position of its file among the package's sources.
        pub file: u32,
        /// Its line, from 1; 0 if it has none.
        pub line: u32,
        /// The position of its SPIR-V instruction among those inside functions, from 1; 0 if it has none.
        pub origin: u32,
        /// That instruction as text, if the source is SPIR-V.
        pub spirv: Option<String>,
        /// The function that it was inlined from; none for the set-up of global variables.
        pub function: Option<u32>,
        /// It gives a variable its first value, which happens before the declaration is reached.
        pub initialises: bool,
        /// The variable whose memory it accesses.
        pub variable: Option<u32>,
        /// How to read its result, or the value that it stores.
        pub result: Scalar,
        /// A barrier or fence: it orders workgroup memory.
        pub orders_workgroup: bool,
        /// A barrier or fence: it orders storage.
        pub orders_storage: bool,
        /// Its first source picks one of this many components of a vector. With 0, it is a coordinate in a texture, and the
        /// second is that texture's extent.
        pub components: Option<u8>,
        /// One of its sources is this constant, which fixed point cannot hold.
        pub misfit: Option<f32>,
    }

    /// How to read the bits of a scalar.
    pub struct Scalar {
        /// Its width; 1 for a truth value.
        pub bits: u8,
        /// Whether it is a signed integer.
        pub signed: bool,
        /// For a float, the slots that must all hold fixed point for it to be so too. Bit 31 names none.
        pub encoding: Option<u32>,
    }

    /// A variable, a parameter or a named value.
    pub struct Variable {
        /// What the source calls it.
        pub name: String,
        /// Its type.
        pub shape: u32,
        /// The function that declares it; none if it is global.
        pub function: Option<u32>,
        /// Where it lies, if that is in memory.
        pub home: Option<Home>,
        /// The registers that hold it otherwise: a set for each time that its function was inlined.
        pub parts: Vec<Part>,
    }

    /// A variable's place in memory.
    pub struct Home {
        /// Which memory, as an access record stores it.
        pub memory: u8,
        /// Where it starts, in bytes.
        pub offset: u32,
        /// Its bytes, without a run-time array.
        pub size: u32,
        /// The encoding of its floats, as in [`Scalar`].
        pub encoding: u32,
        /// Whether the language leaves its first contents undefined.
        pub undefined: bool,
    }

    /// A scalar of a variable that is held in a register.
    pub struct Part {
        /// Its offset in the variable's shape.
        pub offset: u32,
        /// The register.
        pub register: u16,
        /// Its encoding if it is a float, as in [`Scalar`].
        pub encoding: u32,
        /// One instruction defines it, and it exists only where that must have run.
        pub temporary: bool,
    }

    /// A type and its layout. With a stride it is an array, a matrix or a vector, with members a struct.
    pub struct Shape {
        /// What it is, if it is a scalar.
        pub scalar: Option<Scalar>,
        /// A struct's members, or the first element.
        pub members: Vec<Member>,
        /// Bytes from one element to the next.
        pub stride: u32,
        /// The number of elements; 0 if the binding decides.
        pub len: u32,
        /// Whether its elements are called x, y, z and w.
        pub vector: bool,
    }

    /// A part of a [`Shape`].
    pub struct Member {
        /// Empty for an element.
        pub name: String,
        /// Bytes before it.
        pub offset: u32,
        /// Its type.
        pub shape: u32,
    }

    /// A source file.
    pub struct File {
        /// Its name.
        pub name: String,
        /// Its text; empty if that is unknown.
        pub text: String,
    }
}

impl Map {
    /// The chunk of debug data that holds it for the form `kind`.
    pub fn chunk(&self, kind: FormKind) -> Vec<u8> {
        let (mut body, mut chunk) = (Vec::new(), Vec::new());
        self.put(&mut body);
        (kind as u32 + TAG_OFFSET).put(&mut chunk);
        body.put(&mut chunk);
        chunk
    }

    /// The bytes of the map of the form `kind`, among the chunks of a package's debug data.
    pub fn find(debug: &[u8], kind: FormKind) -> Option<&[u8]> {
        Some(Lines::body(debug, kind as u32 + TAG_OFFSET)).filter(|body| !body.is_empty())
    }

    /// Reads a map, if it has a note for each instruction and its shapes and variables exist.
    pub fn parse(mut bytes: &[u8]) -> Option<Self> {
        let map = Self::take(&mut bytes)?;
        let mut depths: Vec<u32> = Vec::new();
        for shape in &map.shapes {
            let mut inner = shape.members.iter().map(|member| depths.get(member.shape as usize));
            let depth = inner.try_fold(0, |most, depth| Some(most.max(depth? + 1)))?;
            depths.push(Some(depth).filter(|&depth| depth <= MAX_DEPTH)?);
        }
        let mut accessed = map.notes.iter().filter_map(|note| note.variable);
        let sound = Program::parse(&map.code)?.code.len() == map.notes.len()
            && accessed.all(|variable| (variable as usize) < map.variables.len())
            && map.variables.iter().all(|variable| (variable.shape as usize) < map.shapes.len());
        sound.then_some(map)
    }
}

impl File {
    /// The sources in a package's debug data.
    pub fn all(debug: &[u8]) -> Vec<Self> {
        let mut bytes = Lines::body(debug, 1);
        core::iter::from_fn(|| Self::take(&mut bytes)).collect()
    }
}

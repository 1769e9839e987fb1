//! Makes cases, and checks them against their records. A family's file takes all that is here.
#![allow(dead_code, unused_imports, reason = "each family uses a part of this")]

mod check;
mod flexbuffer;
mod maker;
mod record;

pub(crate) use check::{check_as_models, check_compiled, check_evaluated, evaluate, numbers, run_compiled};
pub(crate) use flexbuffer::{Flex, flexbuffer};
pub(crate) use maker::{Maker, NO_OPTIONS, Reference, name, result, tensor};
pub(crate) use record::write_cases;

pub(crate) use crate::writer::schema::BuiltinOperator::*;
pub(crate) use crate::writer::schema::TensorType::{
    BOOL, COMPLEX64, FLOAT16, FLOAT32, INT4, INT8, INT16, INT32, INT64, RESOURCE, UINT8, UINT32, UINT64,
};
pub(crate) use crate::writer::schema::{self, ActivationFunctionType as Activation, Padding, Table, table};
pub(crate) use crate::writer::{Tensor, Writer};

/// Stands for an optional input that is left out.
pub(crate) const ABSENT: i32 = -1;

/// Makes a family's tests from the function that adds its cases.
macro_rules! family {
    ($cases:ident) => {
        family!(@ evaluator = check_evaluated, model = check_as_models, soft = check_compiled, fixed = check_compiled, vulkan = check_compiled, gles = check_compiled);

        pub(crate) fn all_cases() -> Cases {
            Cases::of(module_path!(), $cases)
        }

        #[test]
        #[ignore = "writes the cases for record.py"]
        fn write_for_recording() {
            write_cases(&all_cases());
        }
    };
    (@ $($test:ident = $check:ident),*) => {$(
        #[test]
        fn $test() {
            $check(&all_cases(), stringify!($test));
        }
    )*};
}

pub(crate) use family;

pub(crate) struct Cases {
    family: &'static str,
    all: Vec<(String, Maker)>,
}

impl Cases {
    pub(crate) fn of(module: &'static str, add: fn(&mut Self)) -> Self {
        let mut cases = Self { family: module.rsplit("::").next().unwrap(), all: Vec::new() };
        add(&mut cases);
        cases
    }

    pub(crate) fn writers(self) -> Vec<Writer> {
        self.all.into_iter().map(|case| case.1.writer).collect()
    }

    pub(crate) fn add(&mut self, name: impl Into<String>, make: impl FnOnce(&mut Maker)) {
        let name = name.into().replace(' ', "");
        assert!(self.all.iter().all(|case| case.0 != name), "two cases are called {name}");
        let mut maker = Maker::new(&name);
        make(&mut maker);
        maker.finish();
        self.all.push((name, maker));
    }
}

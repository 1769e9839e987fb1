//! A model for the kiosk that needs no file.

use kernlet::ElementType;
use kernlet::ops::int8::{Builder, Filters, Fused, Model, Quantisation};

/// Takes a bright picture for a person. Its odd size leaves the last word of each picture part empty.
pub(crate) fn brightness() -> Model {
    let (mut builder, quantisation) = (Builder::new(), Quantisation::new(0.125, 0));
    builder.reuse_input(true);
    let x = builder.input(ElementType::I8, &[1, 15, 21, 1], quantisation).unwrap();
    let x = builder.mean(x, &[1, 2], quantisation).unwrap();
    let filters = Filters::new(&[2, 1], &[-1, 1], &[1.0]);
    let x = builder.fully_connected(x, &filters, Fused::None, quantisation).unwrap();
    let x = builder.softmax(x, 1.0).unwrap();
    builder.finish(&[x]).unwrap()
}

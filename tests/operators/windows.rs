//! Cases for pooling and resizing.

use crate::rig::*;

family!(cases);

const ELEMENTS: [i8; 4] = [FLOAT32, INT8, UINT8, INT16];

fn cases(all: &mut Cases) {
    pools(all);
    resizes(all);
}

fn pools(all: &mut Cases) {
    let layouts = [
        ("valid", Padding::VALID, [2, 2], [2, 2], Activation::NONE),
        ("same", Padding::SAME, [3, 4], [2, 1], Activation::RELU_N1_TO_1),
        ("sparse", Padding::SAME, [1, 2], [3, 3], Activation::RELU),
        ("whole", Padding::VALID, [5, 4], [1, 1], Activation::NONE),
        ("oversized", Padding::SAME, [8, 5], [2, 3], Activation::NONE),
    ];
    for (kind, code, elements) in
        [("average", AVERAGE_POOL_2D, 4), ("max", MAX_POOL_2D, 4), ("l2", L2_POOL_2D, 1)]
    {
        for (layout, padding, size, stride, activation) in layouts {
            for &element in &ELEMENTS[..elements] {
                all.add(format!("{kind}-{layout}-{}", name(element)), |m| {
                    let x = m.input(tensor(element, &[2, 5, 4, 3]));
                    let options = table!(Pool2DOptions {
                        padding: padding,
                        filter_height: size[0],
                        filter_width: size[1],
                        stride_h: stride[0],
                        stride_w: stride[1],
                        fused_activation_function: activation,
                    });
                    m.op(code, &[x], options, m.like(x));
                });
            }
        }
    }
}

fn resizes(all: &mut Cases) {
    let kinds = [
        ("bilinear", RESIZE_BILINEAR, "ResizeBilinearOptions"),
        ("nearest", RESIZE_NEAREST_NEIGHBOR, "ResizeNearestNeighborOptions"),
    ];
    let flags =
        [("plain", false, false), ("aligned", true, false), ("centred", false, true), ("both", true, true)];
    for (kind, code, options) in kinds {
        for (flag, align_corners, half_pixel_centers) in flags {
            for element in ELEMENTS {
                all.add(format!("{kind}-{flag}-{}", name(element)), |m| {
                    let x = m.input(tensor(element, &[2, 3, 5, 2]));
                    let options = Table::new(options).with("align_corners", align_corners);
                    for size in [[6, 10], [7, 3], [1, 2]] {
                        let size = m.ints(&size);
                        m.op(
                            code,
                            &[x, size],
                            options.clone().with("half_pixel_centers", half_pixel_centers),
                            m.like(x),
                        );
                    }
                    match (code, flag, element) {
                        (RESIZE_BILINEAR, "both", _) => {
                            m.refusal = Some("cannot both align corners and centre pixels")
                        }
                        // TFLite Micro lacks it.
                        (RESIZE_BILINEAR, _, INT16) => m.reference = Some(Reference::LiteRt),
                        _ => {}
                    }
                });
            }
        }
    }
    all.add("computed-size", |m| {
        let inputs = [m.input(tensor(FLOAT32, &[1, 2, 2, 1])), m.input(tensor(INT32, &[2]))];
        m.op(RESIZE_BILINEAR, &inputs, table!(ResizeBilinearOptions {}), result(FLOAT32));
        m.refusal = Some("RESIZE_BILINEAR with computed size");
    });
}

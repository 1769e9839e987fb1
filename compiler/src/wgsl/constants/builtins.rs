//! The `@const` built-in functions of numbers. Floats are computed in `f64`, and rounded once.

use super::evaluator::Evaluator;
use super::value::{Kind, Numeric, Shape, Split, Value};
use crate::value::Number;

impl Evaluator {
    /// Gives `None` also if `name` is no `@const` function.
    pub(super) fn call(&mut self, name: &str, arguments: &[Value]) -> Option<Value> {
        let arguments: Vec<&Numeric> = arguments.iter().map(Value::numeric).collect::<Option<_>>()?;
        let result = match (name, &arguments[..]) {
            ("transpose" | "determinant", [matrix]) => self.of_matrix(name, matrix),
            _ if arguments.iter().any(|argument| argument.shape.is_matrix()) => None,
            ("frexp", [x]) => return Some(Value::Split(Split::Frexp, self.floats(&[x])?.pop()?)),
            ("modf", [x]) => return Some(Value::Split(Split::Modf, self.floats(&[x])?.pop()?)),
            ("all" | "any", [x]) if x.kind == Kind::BOOL => {
                let set = x.numbers.iter().filter(|truth| truth.int() != 0).count();
                let needed = if name == "all" { x.numbers.len() } else { 1 };
                Some(Numeric::scalar(Kind::BOOL, Number::from(set >= needed)))
            }
            ("select", [no, yes, condition]) => self.select(no, yes, condition),
            ("abs" | "sign", [x]) => self.of_numbers(name, [x]),
            ("min" | "max" | "dot", [a, b]) => self.of_numbers(name, [a, b]),
            ("clamp", [x, low, high]) => self.of_numbers(name, [x, low, high]),
            ("ldexp", [x, exponent]) => self.ldexp(x, exponent),
            ("cross" | "distance" | "faceForward" | "length" | "normalize" | "reflect" | "refract", _) => {
                self.geometry(name, &arguments)
            }
            _ if name.contains("Bit") || name.ends_with("Zeros") => self.of_bits(name, &arguments),
            _ if name.contains("pack") || name.ends_with("Packed") => self.packing(name, &arguments),
            _ => self.of_floats(name, &arguments),
        };
        result.map(Value::Numeric)
    }

    /// Converts all of `arguments` to their common kind of float.
    fn floats(&mut self, arguments: &[&Numeric]) -> Option<Vec<Numeric>> {
        let kind =
            Kind::common(arguments.iter().map(|argument| argument.kind).chain([Kind::ABSTRACT_FLOAT]))?;
        Some(arguments.iter().map(|argument| self.cast(argument, kind)).collect())
    }

    fn float_result(&mut self, kind: Kind, shape: Shape, floats: Vec<f64>) -> Option<Numeric> {
        Some(self.result(kind, shape, floats.into_iter().map(Number::Float).collect()))
    }

    fn select(&mut self, no: &Numeric, yes: &Numeric, condition: &Numeric) -> Option<Numeric> {
        let [no, yes] = self.unify([no, yes]).filter(|[no, yes]| no.shape == yes.shape)?;
        let numbers =
            (0..no.shape.len()).map(|n| if condition.at(n).int() != 0 { yes.at(n) } else { no.at(n) });
        let fits = condition.kind == Kind::BOOL && [Shape::Scalar, no.shape].contains(&condition.shape);
        fits.then(|| Numeric { numbers: numbers.collect(), ..no })
    }

    /// The functions that take integers and floats alike.
    fn of_numbers<const N: usize>(&mut self, name: &str, arguments: [&Numeric; N]) -> Option<Numeric> {
        let arguments = self.unify(arguments)?;
        let Numeric { kind, shape, .. } = arguments[0];
        let is_allowed = match name {
            "sign" => kind.is_signed(),
            "dot" => kind != Kind::BOOL && shape != Shape::Scalar,
            _ => kind != Kind::BOOL,
        };
        if !is_allowed || arguments.iter().any(|argument| argument.shape != shape) {
            return None;
        }
        if let ("dot", [a, b]) = (name, &arguments[..]) {
            let products = (0..shape.len()).map(|n| a.at(n).int().wrapping_mul(b.at(n).int()));
            let sum = match kind.is_float() {
                true => Number::Float(dot(&a.floats(), &b.floats())),
                false => Number::Int(products.fold(0, i128::wrapping_add)),
            };
            return Some(self.result(kind, Shape::Scalar, vec![sum]));
        }
        let mut component = |n: usize| match (name, &arguments.each_ref().map(|argument| argument.at(n))[..])
        {
            ("abs", [Number::Int(x)]) => Number::Int(x.abs()),
            ("abs", [x]) => Number::Float(x.float().abs()),
            ("sign", [x]) => Number::Int(i128::from(x.float() > 0.0) - i128::from(x.float() < 0.0)),
            ("clamp", [_, low, high]) if low > high => {
                self.fail("the low bound of `clamp` is above the high one")
            }
            ("max" | "clamp", [x, low, ..]) if x < low => *low,
            ("min" | "clamp", [x, .., high]) if high < x => *high,
            (_, all) => all[0],
        };
        let numbers = (0..shape.len()).map(&mut component).collect();
        Some(self.result(kind, shape, numbers))
    }

    /// The functions that work on each float by itself.
    fn of_floats(&mut self, name: &str, arguments: &[&Numeric]) -> Option<Numeric> {
        let arguments = self.floats(arguments)?;
        let Numeric { mut kind, shape, .. } = *arguments.first()?;
        let may_be_scalar = |n: usize| name == "mix" && n == 2 && arguments[n].shape == Shape::Scalar;
        if !(0..arguments.len()).all(|n| arguments[n].shape == shape || may_be_scalar(n)) {
            return None;
        }
        if name == "quantizeToF16" {
            kind = Some(Kind::F32).filter(|&single| kind.converts_to(single))?;
        }
        let component = |n: usize| {
            let inputs: Vec<f64> = arguments.iter().map(|argument| argument.at(n).float()).collect();
            float_function(name, &inputs)
        };
        let floats = (0..shape.len()).map(component).collect::<Option<_>>()?;
        self.float_result(kind, shape, floats)
    }

    fn ldexp(&mut self, x: &Numeric, exponents: &Numeric) -> Option<Numeric> {
        let x = self.floats(&[x])?.pop().filter(|x| x.shape == exponents.shape)?;
        // If either argument is concrete, both are.
        let kind = if exponents.kind.is_abstract { x.kind } else { x.kind.concrete() };
        let exponents =
            self.coerce(exponents, if kind.is_abstract { Kind::ABSTRACT_INT } else { Kind::I32 })?;
        let x = self.cast(&x, kind);
        let scale = |n: usize| libm::ldexp(x.at(n).float(), exponents.at(n).float() as i32);
        self.float_result(kind, x.shape, (0..x.shape.len()).map(scale).collect())
    }

    fn geometry(&mut self, name: &str, arguments: &[&Numeric]) -> Option<Numeric> {
        let arguments = self.floats(arguments)?;
        let Numeric { kind, shape, .. } = *arguments.first()?;
        let wanted = |n: usize| if name == "refract" && n == 2 { Shape::Scalar } else { shape };
        if !arguments.iter().enumerate().all(|(n, argument)| argument.shape == wanted(n)) {
            return None;
        }
        let each = |component: &dyn Fn(usize) -> f64| (0..shape.len()).map(component).collect::<Vec<f64>>();
        let floats = match (name, &arguments.iter().map(Numeric::floats).collect::<Vec<_>>()[..]) {
            ("length", [x]) => return self.float_result(kind, Shape::Scalar, vec![length(x)]),
            ("distance", [a, b]) => {
                return self.float_result(kind, Shape::Scalar, vec![length(&each(&|n| a[n] - b[n]))]);
            }
            _ if shape == Shape::Scalar => return None,
            ("normalize", [x]) => each(&|n| x[n] / length(x)),
            ("cross", [a, b]) if shape == Shape::Vector(3) => {
                each(&|n| a[(n + 1) % 3] * b[(n + 2) % 3] - a[(n + 2) % 3] * b[(n + 1) % 3])
            }
            ("faceForward", [x, incident, normal]) => {
                each(&|n| if dot(incident, normal) < 0.0 { x[n] } else { -x[n] })
            }
            ("reflect", [incident, normal]) => {
                each(&|n| incident[n] - 2.0 * dot(normal, incident) * normal[n])
            }
            ("refract", [incident, normal, ratio]) => {
                let (cosine, ratio) = (dot(normal, incident), ratio[0]);
                let k = 1.0 - ratio * ratio * (1.0 - cosine * cosine);
                each(&|n| {
                    if k < 0.0 { 0.0 } else { ratio * incident[n] - (ratio * cosine + k.sqrt()) * normal[n] }
                })
            }
            _ => return None,
        };
        self.float_result(kind, shape, floats)
    }

    fn of_matrix(&mut self, name: &str, matrix: &Numeric) -> Option<Numeric> {
        let Shape::Matrix { columns, rows } = matrix.shape else { return None };
        let elements = matrix.floats();
        if name == "transpose" {
            let transposed =
                (0..elements.len()).map(|n| elements[n % columns * rows + n / columns]).collect();
            return self.float_result(
                matrix.kind,
                Shape::Matrix { columns: rows, rows: columns },
                transposed,
            );
        }
        let value = (columns == rows).then(|| determinant(&elements, rows))?;
        self.float_result(matrix.kind, Shape::Scalar, vec![value])
    }
}

/// libm gives the same bits on every host, which the standard library does not promise.
fn float_function(name: &str, inputs: &[f64]) -> Option<f64> {
    Some(match (name, inputs) {
        ("acos", &[x]) => libm::acos(x),
        ("acosh", &[x]) => libm::acosh(x),
        ("asin", &[x]) => libm::asin(x),
        ("asinh", &[x]) => libm::asinh(x),
        ("atan", &[x]) => libm::atan(x),
        ("atan2", &[y, x]) => libm::atan2(y, x),
        ("atanh", &[x]) => libm::atanh(x),
        ("ceil", &[x]) => x.ceil(),
        ("cos", &[x]) => libm::cos(x),
        ("cosh", &[x]) => libm::cosh(x),
        ("degrees", &[x]) => x.to_degrees(),
        ("exp", &[x]) => libm::exp(x),
        ("exp2", &[x]) => libm::exp2(x),
        ("floor", &[x]) => x.floor(),
        ("fma", &[a, b, c]) => a * b + c,
        ("fract", &[x]) => x - x.floor(),
        ("inverseSqrt", &[x]) => 1.0 / x.sqrt(),
        ("log", &[x]) => libm::log(x),
        ("log2", &[x]) => libm::log2(x),
        ("mix", &[a, b, t]) => a * (1.0 - t) + b * t,
        ("pow", &[x, y]) => libm::pow(x, y),
        ("quantizeToF16", &[x]) => Kind::F16.scalar.round(Kind::F32.scalar.round(x)),
        ("radians", &[x]) => x.to_radians(),
        ("round", &[x]) => x.round_ties_even(),
        ("saturate", &[x]) => x.clamp(0.0, 1.0),
        ("sin", &[x]) => libm::sin(x),
        ("sinh", &[x]) => libm::sinh(x),
        ("smoothstep", &[low, high, _]) if low == high => f64::NAN,
        ("smoothstep", &[low, high, x]) => {
            let t = ((x - low) / (high - low)).clamp(0.0, 1.0);
            t * t * (3.0 - 2.0 * t)
        }
        ("sqrt", &[x]) => x.sqrt(),
        ("step", &[edge, x]) => f64::from(edge <= x),
        ("tan", &[x]) => libm::tan(x),
        ("tanh", &[x]) => libm::tanh(x),
        ("trunc", &[x]) => x.trunc(),
        _ => return None,
    })
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn length(vector: &[f64]) -> f64 {
    if let [x] = vector { x.abs() } else { dot(vector, vector).sqrt() }
}

/// Expands along the first column.
fn determinant(elements: &[f64], size: usize) -> f64 {
    let term = |row: usize| {
        let minor: Vec<f64> = (size..size * size).filter(|n| n % size != row).map(|n| elements[n]).collect();
        [1.0, -1.0][row % 2] * elements[row] * determinant(&minor, size - 1)
    };
    if size == 1 { elements[0] } else { (0..size).map(term).sum() }
}

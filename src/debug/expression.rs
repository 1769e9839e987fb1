//! The expressions of prints, watches and conditions: WGSL's operators on scalars, with no calls.
//!
//! Integers have 64 bits, and mix with floats. `a[i]@n` is `n` elements from `a[i]` on, as in gdb.

use std::iter::Peekable;

use super::view::{Reference, View};
use super::{DebugError, Value, refuse};

type Result<T> = std::result::Result<T, DebugError>;

/// Bounds the depth of parsing and of evaluation.
const MOST_TOKENS: usize = 200;
/// The binary operators, from the loosest to the tightest.
const LEVELS: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", "<=", ">", ">="],
    &["<<", ">>", "@"],
    &["+", "-"],
    &["*", "/", "%"],
];

#[derive(Clone, Debug)]
pub(super) enum Expression {
    Literal(Value),
    Name(String),
    Member(Box<Self>, String),
    Index(Box<[Self; 2]>),
    Not(Box<Self>),
    Binary(&'static str, Box<[Self; 2]>),
}

/// A variable is read only once it is known which part of it is wanted.
pub(super) enum Term<'a> {
    Value(Value),
    Reference(Reference<'a>),
}

fn tokens(mut text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = (text = text.trim_start(), text.chars().next()).1 {
        let (number, mut previous) = (first.is_ascii_digit() && tokens.last() != Some(&"."), ' ');
        // SPIR-V ids and built-in names start with a sign, where no operator could stand.
        let operand = tokens.last().is_none_or(|last: &&str| {
            last.ends_with(|c: char| c.is_ascii_punctuation() && !")]_".contains(c))
        });
        let word = text.char_indices().take_while(|&(at, c)| {
            let exponent =
                matches!(std::mem::replace(&mut previous, c), 'e' | 'E') && !text.starts_with("0x");
            c.is_alphanumeric()
                || c == '_'
                || (at == 0 && operand && "$%".contains(c))
                || (number && (c == '.' || (exponent && "+-".contains(c))))
        });
        let pair = LEVELS
            .iter()
            .flat_map(|level| *level)
            .any(|operator| operator.len() == 2 && text.starts_with(operator));
        let end = word.last().map_or(if pair { 2 } else { first.len_utf8() }, |(at, c)| at + c.len_utf8());
        tokens.push(&text[..end]);
        text = &text[end..];
    }
    tokens
}

struct Parser<'a>(Peekable<std::vec::IntoIter<&'a str>>);

impl Parser<'_> {
    fn binary(&mut self, loosest: usize) -> Result<Expression> {
        let mut left = self.operand()?;
        while let Some((level, &operator)) = self.0.peek().and_then(|token| {
            (loosest..LEVELS.len())
                .find_map(|level| Some((level, LEVELS[level].iter().find(|known| *known == token)?)))
        }) {
            self.0.next();
            left = Expression::Binary(operator, Box::new([left, self.binary(level + 1)?]));
        }
        Ok(left)
    }

    fn enclosed(&mut self, end: &str) -> Result<Expression> {
        let inner = self.binary(0)?;
        self.0.next_if_eq(&end).map(|_| inner).ok_or_else(|| refuse!("a `{end}` is missing"))
    }

    fn operand(&mut self) -> Result<Expression> {
        let mut operand = match self.0.next().ok_or_else(|| refuse!("the expression ends too soon"))? {
            "!" => return Ok(Expression::Not(Box::new(self.operand()?))),
            "-" => {
                return Ok(Expression::Binary(
                    "-",
                    Box::new([Expression::Literal(Value::Int(0)), self.operand()?]),
                ));
            }
            "(" => self.enclosed(")")?,
            truth @ ("true" | "false") => Expression::Literal(Value::Bool(truth == "true")),
            token if token.starts_with(|c: char| c.is_ascii_digit()) => {
                Expression::Literal(number(token).ok_or_else(|| refuse!("`{token}` is not a number"))?)
            }
            token if token.ends_with(|c: char| c.is_alphanumeric() || c == '_') => {
                Expression::Name(token.into())
            }
            token => return Err(refuse!("`{token}` is out of place")),
        };
        while let Some(sign) = self.0.next_if(|&token| token == "." || token == "[") {
            operand = match sign {
                "." => Expression::Member(Box::new(operand), self.0.next().unwrap_or_default().into()),
                _ => Expression::Index(Box::new([operand, self.enclosed("]")?])),
            };
        }
        Ok(operand)
    }
}

fn number(token: &str) -> Option<Value> {
    let whole = token.trim_end_matches(['u', 'i']);
    let integer =
        whole.strip_prefix("0x").map_or_else(|| whole.parse(), |digits| i64::from_str_radix(digits, 16));
    let float =
        || token.trim_end_matches(['f', 'h']).parse::<f32>().ok().map(|float| Value::Float(float.into()));
    integer.ok().map(Value::Int).or_else(float)
}

impl Expression {
    pub(super) fn parse(text: &str) -> Result<Self> {
        let tokens = Some(text).filter(|text| text.len() < 64 * MOST_TOKENS).map(tokens);
        let tokens = tokens.filter(|tokens| tokens.len() <= MOST_TOKENS);
        let mut parser =
            Parser(tokens.ok_or_else(|| refuse!("the expression is too long"))?.into_iter().peekable());
        let expression = parser.binary(0)?;
        parser.0.next().map_or(Ok(expression), |token| Err(refuse!("`{token}` is out of place")))
    }

    /// The names that it reads.
    pub(super) fn names(&self) -> Vec<&str> {
        match self {
            Self::Literal(_) => Vec::new(),
            Self::Name(name) => vec![name],
            Self::Member(inner, _) | Self::Not(inner) => inner.names(),
            Self::Index(pair) | Self::Binary(_, pair) => pair.iter().flat_map(Self::names).collect(),
        }
    }

    pub(super) fn value(&self, view: &View<'_>) -> Result<Value> {
        match self.term(view)? {
            Term::Value(value) => Ok(value),
            Term::Reference(reference) => view.read(reference),
        }
    }

    pub(super) fn truth(&self, view: &View<'_>) -> Result<bool> {
        Ok(real(&self.value(view)?)? != 0.0)
    }

    fn index(&self, view: &View<'_>) -> Result<i64> {
        match self.value(view)? {
            Value::Int(index) => Ok(index),
            other => Err(refuse!("{other} is not an integer")),
        }
    }

    pub(super) fn term<'a>(&self, view: &View<'a>) -> Result<Term<'a>> {
        let ids = || view.dispatch.invocation(view.focus);
        Ok(Term::Value(match self {
            Self::Literal(value) => value.clone(),
            Self::Name(name) => match &**name {
                "$global" => Value::vector(ids().global),
                "$local" => Value::vector(ids().local),
                "$workgroup" => Value::vector(ids().workgroup),
                _ => return view.find(name).map(Term::Reference),
            },
            Self::Member(of, name) => {
                let (of, axis) = (of.term(view)?, ["x", "y", "z", "w"].iter().position(|axis| axis == name));
                return match (&of, axis) {
                    (Term::Reference(of), _) if !of.shape.vector => {
                        view.member(*of, name).map(Term::Reference)
                    }
                    (_, axis) => axis.and_then(|axis| element(view, of, axis as i64).ok()),
                }
                .ok_or_else(|| refuse!("there is no member `{name}`"));
            }
            Self::Index(pair) => return element(view, pair[0].term(view)?, pair[1].index(view)?),
            Self::Not(inner) => Value::Bool(!inner.truth(view)?),
            Self::Binary("&&", pair) => Value::Bool(pair[0].truth(view)? && pair[1].truth(view)?),
            Self::Binary("||", pair) => Value::Bool(pair[0].truth(view)? || pair[1].truth(view)?),
            Self::Binary("@", pair) => {
                let misused = || refuse!("`@` follows an element of a variable, as in `tile[4]@8`");
                let Self::Index(start) = &pair[0] else { return Err(misused()) };
                let Term::Reference(of) = start[0].term(view)? else { return Err(misused()) };
                let (first, count) = (start[1].index(view)?, pair[1].index(view)?.max(1));
                for index in [first, first.saturating_add(count - 1)] {
                    element(view, Term::Reference(of), index)?;
                }
                view.elements(of, first as u32, count as u32)?
            }
            Self::Binary(operator, pair) => apply(operator, &pair[0].value(view)?, &pair[1].value(view)?)?,
        }))
    }
}

fn element<'a>(view: &View<'a>, of: Term<'a>, index: i64) -> Result<Term<'a>> {
    let within = |len: Option<u32>| {
        let len = len.ok_or_else(|| refuse!("only arrays, matrices and vectors have elements"))?;
        let inside = u32::try_from(index).ok().filter(|&index| index < len);
        inside.ok_or_else(|| refuse!("index {index} is out of bounds for length {len}"))
    };
    match of {
        Term::Reference(of) => view.element(of, within(view.len(of))?).map(Term::Reference),
        Term::Value(Value::Array { items, .. }) => {
            items.get(within(Some(items.len() as u32))? as usize).cloned().map(Term::Value)
        }
        Term::Value(_) => within(None).map(|_| None)?,
    }
    .ok_or_else(|| refuse!("there is no element {index}"))
}

fn real(value: &Value) -> Result<f64> {
    match *value {
        Value::Bool(truth) => Ok(truth.into()),
        Value::Int(number) => Ok(number as f64),
        Value::Unsigned(number) => Ok(number as f64),
        Value::Float(number) => Ok(number),
        _ => Err(refuse!("operators take scalars, and {value} is not one")),
    }
}

fn apply(operator: &str, left: &Value, right: &Value) -> Result<Value> {
    let (x, y) = (real(left)?, real(right)?);
    Ok(match (operator, left, right) {
        ("==", ..) => Value::Bool(x == y),
        ("!=", ..) => Value::Bool(x != y),
        ("<", ..) => Value::Bool(x < y),
        ("<=", ..) => Value::Bool(x <= y),
        (">", ..) => Value::Bool(x > y),
        (">=", ..) => Value::Bool(x >= y),
        (_, &Value::Int(a), &Value::Int(b)) => {
            let result = match operator {
                "+" => a.checked_add(b),
                "-" => a.checked_sub(b),
                "*" => a.checked_mul(b),
                "/" => a.checked_div(b),
                "%" => a.checked_rem(b),
                "&" => Some(a & b),
                "|" => Some(a | b),
                "^" => Some(a ^ b),
                "<<" => b.try_into().ok().and_then(|b| a.checked_shl(b)),
                _ => b.try_into().ok().and_then(|b| a.checked_shr(b)),
            };
            Value::Int(result.ok_or_else(|| refuse!("{a} {operator} {b} has no value"))?)
        }
        ("+", ..) => Value::Float(x + y),
        ("-", ..) => Value::Float(x - y),
        ("*", ..) => Value::Float(x * y),
        ("/", ..) => Value::Float(x / y),
        ("%", ..) => Value::Float(x % y),
        _ => return Err(refuse!("`{operator}` takes integers")),
    })
}

//! The kernel of a map. An invocation stores whole words, so it computes all the elements that share one.

use super::memory::{Layout, Memory, Place, Reach, bits};
use super::printer::Printer;
use super::{Printed, grid, main};
use crate::Element;
use crate::formula::{Formula, INDEX, Loops};
use crate::gpu::Team;
use crate::graph::NodeId;

const WORKGROUP: usize = 64;

/// The kernel that stores a map's elements in the arena, from the byte `result` on, and binds all the constants at once.
pub(crate) fn print(
    formula: &Formula,
    element: Element,
    result: usize,
    place: &dyn Fn(NodeId) -> Place,
) -> Printed {
    let reach = &|_| Reach { bindings: 0..1, first: 0..usize::MAX };
    print_map(formula, element, Layout { result, place, reach }, None)
}

/// With a `team`, that many invocations share the reductions of each word.
pub(crate) fn print_map(
    formula: &Formula,
    element: Element,
    layout: Layout<'_>,
    team: Option<Team>,
) -> Printed {
    let loops = Loops::of(formula);
    let mut printer = Printer::new(formula, &loops, Memory::new(layout, [false; 2]));
    printer.team = team;
    let (body, root) = (printer.body(INDEX, 1), printer.value(formula.root));
    let (len, ty) = (loops.trips[INDEX] as usize, element.ty());
    let words = len.div_ceil(element.lanes());
    let (size, each, members, store) = match team {
        None => (WORKGROUP, WORKGROUP, "", alone(element, len)),
        Some(team) => {
            (team.workgroup, team.workgroup / team.members, ", me: u32", together(element, len, team))
        }
    };
    let code = format!(
        "fn element(v{INDEX}: i32{members}) -> {ty} {{\n{body}    return {root};\n}}

{}
{store}}}
",
        main(size, team.is_some_and(|team| team.has_subgroups)),
    );
    printer.memory.finish(&code, grid(words.div_ceil(each)))
}

fn alone(element: Element, len: usize) -> String {
    let (lanes, width) = (element.lanes(), 8 * element.size());
    let store = match element {
        Element::I64 => "let value = element(i32(invocation));
    arena[p.result + invocation * 2u] = u32(value);
    arena[p.result + invocation * 2u + 1u] = u32(value >> 31u);"
            .into(),
        _ if lanes == 1 => {
            format!("arena[p.result + invocation] = {};", bits(element, "element(i32(invocation))"))
        }
        _ => format!(
            "var word = 0u;
    for (var lane = 0u; lane < min({lanes}u, {len}u - invocation * {lanes}u); lane++) {{
        let value = element(i32(invocation * {lanes}u + lane));
        word |= {} << (lane * {width}u);
    }}
    arena[p.result + invocation] = word;",
            bits(element, "value")
        ),
    };
    format!(
        "    let invocation = workgroup * {WORKGROUP}u + me;
    if invocation >= {}u {{
        return;
    }}
    {store}\n",
        len.div_ceil(lanes)
    )
}

/// Every invocation must reach the team's barriers, so those past the end repeat the last element.
fn together(element: Element, len: usize, team: Team) -> String {
    let (lanes, width, teams) = (element.lanes(), 8 * element.size(), team.workgroup / team.members);
    let number =
        if team.is_contiguous { format!("me / {}u", team.members) } else { format!("me % {teams}u") };
    format!(
        "    let place = workgroup * {teams}u + {number};
    var word = 0u;
    for (var lane = 0u; lane < {lanes}u; lane++) {{
        let value = element(i32(min(place * {lanes}u + lane, {last}u)), me);
        word |= {bits} << (lane * {width}u);
    }}
    if {member} == 0u && place < {words}u {{
        arena[p.result + place] = word;
    }}\n",
        last = len - 1,
        bits = bits(element, "value"),
        member = team.member(),
        words = len.div_ceil(lanes),
    )
}

impl Team {
    /// The WGSL for an invocation's number in its team.
    pub(super) fn member(&self) -> String {
        if self.is_contiguous {
            format!("me % {}u", self.members)
        } else {
            format!("me / {}u", self.workgroup / self.members)
        }
    }

    /// How far apart the local indices of a team's members are.
    pub(super) fn spacing(&self) -> usize {
        if self.is_contiguous { 1 } else { self.workgroup / self.members }
    }
}

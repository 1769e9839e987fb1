//! Computes an invocation's ids from its `Position` and its batch's `Group`.

use kernlet_core::bytecode::{Grouping, Opcode, Subgroup};

use super::code::{Code, Kind, Reg};
use crate::ir::Builtin;

impl Code {
    pub(super) fn builtin(&mut self, builtin: Builtin, size: [u32; 3]) -> Reg {
        let invocations = size.iter().product();
        match builtin {
            Builtin::LocalIndex => self.digit(1, invocations, invocations),
            Builtin::LocalId(axis) => {
                let axis = usize::from(axis);
                self.digit(size[..axis].iter().product(), size[axis], invocations)
            }
            Builtin::GroupId(0) if self.header.grouping == Grouping::Merged => {
                let (first, position) = (self.define(Opcode::Group, 0, &[], false), self.position());
                let further = self.divide(position, invocations);
                self.compute(Opcode::Add, &[first, further])
            }
            Builtin::GroupId(axis) => self.define(Opcode::Group, axis, &[], false),
            Builtin::GroupCount(axis) => self.define(Opcode::GroupCount, axis, &[], false),
            Builtin::SubgroupSize => {
                let zero = self.constant(0);
                self.define(Opcode::Subgroup, Subgroup::Size as u8, &[zero; 2], false)
            }
            Builtin::SubgroupLane | Builtin::SubgroupId | Builtin::SubgroupCount => {
                unreachable!("only a driver has {builtin:?}")
            }
            Builtin::GlobalId(axis) => {
                let side = size[usize::from(axis)];
                // Workgroups that lie along x alone number their invocations just as `Position` does.
                let (group, local) = if axis == 0 && side == invocations {
                    (self.define(Opcode::Group, 0, &[], false), self.position())
                } else {
                    (self.builtin(Builtin::GroupId(axis), size), self.builtin(Builtin::LocalId(axis), size))
                };
                let start = if side == 1 { group } else { self.with_constant(Opcode::Mul, group, side) };
                if self.kinds[local.0] == Kind::Constant(0) {
                    start
                } else {
                    self.compute(Opcode::Add, &[start, local])
                }
            }
        }
    }

    fn position(&mut self) -> Reg {
        self.define(Opcode::Position, 0, &[], true)
    }

    /// `Position / unit % base`.
    fn digit(&mut self, unit: u32, base: u32, invocations: u32) -> Reg {
        if base == 1 {
            return self.constant(0);
        }
        let position = self.position();
        let units = self.divide(position, unit);
        if unit * base == invocations && self.header.grouping != Grouping::Merged {
            units
        } else if base.is_power_of_two() {
            self.with_constant(Opcode::And, units, base - 1)
        } else {
            self.with_constant(Opcode::URem, units, base)
        }
    }

    fn divide(&mut self, value: Reg, divisor: u32) -> Reg {
        match divisor {
            1 => value,
            _ if divisor.is_power_of_two() => self.with_constant(Opcode::UShr, value, divisor.ilog2()),
            _ => self.with_constant(Opcode::UDiv, value, divisor),
        }
    }

    fn with_constant(&mut self, opcode: Opcode, value: Reg, constant: u32) -> Reg {
        let constant = self.constant(constant);
        self.compute(opcode, &[value, constant])
    }
}

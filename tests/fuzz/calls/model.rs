//! What tensors must hold after some commands, and which commands are valid. It knows nothing of queues.

use kernlet::Usage;

/// The bytes of one tensor.
#[derive(Clone)]
pub(super) struct Contents {
    pub bytes: Vec<u8>,
    pub usage: Usage,
    pub live: bool,
    pub poisoned: bool,
    pub leased: bool,
}

/// Some bytes of the tensor with this number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Part {
    pub tensor: usize,
    pub start: usize,
    pub len: usize,
}

impl Part {
    pub(super) fn overlaps(self, other: Self) -> bool {
        self.tensor == other.tensor
            && self.start.max(other.start) < (self.start + self.len).min(other.start + other.len)
    }

    pub(super) fn holds(self, other: Self) -> bool {
        self.tensor == other.tensor
            && self.start <= other.start
            && other.start + other.len <= self.start + self.len
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Command {
    Copy {
        from: Part,
        to: Part,
    },
    Fill {
        to: Part,
        byte: u8,
    },
    /// `y = 3x + addend` in words, where `x` repeats its last word. With no groups it does nothing.
    Run {
        x: Part,
        y: Part,
        addend: u32,
        groups: usize,
        in_place: bool,
    },
}

impl Command {
    pub(super) fn parts(&mut self) -> Vec<&mut Part> {
        match self {
            Self::Copy { from, to } => vec![from, to],
            Self::Fill { to, .. } => vec![to],
            Self::Run { x, y, .. } => vec![x, y],
        }
    }
}

#[derive(Clone)]
pub(super) struct Model {
    pub tensors: Vec<Contents>,
    /// Of a storage binding.
    pub alignment: usize,
}

impl Model {
    pub(super) fn bytes(&mut self, part: Part) -> &mut [u8] {
        &mut self.tensors[part.tensor].bytes[part.start..part.start + part.len]
    }

    fn allows(&self, part: Part, usage: Usage) -> bool {
        self.tensors[part.tensor].live && self.tensors[part.tensor].usage.contains(usage)
    }

    pub(super) fn read(&mut self, part: Part) -> Option<Vec<u8>> {
        let Contents { poisoned, leased, .. } = self.tensors[part.tensor];
        (self.allows(part, Usage::COPY_SRC) && !poisoned && !leased).then(|| self.bytes(part).to_vec())
    }

    pub(super) fn write(&mut self, part: Part, bytes: &[u8]) -> Option<()> {
        self.allows(part, Usage::COPY_DST).then(|| self.store(part, bytes))?
    }

    fn store(&mut self, part: Part, bytes: &[u8]) -> Option<()> {
        let tensor = Some(&mut self.tensors[part.tensor]).filter(|tensor| !tensor.leased)?;
        tensor.poisoned &= bytes.len() != tensor.bytes.len();
        tensor.bytes[part.start..][..bytes.len()].copy_from_slice(bytes);
        Some(())
    }

    fn load(&mut self, part: Part) -> Option<Vec<u8>> {
        let Contents { poisoned, leased, .. } = self.tensors[part.tensor];
        (!poisoned && !leased).then(|| self.bytes(part).to_vec())
    }

    /// Whether a command may be recorded.
    pub(super) fn is_valid(&self, command: Command) -> bool {
        let bindable = |part: Part| {
            part.len > 0 && part.len.is_multiple_of(4) && part.start.is_multiple_of(self.alignment)
        };
        match command {
            Command::Copy { from, to } => {
                self.allows(from, Usage::COPY_SRC)
                    && self.allows(to, Usage::COPY_DST)
                    && from.len == to.len
                    && !from.overlaps(to)
            }
            Command::Fill { to, .. } => {
                let padded = to.start + to.len == self.tensors[to.tensor].bytes.len();
                self.allows(to, Usage::COPY_DST)
                    && to.start.is_multiple_of(4)
                    && (padded || to.len.is_multiple_of(4))
            }
            Command::Run { x, y, groups, in_place, .. } => {
                self.allows(x, Usage::STORAGE_READ)
                    && self.allows(y, Usage::STORAGE_WRITE)
                    && bindable(x)
                    && bindable(y)
                    && groups != usize::MAX
                    && (!x.overlaps(y) || in_place && x == y)
            }
        }
    }

    /// Runs a command, unless it must be refused.
    pub(super) fn run(&mut self, command: Command) -> Option<()> {
        self.is_valid(command).then_some(())?;
        match command {
            Command::Copy { from, to } => self.load(from).and_then(|bytes| self.store(to, &bytes)),
            Command::Fill { to, byte } => self.store(to, &vec![byte; to.len]),
            Command::Run { x, y, addend, groups, .. } => {
                let input = self.load(x)?;
                let words = input.as_chunks().0;
                let word = |n: usize| {
                    u32::from_le_bytes(words[n.min(words.len() - 1)]).wrapping_mul(3).wrapping_add(addend)
                };
                let output: Vec<_> = (0..y.len / 4).flat_map(|n| word(n).to_le_bytes()).collect();
                self.store(y, if groups == 0 { &[] } else { &output })
            }
        }
    }
}

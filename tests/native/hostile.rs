//! A module whose every name and source line would mean something if it were printed as it is.
//!
//! It needs only `std`, so a build script can include it with `#[path]`.

/// Leaves `[1, 2, 3, 4]` in binding 0, given zeros in all 20 words of binding 1. Its last line has a race.
pub(crate) const WGSL: &str = "
    struct Inner { a: u32, b: u32, c: u32, d: u32, e: u32, f: u32, g: u32, h: u32 }
    struct Outer { first: Inner, second: Inner, i: u32, j: u32, k: u32, l: u32 }
    @group(0) @binding(0) var<storage, read_write> data: array<u32>;
    @group(0) @binding(1) var<uniform> outer: Outer;
    var<workgroup> tile: array<u32, 4>;
    @compute @workgroup_size(4) fn main(@builtin(local_invocation_index) t: u32) {
        var own = array(t, t, t);
        for (var i = outer.l; i < t; i++) { own[i % 2] += outer.second.b; }
        tile[3 - t] = 4 - own[t % 3];
        workgroupBarrier();
        data[t] = tile[t];
        tile[0] = t;
    }";

const NAMES: [&str; 19] = [
    "a\"; }\n#error escaped\ncompile_error!(\"escaped\");",
    "*/ #error /*",
    "ends in a backslash \\",
    "\u{1b}[2J\u{9b}\u{202e}\u{2066}\u{2028}\r",
    "`{0}` ``` \",\"x\":\"",
    "self",
    "Self",
    "fn",
    "_",
    "9",
    "main",
    "gl_Position",
    "a__b",
    "größe",
    "gr\u{ff}\u{ff}e",
    "Option",
    "Bindings",
    "work",
    "kernlet_core",
];

/// Gives a module without names those above, starting with number `first`, and a source that is not UTF-8.
pub(crate) fn named(module: &[u8], first: usize) -> Vec<u8> {
    const SOURCE: u32 = 3;
    const NAME: u32 = 5;
    const MEMBER_NAME: u32 = 6;
    const STRING: u32 = 7;
    const LINE: u32 = 8;
    const ENTRY_POINT: u32 = 15;
    const EXECUTION_MODE: u32 = 16;
    const TYPE_STRUCT: u32 = 30;
    const STORE: u32 = 62;
    let words = |bytes: &[u8]| bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let text = |bytes: &[u8]| -> Vec<u32> { words(&[bytes, &[0; 4]].concat()) };
    let name = |n: u32| text(NAMES[(first + n as usize) % NAMES.len()].as_bytes());
    let (all, mut code): (Vec<u32>, Vec<(u32, &[u32])>) = (words(module), Vec::new());
    let (file, mut rest) = (all[3], &all[5..]);
    while let Some(&head) = rest.first() {
        code.push((head & 0xffff, &rest[1..head as usize >> 16]));
        rest = &rest[head as usize >> 16..];
    }

    let mut out = [&all[..3], &[file + 1, 0]].concat();
    let mut put = |op: u32, parts: &[&[u32]]| {
        out.push((parts.concat().len() as u32 + 1) << 16 | op);
        out.extend(parts.concat());
    };
    let source = [NAMES.join("\n").as_bytes(), b"\xff\xc3("].concat();
    let mut lines = (1..=NAMES.len() as u32 + 2).cycle();
    for &(op, operands) in &code {
        match op {
            ENTRY_POINT => put(op, &[&operands[..2], &name(0), &operands[4..]]),
            STORE => {
                put(LINE, &[&[file, lines.next().unwrap(), 0]]);
                put(op, &[operands]);
            }
            _ => put(op, &[operands]),
        }
        if op == EXECUTION_MODE {
            put(STRING, &[&[file], &text(&source)]);
            put(SOURCE, &[&[2, 450, file], &text(&source)]);
            (1..file).for_each(|id| put(NAME, &[&[id], &name(id)]));
            for &(_, operands) in code.iter().filter(|(op, _)| *op == TYPE_STRUCT) {
                let (id, members) = (operands[0], operands.len() as u32 - 1);
                (0..members).for_each(|n| put(MEMBER_NAME, &[&[id, n], &name(id + n)]));
            }
        }
    }
    out.into_iter().flat_map(u32::to_le_bytes).collect()
}

/// The values of `first` that between them give each name to each thing.
pub(crate) const TURNS: std::ops::Range<usize> = 0..NAMES.len();

//! Writes the options of a custom operator.

#[derive(Clone, Copy, Debug)]
pub(crate) enum Flex {
    Int(i32),
    Float(f32),
    Bool(bool),
}

/// A FlexBuffer's map, with every field four bytes wide.
pub(crate) fn flexbuffer(entries: &[(&str, Flex)]) -> Vec<u8> {
    let packed = |kind: u8| kind << 2 | 2;
    let word = |out: &mut Vec<u8>, word: usize| out.extend((word as u32).to_le_bytes());
    let offset = |out: &mut Vec<u8>, to: usize| word(out, out.len() - to);
    let (mut entries, mut out, mut names) = (entries.to_vec(), Vec::new(), Vec::new());
    entries.sort_by_key(|entry| entry.0);
    for (name, _) in &entries {
        names.push(out.len());
        out.extend(name.bytes().chain([0]));
    }
    out.resize(out.len().next_multiple_of(4), 0);
    word(&mut out, entries.len());
    let keys = out.len();
    names.into_iter().for_each(|name| offset(&mut out, name));
    offset(&mut out, keys);
    word(&mut out, 4);
    word(&mut out, entries.len());
    let values = out.len();
    let typed = entries.iter().map(|entry| match entry.1 {
        Flex::Int(int) => (int.to_le_bytes(), packed(1)),
        Flex::Float(float) => (float.to_le_bytes(), packed(3)),
        Flex::Bool(truth) => (u32::from(truth).to_le_bytes(), packed(26)),
    });
    out.extend(typed.clone().flat_map(|value| value.0).chain(typed.map(|value| value.1)));
    out.resize(out.len().next_multiple_of(4), 0);
    offset(&mut out, values);
    out.extend([packed(9), 4]);
    out
}

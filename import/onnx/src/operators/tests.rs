//! Writes the manual's table of operators.

use super::FAMILIES;

/// `KERNLET_BLESS=1` brings the manual up to date.
#[test]
fn the_manual_has_the_table_of_operators() {
    let mut table = String::from("| Family | Operators |\n|---|---|\n");
    for (family, entries) in FAMILIES {
        let names: Vec<_> = entries.iter().map(|entry| format!("`{}`", entry.0)).collect();
        table += &format!("| {family} | {} |\n", names.join(", "));
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../src/reference/onnx.md");
    let manual = std::fs::read_to_string(path).unwrap();
    let start = manual.find("| Family |").unwrap();
    let end = start + manual[start..].find("\n\n").unwrap() + 1;
    if std::env::var_os("KERNLET_BLESS").is_some() {
        std::fs::write(path, [&manual[..start], &table, &manual[end..]].concat()).unwrap();
    } else {
        assert_eq!(manual[start..end], table);
    }
}

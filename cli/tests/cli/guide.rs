//! Follows the guides: saves their files, applies their edits, and holds their commands to what they show.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::process::Stdio;

use crate::harness::Folder;

/// The exit status, and both streams in the order that they were written.
pub(crate) fn converse(folder: &Folder, line: &str, input: &str) -> (i32, String) {
    let (mut reader, writer) = std::io::pipe().unwrap();
    let mut child = folder
        .command(line)
        .stdin(Stdio::piped())
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .spawn()
        .unwrap();
    // A command that fails may never read it.
    _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let mut output = String::new();
    reader.read_to_string(&mut output).unwrap();
    (child.wait().unwrap().code().unwrap(), output)
}

#[test]
fn the_guides_show_what_their_commands_print() {
    let files = follow(include_str!("../../../docs/testing.md"));
    assert_eq!(files["sum.wgsl"], include_str!("../../../tests/check/sum.wgsl"));
    // Its Rust is a doctest.
    follow(include_str!("../../../docs/pi.md").split_once("## Write the program").unwrap().0);
}

/// Gives the files that the guide leaves.
fn follow(guide: &str) -> HashMap<&str, String> {
    let (mut folder, mut files, mut commands) = (Folder::new(), HashMap::<&str, String>::new(), 0);
    for (language, block) in
        guide.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
    {
        let (first, rest) = block.split_once('\n').unwrap();
        match language {
            "wgsl" => _ = files.insert(&first[3..], block.into()),
            "diff" => {
                for hunk in rest.split("@@\n") {
                    let without =
                        |sign| hunk.split_inclusive('\n').filter(move |line| !line.starts_with(sign));
                    let [old, new] =
                        ['+', '-'].map(|sign| without(sign).map(|line| &line[1..]).collect::<String>());
                    let text = files.get_mut(&first[4..]).unwrap();
                    assert!(text.contains(&old), "{old}");
                    *text = text.replacen(&old, &new, 1);
                }
            }
            "console" => {
                folder = files.iter().fold(folder, |folder, (name, text)| folder.with(name, text));
                for (line, shown) in
                    block.split("$ kernlet ").skip(1).map(|run| run.split_once('\n').unwrap())
                {
                    let (line, tail) = line
                        .split_once(" | tail -n ")
                        .map_or((line, usize::MAX), |(l, n)| (l, n.parse().unwrap()));
                    let typed: String =
                        shown.split_inclusive('\n').filter_map(|l| l.strip_prefix("(kernlet) ")).collect();
                    let (status, output) = converse(&folder, line, &typed);
                    let lines: Vec<_> = output.split_inclusive('\n').collect();
                    assert_eq!(lines[lines.len().saturating_sub(tail)..].concat(), shown, "kernlet {line}");
                    assert_eq!(status, i32::from(shown.contains("error: ")), "kernlet {line}");
                    commands += 1;
                }
            }
            "rust" => assert!(include_str!("../../../tests/check/guide.rs").ends_with(block)),
            _ => {}
        }
    }
    assert_eq!(commands, guide.matches("$ kernlet").count());
    files
}

//! `kernlet completions`.

use std::process::Command;

use crate::harness::Folder;

#[test]
fn bash_completes_commands_flags_and_their_values() {
    let script = String::from_utf8(Folder::new().succeeds("completions bash").stdout).unwrap();
    for (typed, offered) in [("self", "selftest"), ("run --gr", "--groups"), ("run --backend v", "vulkan")] {
        let press_tab = format!(
            r#"{script}
            COMP_WORDS=(kernlet {typed}) && COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _kernlet kernlet "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}" && echo "${{COMPREPLY[@]}}""#
        );
        let folder = Folder::new().with("tab.sh", press_tab);
        let output = Command::new("bash").arg(folder.path("tab.sh")).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), offered);
    }
}

#[test]
fn other_shells_get_a_script_and_an_unknown_one_gets_the_list() {
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        let script = Folder::new().succeeds(&format!("completions {shell}")).stdout;
        assert!(String::from_utf8_lossy(&script).contains("max-steps"), "{shell}");
    }
    Folder::new().fails("completions csh", 2, &["csh", "zsh"]);
}

//! `completions`.

use crate::sandbox::Sandbox;

#[test]
fn bash_completes_commands_and_options() {
    let sandbox = Sandbox::new();
    let complete = |words: &str| {
        let script = format!(
            "source <(leasehold completions bash); COMP_WORDS=(leasehold {words})
             COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _leasehold leasehold ${{COMP_WORDS[COMP_CWORD]}} ${{COMP_WORDS[COMP_CWORD - 1]}}
             echo ${{COMPREPLY[@]}}"
        );
        String::from_utf8(sandbox.command("bash").args(["-c", &script]).output().unwrap().stdout)
            .unwrap()
    };
    assert_eq!(complete("dem"), "demo\n");
    assert_eq!(complete("revoke --to"), "--token\n");
    assert_eq!(complete("task run --back"), "--backend\n");
}

#[test]
fn every_shell_gets_a_script_and_no_file_is_touched() {
    let sandbox = Sandbox::new();
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        assert!(
            sandbox
                .sh(&format!("leasehold completions {shell}"))
                .exits(0)
                .stdout()
                .contains("revoke")
        );
    }
    sandbox.sh("leasehold completions csh").exits(2).says("bash");
    assert!(sandbox.is_empty());
}

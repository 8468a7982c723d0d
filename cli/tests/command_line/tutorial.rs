//! The tutorial's commands print what it shows.

use std::io::Read;

use super::Sandbox;

#[test]
fn each_command_prints_what_the_tutorial_shows() {
    let sandbox = Sandbox::with("");
    let mut commands = 0;
    for block in include_str!("../../../docs/tutorial.md").split("```").skip(1).step_by(2) {
        if let Some(source) = block.strip_prefix("rust\n") {
            let name = source.lines().next().and_then(|line| line.strip_prefix("// "));
            sandbox.write(name.expect("a comment names the file"), source);
        }
        for session in block.split("\n$ trilby ").skip(1) {
            let (line, shown) = session.split_once('\n').unwrap_or((session, ""));
            let (mut reader, writer) = std::io::pipe().unwrap();
            let mut child = sandbox
                .command(line)
                .stdout(writer.try_clone().unwrap())
                .stderr(writer)
                .spawn()
                .unwrap();
            let mut printed = String::new();
            reader.read_to_string(&mut printed).unwrap();
            assert_eq!(printed.trim_end(), shown.trim_end(), "trilby {line}");
            assert_eq!(
                child.wait().unwrap().success(),
                !shown.starts_with("error"),
                "trilby {line}"
            );
            commands += 1;
        }
    }
    assert!(commands > 5);
}

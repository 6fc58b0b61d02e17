//! The commands that Berth prints for a person to run. Each reaches the cluster that Berth read.

use std::fmt::Display;
use std::sync::OnceLock;

/// Set once, before a command reads anything, so that no message can be worded without them.
static CLUSTER_FLAGS: OnceLock<String> = OnceLock::new();

/// Takes each flag that chose the cluster or the user, with its value.
pub fn set_cluster_flags(flags: &[(&str, &str)]) {
    CLUSTER_FLAGS.get_or_init(|| spelt(flags));
}

fn spelt(flags: &[(&str, &str)]) -> String {
    let mut line = String::new();
    for (flag, value) in flags {
        // A value that begins with a dash would be taken for a flag.
        let joint = if value.starts_with('-') { '=' } else { ' ' };
        line += &format!(" {flag}{joint}{}", quoted(value));
    }
    line
}

/// One word for a shell.
pub fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}

/// `line` is a command of `berth` or `kubectl`, which have these flags in common.
pub fn command(line: impl Display) -> String {
    format!("{line}{}", CLUSTER_FLAGS.get().map_or("", String::as_str))
}

/// The same, set apart for a sentence.
pub fn inline(line: impl Display) -> String {
    format!("`{}`", command(line))
}

/// On a machine that still runs, the taint can put two writers on one volume.
pub fn fence_advice() -> String {
    let fence = inline("berth fence NODE");
    format!("power the node off, and only then run {fence}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_reads_the_flags_as_they_were_given() {
        let line = spelt(&[
            ("--context", "prod; rm $HOME"),
            ("--as", "o'neil"),
            ("--as-group", "-x"),
        ]);
        assert_eq!(
            shlex::split(&line).unwrap(),
            [
                "--context",
                "prod; rm $HOME",
                "--as",
                "o'neil",
                "--as-group=-x"
            ]
        );
    }
}

//! Programs that are run to their end, and ones that live as long as a test.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::{Value, assert_has, until};

pub const BERTH: &str = env!("CARGO_BIN_EXE_berth");

/// `line` is split as a shell would split it.
pub fn command(program: &str, line: &str) -> Command {
    let mut command = Command::new(program);
    command
        .args(shlex::split(line).unwrap())
        .current_dir(super::ROOT);
    // Never the developer's own cluster, nor through a proxy.
    command
        .env("KUBECONFIG", "/nonexistent")
        .env("NO_PROXY", "*")
        .env("no_proxy", "*");
    for name in [
        "KUBERNETES_SERVICE_HOST",
        "HTTPS_PROXY",
        "https_proxy",
        "HTTP_PROXY",
        "http_proxy",
        "CLICOLOR_FORCE",
    ] {
        command.env_remove(name);
    }
    command
}

pub fn berth(line: &str, input: impl AsRef<[u8]>) -> Ran {
    run(&mut command(BERTH, line), input)
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

fn missing(command: &Command, error: &std::io::Error) -> ! {
    panic!(
        "can't run {:?}: {error}; scripts/test provides the programs",
        command.get_program()
    )
}

pub fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Ran {
    let spawned = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    let mut child = spawned.unwrap_or_else(|error| missing(command, &error));
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
    std::thread::spawn(move || stdin.write_all(&input));
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Ran {
        code: output.status.code().unwrap_or(-1),
        stdout,
        stderr,
    }
}

impl Ran {
    /// Checks the exit code, and that each of `parts` was printed.
    #[track_caller]
    pub fn expect(self, code: i32, parts: &[&str]) -> Self {
        assert_eq!(self.code, code, "{}\n{}", self.stdout, self.stderr);
        assert_has(&format!("{}{}", self.stdout, self.stderr), parts);
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.expect(0, &[])
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// Killed when dropped.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn start(command: &mut Command, folder: &Path) -> Self {
        let name = Path::new(command.get_program())
            .file_name()
            .unwrap()
            .to_owned();
        let (file, log) = tempfile::Builder::new()
            .prefix(&name)
            .suffix(".log")
            .tempfile_in(folder)
            .unwrap()
            .keep()
            .unwrap();
        let spawned = command
            .stdin(Stdio::null())
            .stdout(file.try_clone().unwrap())
            .stderr(file)
            .spawn();
        Self {
            child: spawned.unwrap_or_else(|error| missing(command, &error)),
            log,
        }
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    #[track_caller]
    pub fn await_log(&self, part: &str) -> String {
        until(|| self.log(), |log| log.contains(part))
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    #[track_caller]
    pub fn exit_code(&mut self) -> Option<i32> {
        until(|| self.child.try_wait().unwrap(), Option::is_some)?.code()
    }

    /// A field of /proc/PID/status, such as VmHWM.
    pub fn mebibytes(&self, field: &str) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace()
            .nth(1)
            .unwrap()
            .parse::<f64>()
            .unwrap()
            / 1024.0
    }

    pub fn threads(&self) -> usize {
        std::fs::read_dir(format!("/proc/{}/task", self.child.id()))
            .unwrap()
            .count()
    }

    pub fn open_files(&self) -> usize {
        std::fs::read_dir(format!("/proc/{}/fd", self.child.id()))
            .unwrap()
            .count()
    }

    /// Of all its threads.
    pub fn cpu(&self) -> Duration {
        let tasks = std::fs::read_dir(format!("/proc/{}/task", self.child.id())).unwrap();
        let stats = tasks
            .filter_map(|task| std::fs::read_to_string(task.ok()?.path().join("schedstat")).ok());
        stats
            .map(|stat| Duration::from_nanos(stat.split(' ').next().unwrap().parse().unwrap()))
            .sum()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("--- the end of {}", self.log.display());
            lines[lines.len().saturating_sub(6)..]
                .iter()
                .for_each(|line| eprintln!("{line:.300}"));
        }
    }
}

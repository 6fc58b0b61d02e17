//! Runs the scenarios that share a fixture, one after another.

use std::any::Any;
use std::sync::Arc;
use std::sync::mpsc::Sender;

/// Stopped when dropped.
pub type Fixture = Box<dyn Any + Send>;
pub type Start = Arc<dyn Fn() -> Fixture + Send + Sync>;
pub type Body = Box<dyn FnOnce(&Fixture) + Send>;
/// The error is a panic's message.
pub type Outcome = Result<(), String>;

pub struct Scenario {
    pub name: String,
    pub body: Body,
}

pub struct Group {
    pub start: Start,
    pub scenarios: Vec<Scenario>,
}

/// Starts the fixture only if a scenario is due, and has stopped it on return.
pub fn run(start: &Start, due: Vec<(Scenario, Sender<Outcome>)>) {
    let mut kept: Option<Result<Fixture, String>> = None;
    for (Scenario { name, body }, report) in due {
        let fixture = kept.take().unwrap_or_else(|| on_thread(&name, || start()));
        let outcome = match fixture {
            Ok(fixture) => {
                // A panic drops the fixture. Its programs then print the ends of their logs, and
                // the next scenario gets a new one, whatever state this one was left in.
                let passed = on_thread(&name, move || {
                    body(&fixture);
                    fixture
                });
                passed.map(|fixture| kept = Some(Ok(fixture)))
            }
            Err(problem) => {
                // Each further try could take as long to fail.
                kept = Some(Err(problem.clone()));
                Err(format!("its fixture didn't start: {problem}"))
            }
        };
        let _ = report.send(outcome);
    }
}

/// A panic prints its thread's name beside the file and line.
fn on_thread<T: Send>(name: &str, work: impl FnOnce() -> T + Send) -> Result<T, String> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .name(name.into())
            .spawn_scoped(scope, work)
            .unwrap();
        thread.join().map_err(|panic| message(&*panic))
    })
}

fn message(panic: &(dyn Any + Send)) -> String {
    if let Some(text) = panic.downcast_ref::<String>() {
        return text.clone();
    }
    panic
        .downcast_ref::<&str>()
        .unwrap_or(&"panicked")
        .to_string()
}

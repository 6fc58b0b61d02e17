//! A bar on a terminal, and plain lines elsewhere.

use std::fmt::Display;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::terminal::{safe, say};

const PLAIN_INTERVAL: Duration = Duration::from_secs(10);

pub struct Progress {
    bar: ProgressBar,
    what: &'static str,
    last_line: Mutex<Instant>,
}

impl Progress {
    pub fn new(total: usize, what: &'static str) -> Self {
        let style =
            ProgressStyle::with_template("{bar:30} {pos}/{len} {prefix} {elapsed} {wide_msg}");
        let bar = ProgressBar::new(total as u64).with_prefix(what);
        bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        bar.enable_steady_tick(Duration::from_millis(500));
        Self {
            bar,
            what,
            last_line: Mutex::new(Instant::now()),
        }
    }

    /// For work whose size is not known. It shows only on a terminal.
    pub fn counter(template: &str) -> ProgressBar {
        let style = ProgressStyle::with_template(template)
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let bar = ProgressBar::no_length()
            .with_style(style)
            .with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(Duration::from_millis(500));
        bar
    }

    pub fn extend(&self, more: usize) {
        self.bar.inc_length(more as u64);
    }

    pub fn advance(&self) {
        self.bar.inc(1);
        self.bar.set_message("");
        if self.bar.is_hidden()
            && let Ok(mut last_line) = self.last_line.lock()
            && last_line.elapsed() > PLAIN_INTERVAL
        {
            *last_line = Instant::now();
            say(format_args!(
                "{} of {} {}",
                self.bar.position(),
                self.bar.length().unwrap_or(0),
                self.what
            ));
        }
    }

    /// Takes the bar off the screen.
    pub fn finish(&self) {
        self.bar.finish_and_clear();
    }

    /// A line that stays.
    pub fn line(&self, text: impl Display) {
        self.bar.suspend(|| say(safe(text)));
    }

    /// What is going on: beside the bar, or else as a line.
    pub fn doing(&self, text: impl Display) {
        if self.bar.is_hidden() {
            self.line(text)
        } else {
            self.bar.set_message(safe(text))
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.finish();
    }
}

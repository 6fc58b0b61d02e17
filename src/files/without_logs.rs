//! Leaves out the containers' logs that `kubectl cluster-info dump` prints between its lists.

use std::io::{self, BufRead, Read};

const START: &[u8] = b"==== START logs for container ";
const END: &[u8] = b"==== END logs for container ";
/// Older versions of kubectl print it to standard output too.
const LAST_LINE: &[u8] = b"Cluster info dumped to ";
/// A dump may be one line.
const LONGEST_PIECE: u64 = 1 << 20;

/// Each line of a log becomes an empty line, so that errors keep their line numbers.
pub(super) struct WithoutLogs<R> {
    text: R,
    /// A line, or a piece of a long one.
    piece: io::Cursor<Vec<u8>>,
    is_in_log: bool,
}

impl<R: BufRead> WithoutLogs<R> {
    pub fn new(text: R) -> Self {
        Self {
            text,
            piece: io::Cursor::default(),
            is_in_log: false,
        }
    }

    fn next_piece(&mut self) -> io::Result<()> {
        self.piece.set_position(0);
        let piece = self.piece.get_mut();
        piece.clear();
        let length = self
            .text
            .by_ref()
            .take(LONGEST_PIECE)
            .read_until(b'\n', piece)?;
        if self.is_in_log && length == 0 {
            return Err(io::Error::other(
                "it is truncated, in the log of a container; make the dump again",
            ));
        }
        if self.is_in_log || piece.starts_with(START) {
            // A log need not end its last line.
            self.is_in_log = !piece.windows(END.len()).any(|window| window == END);
            *piece = vec![b'\n'];
        } else if piece.starts_with(LAST_LINE) {
            *piece = vec![b'\n'];
        }
        Ok(())
    }
}

impl<R: BufRead> Read for WithoutLogs<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.piece.fill_buf()?.is_empty() {
            self.next_piece()?;
        }
        self.piece.read(buffer)
    }
}

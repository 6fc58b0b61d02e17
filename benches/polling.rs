//! A socket whose owner never sleeps. A server is charged for waking a client on its own machine,
//! which on a virtual machine costs much, and which a client on another machine never causes.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

pub struct Polling(TcpStream);

impl Polling {
    pub fn new(socket: TcpStream) -> io::Result<Self> {
        socket.set_nonblocking(true).map(|()| Self(socket))
    }
}

fn poll(mut attempt: impl FnMut() -> io::Result<usize>) -> io::Result<usize> {
    let started = Instant::now();
    loop {
        match attempt() {
            Err(error)
                if error.kind() == io::ErrorKind::WouldBlock
                    && started.elapsed() < Duration::from_secs(30) => {}
            result => return result,
        }
        // A pause, so that the server doesn't have to fight for the socket's lock.
        (0..100).for_each(|_| std::hint::spin_loop());
    }
}

impl Read for Polling {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        poll(|| self.0.read(buffer))
    }
}

impl Write for Polling {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        poll(|| self.0.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

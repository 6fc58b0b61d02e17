//! A probe: a TCP connection to a kubelet's port, with nothing sent.

use std::io::ErrorKind;
use std::net::SocketAddr;

use berth_drain::silent_node::{Answer, PROBE_TIMEOUT};
use tokio::net::TcpStream;

pub(super) async fn send(address: SocketAddr) -> Answer {
    match tokio::time::timeout(PROBE_TIMEOUT, TcpStream::connect(address)).await {
        Ok(Ok(_)) => Answer::Yes,
        Ok(Err(error)) => of_error(error.kind()),
        Err(_) => Answer::No,
    }
}

fn of_error(kind: ErrorKind) -> Answer {
    match kind {
        // The machine is up, if its kubelet isn't.
        ErrorKind::ConnectionRefused => Answer::Yes,
        ErrorKind::TimedOut | ErrorKind::HostUnreachable => Answer::No,
        _ => Answer::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_refusal_is_an_answer_and_a_local_fault_is_unknown() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        assert_eq!(send(address).await, Answer::Yes);
        drop(listener);
        assert_eq!(send(address).await, Answer::Yes);
        assert_eq!(of_error(ErrorKind::HostUnreachable), Answer::No);
        assert_eq!(of_error(ErrorKind::NetworkUnreachable), Answer::Unknown);
        assert_eq!(of_error(ErrorKind::PermissionDenied), Answer::Unknown);
    }
}

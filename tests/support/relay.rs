//! Stands between one client and the real API server, counts its calls, and has faults to order.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::watch;

use super::http::Endpoint;
use super::json;
use super::plane::Plane;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    None,
    /// Watches of this resource stay open, and get nothing until the fault ends.
    Silent(&'static str),
    Delay(Duration),
    Refuse,
    /// Requests whose line has this in it get a 503.
    RefuseOnly(&'static str),
    /// Requests whose line has this in it get a 403, and such watches end.
    Forbid(&'static str),
    /// So many in a hundred of the reads and of the writes get a 500.
    Flaky {
        reads: u32,
        writes: u32,
    },
    /// Requests whose line has this in it get a 429 that says to wait so many seconds.
    Throttle(&'static str, u32),
    /// The answer to the next request whose line has this in it waits, as `Holding`, until the fault ends.
    HoldAnswer(&'static str),
    Holding,
    Drop,
    /// The next request for a later page is told that its token has expired.
    ExpirePage,
    /// So many writes are carried out, but the last one's answer is lost and the fault becomes `Drop`.
    DropAfterWrites(usize),
}

/// Each with its request line.
type Calls = Arc<Mutex<Vec<(Instant, String)>>>;

pub struct Relay {
    /// The flag that sends a client through it.
    pub flag: String,
    fault: watch::Sender<Fault>,
    calls: Calls,
    _runtime: Runtime,
}

impl Relay {
    /// `user` is one of the plane's tokens.
    pub fn start(plane: &Plane, user: &str) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        let (fault, calls) = (watch::Sender::new(Fault::None), Calls::default());
        let (upstream, faults, log) = (plane.api.endpoint.clone(), fault.clone(), calls.clone());
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(pass_on(
                    client,
                    upstream.clone(),
                    faults.clone(),
                    log.clone(),
                ));
            }
        });
        let mut config =
            super::yaml(&std::fs::read_to_string(plane.file(&format!("{user}.config"))).unwrap());
        config["clusters"][0]["cluster"] = json!({"server": format!("http://{address}")});
        let file = plane.write(
            &format!("relay-{}.config", address.port()),
            &config.to_string(),
        );
        Self {
            flag: format!("--kubeconfig {file}"),
            fault,
            calls,
            _runtime: runtime,
        }
    }

    pub fn set(&self, fault: Fault) {
        self.fault.send_replace(fault);
    }

    pub fn fault(&self) -> Fault {
        *self.fault.borrow()
    }

    pub fn writes(&self, since: Instant) -> Vec<String> {
        let calls = self.calls.lock().unwrap();
        calls
            .iter()
            .filter(|(at, line)| *at >= since && is_write(line))
            .map(|(_, line)| line.clone())
            .collect()
    }

    /// Besides watches and the Lease.
    pub fn reads(&self, since: Instant) -> Vec<String> {
        let calls = self.calls.lock().unwrap();
        let is_read = |line: &str| {
            line.starts_with("GET") && !line.contains("watch=true") && !line.contains("/leases")
        };
        let reads = calls
            .iter()
            .filter(|(at, line)| *at >= since && is_read(line));
        reads.map(|(_, line)| line.clone()).collect()
    }

    /// How many request lines since then have all of `parts`.
    pub fn count(&self, since: Instant, parts: &[&str]) -> usize {
        let calls = self.calls.lock().unwrap();
        calls
            .iter()
            .filter(|(at, line)| *at >= since && parts.iter().all(|part| line.contains(part)))
            .count()
    }
}

/// A Lease's renewal, an Event, a dry run and a question about rights don't count.
fn is_write(line: &str) -> bool {
    !line.starts_with("GET")
        && !["/leases", "/events", "/selfsubject", "dryRun=All"]
            .iter()
            .any(|path| line.contains(path))
}

/// By the request's number, so that a run repeats.
fn is_unlucky(calls: &Calls, percent: u32) -> bool {
    let number = calls.lock().unwrap().len() as u64;
    super::dice::Dice::new(number).below(100) < percent as usize
}

fn refusal(code: u16, reason: &str) -> String {
    let body = json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "reason": reason, "message": reason}).to_string();
    format!(
        "HTTP/1.1 {code} {reason}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

/// A client sends a request's head in one write, and only after the last answer.
fn request_line(bytes: &[u8]) -> Option<String> {
    let line = String::from_utf8_lossy(bytes.split(|byte| *byte == b'\r').next()?);
    line.ends_with(" HTTP/1.1").then(|| line.into())
}

async fn pass_on(
    mut client: TcpStream,
    upstream: Endpoint,
    faults: watch::Sender<Fault>,
    calls: Calls,
) -> io::Result<()> {
    let (config, name) = upstream.tls.unwrap();
    let socket = TcpStream::connect(upstream.address).await?;
    socket.set_nodelay(true)?;
    client.set_nodelay(true)?;
    let mut server = tokio_rustls::TlsConnector::from(config)
        .connect(name.try_into().unwrap(), socket)
        .await?;
    let mut changes = faults.subscribe();
    let (mut up, mut down) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    let (mut line, mut is_last_write) = (String::new(), false);
    loop {
        let fault = *changes.borrow_and_update();
        let is_watch = line.contains("watch=true");
        let is_forbidden = matches!(fault, Fault::Forbid(part) if line.contains(part));
        if fault == Fault::Drop || ((fault == Fault::Refuse || is_forbidden) && is_watch) {
            return Ok(());
        }
        let is_silent =
            is_watch && matches!(fault, Fault::Silent(resource) if line.contains(resource));
        tokio::select! {
            biased;
            _ = changes.changed() => {}
            read = client.read(&mut up) => {
                let bytes = &up[..read?];
                if let Some(new) = request_line(bytes) {
                    calls.lock().unwrap().push((Instant::now(), new.clone()));
                    line = new;
                    match fault {
                        Fault::Refuse => return client.write_all(refusal(503, "ServiceUnavailable").as_bytes()).await,
                        Fault::RefuseOnly(part) if line.contains(part) => {
                            return client.write_all(refusal(503, "ServiceUnavailable").as_bytes()).await;
                        }
                        Fault::Forbid(part) if line.contains(part) => {
                            return client.write_all(refusal(403, "Forbidden").as_bytes()).await;
                        }
                        Fault::Flaky { reads, writes } if is_unlucky(&calls, if line.starts_with("GET") { reads } else { writes }) => {
                            return client.write_all(refusal(500, "InternalError").as_bytes()).await;
                        }
                        Fault::Throttle(part, seconds) if line.contains(part) => {
                            let reply = refusal(429, "TooManyRequests").replacen("\r\n", &format!("\r\nRetry-After: {seconds}\r\n"), 1);
                            return client.write_all(reply.as_bytes()).await;
                        }
                        Fault::ExpirePage if line.contains("continue=") => {
                            faults.send_replace(Fault::None);
                            return client.write_all(refusal(410, "Expired").as_bytes()).await;
                        }
                        Fault::DropAfterWrites(left) if is_write(&line) => {
                            is_last_write = left <= 1;
                            faults.send_replace(Fault::DropAfterWrites(left.saturating_sub(1)));
                        }
                        Fault::Delay(pause) => tokio::time::sleep(pause).await,
                        _ => {}
                    }
                }
                if bytes.is_empty() {
                    return Ok(());
                }
                server.write_all(bytes).await?;
                server.flush().await?;
            }
            read = server.read(&mut down), if !is_silent => match read? {
                0 => return Ok(()),
                _ if is_last_write => drop(faults.send_replace(Fault::Drop)),
                length => {
                    if matches!(fault, Fault::HoldAnswer(part) if line.contains(part)) {
                        faults.send_replace(Fault::Holding);
                        let _ = changes.wait_for(|fault| *fault != Fault::Holding).await;
                    }
                    client.write_all(&down[..length]).await?;
                }
            },
        }
    }
}

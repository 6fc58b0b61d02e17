//! A blocking HTTP/1.1 client that shows its connection, so that a test can misuse it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use super::Value;

pub trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

#[derive(Clone)]
pub struct Endpoint {
    pub address: SocketAddr,
    pub tls: Option<(Arc<rustls::ClientConfig>, &'static str)>,
}

pub struct Connection(BufReader<Box<dyn Stream>>);

#[derive(Debug)]
pub struct Reply {
    pub code: u16,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl Reply {
    pub fn header(&self, name: &str) -> impl Iterator<Item = &str> {
        self.headers
            .iter()
            .filter(move |(key, _)| key == name)
            .map(|(_, value)| value.as_str())
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert!(self.code < 300, "{}: {}", self.code, self.body);
        serde_json::from_str(&self.body).unwrap()
    }
}

impl Endpoint {
    pub fn plain(address: SocketAddr) -> Self {
        Self { address, tls: None }
    }

    /// The certificate must be for `localhost`.
    pub fn tls(address: SocketAddr, ca: &str) -> Self {
        Self::named(address, ca, "localhost")
    }

    pub fn named(address: SocketAddr, ca: &str, name: &'static str) -> Self {
        let config = rustls::ClientConfig::builder_with_provider(berth_certificates::provider());
        let config = config.with_safe_default_protocol_versions().unwrap();
        let mut config = config
            .with_root_certificates(berth_certificates::roots(ca.as_bytes()))
            .with_no_client_auth();
        config.resumption = rustls::client::Resumption::disabled();
        Self {
            address,
            tls: Some((Arc::new(config), name)),
        }
    }

    pub fn connect(&self) -> io::Result<Connection> {
        self.connect_as(Ok)
    }

    /// `wrap` may change how the socket is read and written.
    pub fn connect_as<S: Stream + 'static>(
        &self,
        wrap: impl FnOnce(TcpStream) -> io::Result<S>,
    ) -> io::Result<Connection> {
        let socket = TcpStream::connect(self.address)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(Duration::from_secs(120)))?;
        socket.set_write_timeout(Some(Duration::from_secs(120)))?;
        let socket = wrap(socket)?;
        Ok(Connection(BufReader::new(match &self.tls {
            None => Box::new(socket),
            Some((config, name)) => {
                let session =
                    rustls::ClientConnection::new(config.clone(), (*name).try_into().unwrap())
                        .unwrap();
                Box::new(rustls::StreamOwned::new(session, socket))
            }
        })))
    }

    pub fn get(&self, path: &str) -> io::Result<Reply> {
        self.connect()?.exchange(&request("GET", path, "", b""))
    }
}

/// Each of `headers` ends with CRLF.
pub fn request(method: &str, path: &str, headers: &str, body: &[u8]) -> Vec<u8> {
    let head = format!(
        "{method} {path} HTTP/1.1\r\nHost: localhost\r\n{headers}Content-Length: {}\r\n\r\n",
        body.len()
    );
    [head.as_bytes(), body].concat()
}

impl Connection {
    pub fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.get_mut().write_all(bytes)?;
        self.0.get_mut().flush()
    }

    fn line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        if self.0.read_line(&mut line)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(line.trim_end().into())
    }

    fn bytes(&mut self, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.0.read_exact(&mut bytes).map(|()| bytes)
    }

    pub fn head(&mut self) -> io::Result<Reply> {
        let code = self.line()?[9..12].parse().unwrap();
        let mut headers = Vec::new();
        while let Some((name, value)) = self.line()?.split_once(':') {
            headers.push((name.to_lowercase(), value.trim().into()));
        }
        Ok(Reply {
            code,
            headers,
            body: String::new(),
        })
    }

    /// None after the last.
    pub fn chunk(&mut self) -> io::Result<Option<Vec<u8>>> {
        let length = usize::from_str_radix(&self.line()?, 16).unwrap();
        let chunk = self.bytes(length)?;
        self.line()?;
        Ok((length > 0).then_some(chunk))
    }

    pub fn reply(&mut self) -> io::Result<Reply> {
        let head = self.head()?;
        let body = match head.header("content-length").next() {
            Some(length) => self.bytes(length.parse().unwrap())?,
            None => std::iter::from_fn(|| self.chunk().transpose())
                .collect::<io::Result<Vec<_>>>()?
                .concat(),
        };
        Ok(Reply {
            body: String::from_utf8(body).unwrap(),
            ..head
        })
    }

    pub fn exchange(&mut self, request: &[u8]) -> io::Result<Reply> {
        self.send(request)?;
        self.reply()
    }
}

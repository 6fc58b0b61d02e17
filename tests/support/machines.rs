//! What a probe meets at each node's address. A live one refuses the connection, which is an answer.
//! A dead one has a listener whose queue is full, so the kernel drops the packets, with no need of root.

use std::collections::BTreeMap;
use std::net::{SocketAddr, TcpStream};
use std::sync::Mutex;

use socket2::{Domain, Socket, Type};

use super::nodes::Nodes;

const FIRST_PORT: usize = 20_000;

pub struct Machines {
    host: String,
    names: Mutex<Vec<String>>,
    dead: Mutex<BTreeMap<String, (Socket, TcpStream)>>,
}

/// The inside of a node's status.
pub fn addressed(address: SocketAddr) -> String {
    format!(
        "addresses: [{{type: InternalIP, address: '{}'}}], daemonEndpoints: {{kubeletEndpoint: {{Port: {}}}}}",
        address.ip(),
        address.port()
    )
}

impl Machines {
    /// `net` is a plane's.
    pub fn new(net: &str) -> Self {
        Self {
            host: format!("{net}.250"),
            names: Mutex::default(),
            dead: Mutex::default(),
        }
    }

    pub fn address(&self, name: &str) -> SocketAddr {
        let mut names = self.names.lock().unwrap();
        let index = names
            .iter()
            .position(|known| known == name)
            .unwrap_or_else(|| {
                names.push(name.into());
                names.len() - 1
            });
        format!("{}:{}", self.host, FIRST_PORT + index)
            .parse()
            .unwrap()
    }

    pub fn cut_off(&self, nodes: &Nodes, name: &str) {
        let (address, listener) = (
            self.address(name),
            Socket::new(Domain::IPV4, Type::STREAM, None).unwrap(),
        );
        listener.set_reuse_address(true).unwrap();
        listener.bind(&address.into()).unwrap();
        listener.listen(0).unwrap();
        let filling = TcpStream::connect(address).unwrap();
        self.dead
            .lock()
            .unwrap()
            .insert(name.into(), (listener, filling));
        nodes.silence(name);
    }

    pub fn reconnect(&self, nodes: &Nodes, name: &str) {
        self.dead.lock().unwrap().remove(name);
        nodes.report_ready(name);
    }
}

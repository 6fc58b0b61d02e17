//! Load on servers, taken in turns so that each meets the same noise.

use std::time::Instant;

use crate::support::server::Server;
use crate::{figure, quantile};

const CONNECTIONS: usize = 16;

#[derive(Default)]
pub struct Cost {
    /// Microseconds of the server's CPU a request, for each round.
    cpu: Vec<f64>,
    latencies: Vec<f64>,
}

#[derive(Clone, Copy)]
pub struct Load<'a> {
    pub requests: &'a [Vec<u8>],
    pub rounds: usize,
    pub each_round: usize,
    pub keep_alive: bool,
}

impl Load<'_> {
    pub fn on<const N: usize>(self, servers: [&Server; N]) -> [Cost; N] {
        let mut costs = servers.map(|_| Cost::default());
        for _ in 0..self.rounds {
            for (server, cost) in servers.iter().zip(&mut costs) {
                let before = server.process.cpu();
                let latencies = std::thread::scope(|scope| {
                    let clients: Vec<_> =
                        (0..CONNECTIONS).map(|first| scope.spawn(move || self.client(server, first))).collect();
                    clients.into_iter().flat_map(|client| client.join().unwrap()).collect::<Vec<_>>()
                });
                cost.cpu.push((server.process.cpu() - before).as_secs_f64() * 1e6 / latencies.len() as f64);
                cost.latencies.extend(latencies);
            }
        }
        costs
    }

    fn client(self, server: &Server, first: usize) -> Vec<f64> {
        let mut connection = None;
        let exchange = |index: usize| {
            let started = Instant::now();
            let mut open = connection.take().unwrap_or_else(|| server.webhook.connect().unwrap());
            let reply = open.exchange(&self.requests[index % self.requests.len()]).unwrap();
            assert_eq!(reply.code, 200, "{}", reply.body);
            connection = Some(open).filter(|_| self.keep_alive);
            started.elapsed().as_secs_f64() * 1e6
        };
        (first..self.each_round).step_by(CONNECTIONS).map(exchange).collect()
    }
}

impl Cost {
    pub fn report(&self, what: &str) {
        let [p50, p99] = [0.5, 0.99].map(|share| quantile(&self.latencies, share));
        figure(what, format!("{:.1} µs of CPU, p50 {p50:.0} µs, p99 {p99:.0} µs", quantile(&self.cpu, 0.5)));
    }

    /// The median of the rounds' ratios.
    pub fn over(&self, base: &Self) -> f64 {
        quantile(&self.cpu.iter().zip(&base.cpu).map(|(own, base)| own / base).collect::<Vec<_>>(), 0.5)
    }
}

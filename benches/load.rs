//! Load on servers, taken in turns so that each meets the same noise.

use std::collections::VecDeque;
use std::time::Instant;

use crate::polling::Polling;
use crate::support::http::Connection;
use crate::support::server::Server;
use crate::{figure, quantile};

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
    pub connections: usize,
    pub keep_alive: bool,
    pub polling: bool,
}

impl Load<'_> {
    pub fn on<const N: usize>(self, servers: [&Server; N]) -> [Cost; N] {
        let mut costs = servers.map(|_| Cost::default());
        for _ in 0..self.rounds {
            for (server, cost) in servers.iter().zip(&mut costs) {
                let before = server.process.cpu();
                let latencies = self.round(server);
                cost.cpu.push(
                    (server.process.cpu() - before).as_secs_f64() * 1e6 / latencies.len() as f64,
                );
                cost.latencies.extend(latencies);
            }
        }
        costs
    }

    /// One thread keeps a request in flight on each connection. With a thread for each, the server
    /// would be charged for waking them.
    fn round(self, server: &Server) -> Vec<f64> {
        let send = |index: usize, kept: Option<Connection>| {
            let started = Instant::now();
            let mut connection = kept.filter(|_| self.keep_alive).unwrap_or_else(|| {
                if self.polling {
                    server.webhook.connect_as(Polling::new)
                } else {
                    server.webhook.connect()
                }
                .unwrap()
            });
            connection
                .send(&self.requests[index % self.requests.len()])
                .unwrap();
            (connection, started)
        };

        let mut in_flight: VecDeque<_> = (0..self.connections)
            .map(|index| send(index, None))
            .collect();
        let mut latencies = Vec::new();
        while let Some((mut connection, started)) = in_flight.pop_front() {
            let reply = connection.reply().unwrap();
            assert_eq!(reply.code, 200, "{}", reply.body);
            let next = latencies.len() + self.connections;
            latencies.push(started.elapsed().as_secs_f64() * 1e6);
            in_flight.extend((next < self.each_round).then(|| send(next, Some(connection))));
        }
        latencies
    }
}

impl Cost {
    pub fn report(&self, what: &str) {
        let [p50, p99] = [0.5, 0.99].map(|share| quantile(&self.latencies, share));
        figure(
            what,
            format!(
                "{:.1} µs of CPU, p50 {p50:.0} µs, p99 {p99:.0} µs",
                quantile(&self.cpu, 0.5)
            ),
        );
    }

    /// The median of the rounds' ratios.
    pub fn over(&self, base: &Self) -> f64 {
        quantile(
            &self
                .cpu
                .iter()
                .zip(&base.cpu)
                .map(|(own, base)| own / base)
                .collect::<Vec<_>>(),
            0.5,
        )
    }
}

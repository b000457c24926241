//! `sciagents score`.

use clap::Args;

use super::{Exit, text};
use crate::bus::Bus;
use crate::mesh::point::significant;
use crate::run::Scoreboard;
use crate::store::Notebook;

#[derive(Args)]
pub struct Arguments {
    /// Print the scores as JSON
    #[arg(long)]
    json: bool,
    /// How much the processor, the memory and the disk count in the index
    #[arg(long, value_name = "P,M,D", default_value = "1,1,1", value_parser = weights)]
    weights: [f64; 3],
}

fn weights(text: &str) -> Result<[f64; 3], &'static str> {
    let weight = |word: &str| word.trim().parse().ok().filter(|weight| (0.0..1e100).contains(weight));
    let weights =
        text.split(',').map(weight).collect::<Option<Vec<f64>>>().and_then(|all| <[f64; 3]>::try_from(all).ok());
    weights
        .filter(|all| all.iter().sum::<f64>() > 0.0)
        .ok_or("give three numbers, none negative and not all zero, such as 1,1,0.2")
}

pub async fn execute(bus: &Bus<'_>, Arguments { json, weights }: Arguments) -> Exit {
    match crate::run::score(bus, weights, Notebook::scores().as_ref()).await {
        Some(board) if json => {
            text::print(&serde_json::to_string_pretty(&board).expect("scores are plain data"), Exit::Solved)
        }
        Some(board) => text::print(&readable(&board), Exit::Solved),
        None => Exit::Solved,
    }
}

fn readable(Scoreboard { nodes, links }: &Scoreboard) -> String {
    let millions = |rate: f64| significant(rate / 1e6, 3);
    let scores = nodes.iter().map(|it| {
        let [index, processor, memory, disk] = [Some(it.index), Some(it.processor), Some(it.memory), it.disk]
            .map(|score| score.map_or("-".to_owned(), |score| format!("{score:.1}")));
        [it.node.clone(), index, processor, memory, disk, it.cores.to_string(), text::bytes(it.memory_bytes)]
    });
    let rates = nodes.iter().map(|it| {
        let [zip, cipher, atan, memory] =
            [it.rates.compression, it.rates.encryption, it.rates.arithmetic, it.rates.memory].map(millions);
        [it.node.clone(), zip, cipher, atan, memory, it.rates.disk.map_or("-".to_owned(), millions)]
    });
    let kernels =
        nodes.iter().map(|it| [it.node.clone(), millions(it.kernels.factoring), millions(it.kernels.substitution)]);
    let links = links.iter().map(|it| {
        let [from, to] = [0, 1].map(|end| format!("{} on {}", it.ranks[end], it.nodes[end]));
        [from, to, significant(it.latency * 1e6, 3), millions(it.bandwidth)]
    });
    let alone = || "Messages are timed only between ranks: use `mpirun -n 2 sciagents score`".to_owned();
    let paragraphs = [
        Some("The experience index runs from 1.0 to 5.9".to_owned()),
        text::table(["node", "index", "processor", "memory", "disk", "cores", "installed"], scores),
        text::table(["node", "zip, MB/s", "ciphers, MB/s", "atan2, million/s", "memory, MB/s", "disk, MB/s"], rates),
        text::table(["node", "factoring, million unknowns/s", "substitution, million unknowns/s"], kernels),
        text::table(["from rank", "to rank", "latency, µs", "bandwidth, MB/s"], links).or_else(|| Some(alone())),
    ];
    text::paragraphs(paragraphs, &[])
}

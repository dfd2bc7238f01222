//! `./dev bench [PART...]`: Trimtab beside a hand-written controller. `docs/performance.md` has the method.

mod audit;
mod changes;
mod distance;
mod growth;
mod languages;
mod neighbours;
mod plugins;
mod probe;
mod rules;
mod side_by_side;
mod start;
mod table;
mod work;

use std::process::ExitCode;
use table::Table;

type Part = (&'static str, fn(&mut Table));

const PARTS: [Part; 15] = [
    ("distance", distance::measure),
    ("neighbours", neighbours::delay),
    ("memory", neighbours::memory),
    ("compare", side_by_side::compare),
    ("large", side_by_side::large),
    ("changes", changes::measure),
    ("slow-server", changes::slow_server),
    ("start", start::measure),
    ("plugins", plugins::measure),
    ("languages", languages::measure),
    ("rules", rules::on_children),
    ("admission", rules::in_admission),
    ("cel", rules::beside_policies),
    ("audit", audit::measure),
    ("growth", growth::measure),
];

fn main() -> ExitCode {
    let asked: Vec<String> = std::env::args().skip(1).collect();
    if let Some(unknown) = asked.iter().find(|asked| PARTS.iter().all(|(name, _)| name != asked)) {
        eprintln!("there is no part {unknown:?}; there are {:?}", PARTS.map(|(name, _)| name));
        return ExitCode::from(2);
    }
    // Every figure is for a warm compile cache.
    trimtab_tests::trimtab_with_input(&["plan", "-f", "-"], work::parent(0).to_string()).success();
    let mut table = Table::default();
    for (name, part) in PARTS.iter().filter(|(name, _)| asked.is_empty() || asked.iter().any(|asked| asked == name)) {
        eprintln!("==> {name}");
        part(&mut table);
    }
    print!("{table}");
    if table.is_met() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

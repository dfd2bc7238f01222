//! What a host's start costs, with the compiled plugins that the image has and without.

use crate::table::{ROUNDS, Table};
use crate::{probe, work};
use trimtab_tests::*;

pub fn measure(table: &mut Table) {
    let (ns, compiled) = (work::fresh_namespace(), tempfile::tempdir().expect("a folder"));
    let compiled = compiled.path().to_str().expect("text");
    trimtab(&["precompile", compiled]).success();
    let start = |is_precompiled: bool| {
        let (mut host, cache) = (Host::new(&ns).cluster_wide(), tempfile::tempdir().expect("a folder"));
        host.env.push(("TRIMTAB_CACHE_DIR".into(), cache.path().display().to_string()));
        host.env.extend(is_precompiled.then(|| ("TRIMTAB_PRECOMPILED_DIR".into(), compiled.into())));
        host.start();
        probe::cpu(&host) + probe::cpu_of_compilers(&host)
    };
    let rounds = (0..ROUNDS).map(|_| [false, true].map(start));
    table.by_rounds("CPU until a new host is ready, with the image's compiled plugins against none, s", rounds, 0.2);
}

//! Machines and containers that are not like a developer's.

use super::*;
use std::os::unix::fs::{FileExt, PermissionsExt};

/// Runs `trimtab plugin inspect` after some shell, with a cache in this folder.
fn inspect(folder: &tempfile::TempDir, plugin: &str, before: &str) -> Output {
    shell(folder.path(), &format!("{before}\nTRIMTAB_CACHE_DIR=$PWD trimtab plugin inspect '{}'", plugin_file(plugin)))
}

#[test]
fn damaged_compiled_code_is_compiled_again_and_a_cache_that_others_can_write_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let (whole, cache) = (inspect(&folder, "pinned-replicas", "").success(), folder.path().join("compiled"));
    let file = cache.read_dir().unwrap().next().unwrap().unwrap().path();
    let compiled = std::fs::read(&file).unwrap();
    std::fs::File::options().write(true).open(&file).unwrap().write_all_at(&[0; 64 << 10], 4096).unwrap();
    assert_eq!(inspect(&folder, "pinned-replicas", "").success(), whole);
    assert!(std::fs::read(&file).unwrap() == compiled);

    std::fs::set_permissions(&cache, PermissionsExt::from_mode(0o770)).unwrap();
    let said = inspect(&folder, "pinned-replicas", "").failure();
    assert!(said.contains("others can write to"), "{said}");
}

#[test]
fn precompiled_plugins_are_used_unless_they_are_damaged_or_others_can_write_them() {
    let (ns, folder, _turn) = (Cluster::shared().namespace(), tempfile::tempdir().unwrap(), compiler_turn());
    let (mut host, cache) = (Host::new(&ns), folder.path().join("compiled"));
    host.env.push(("TRIMTAB_CACHE_DIR".into(), folder.path().display().to_string()));
    host.env.push(("TRIMTAB_PRECOMPILED_DIR".into(), folder.path().join("image").display().to_string()));
    let compiled_after = |step: &str| {
        shell(folder.path(), step).success();
        host.start();
        ns.deploy(bundle("app", config_map("settings", step)));
        host.stop();
        cache.read_dir().unwrap().count()
    };
    let file = |name: &str| format!("image/$(sha256sum <'{}' | cut -c-64).cwasm", plugin_file(name));
    assert_eq!(compiled_after("mkdir -m 755 image; trimtab precompile image"), 0);
    assert_eq!(compiled_after(&format!("chmod 666 {}", file("rbac"))), 1);
    assert_eq!(compiled_after(&format!("truncate --size=-1 {}", file("configmap"))), 2);
}

#[test]
fn the_host_runs_in_a_small_address_space() {
    // 512 GiB is all that 39 bits have.
    for gibibytes in [512, 16] {
        let ns = Cluster::shared().namespace();
        let (mut host, folder) = (Host::new(&ns), tempfile::tempdir().unwrap());
        let wrapper =
            format!("#!/bin/sh\nulimit -v {}\nexec $(realpath $(type -P trimtab)) \\\"\\$@\\\"", gibibytes << 20);
        shell(folder.path(), &format!("echo \"{wrapper}\" >limited; chmod +x limited")).success();
        host.program = Some(folder.path().join("limited"));
        host.start();
        ns.deploy(bundle("app", [config_map("settings", "1"), deployment("web", 1)]));
    }
}

#[test]
fn a_compiler_that_outgrows_the_containers_memory_is_stopped_before_the_container_is() {
    let folder = tempfile::tempdir().unwrap();
    let said = inspect(&folder, "cel", "export TRIMTAB_MEMORY_LIMIT=8Mi").failure();
    assert!(said.contains("compiling it takes more than 4 MiB"), "{said}");
    inspect(&folder, "pinned-replicas", "export TRIMTAB_MEMORY_LIMIT=512Mi").success();
}

#[test]
fn a_port_alone_listens_on_ipv4_and_ipv6() {
    let (ns, port) = (Cluster::shared().namespace(), free_port());
    let _host = Host::new(&ns).with_args(&["--listen", &format!(":{port}")]).started();
    for address in ["127.0.0.1", "[::1]"] {
        wait_http(&format!("{address}:{port}"), "/readyz", 200);
    }
}

#[test]
fn the_short_name_and_explain_find_our_bundle_beside_another_projects() {
    let ns = private_namespace();
    let theirs = crd("Bundle", "Namespaced").with("/metadata/name", "bundles.fleet.cattle.io");
    ns.apply(theirs.with("/spec/group", "fleet.cattle.io"));
    ns.apply(object("fleet.cattle.io/v1", "Bundle", "theirs"));
    let _host = Host::new(&ns).started();
    ns.apply(bundle("shop", config_map("settings", "1")));
    ns.kubectl(&["wait", "--for=condition=Ready", "--timeout=80s", "tbundle/shop"], "").success();
    assert!(ns.kubectl(&["get", "bundle/shop"], "").failure().contains("fleet.cattle.io"));
    assert!(ns.trimtab(&["explain", "bundle/shop", "-n", &ns.name]).success().contains("ConfigMap"));
}

fn main() {
    // `include_dir!` does not notice a new file by itself.
    for folder in [
        "bundled",
        "../wit",
        "../plugins/sdk/rust/src",
        "../plugins/sdk/go",
        "../plugins/sdk/python/trimtab",
        "../plugins/sdk/js/trimtab",
    ] {
        println!("cargo::rerun-if-changed={folder}");
    }
}

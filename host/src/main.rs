fn main() -> std::process::ExitCode {
    trimtab::main()
}

fn main() -> std::process::ExitCode {
    elfcheck::main()
}

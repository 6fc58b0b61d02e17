fn main() -> std::process::ExitCode {
    crate::main()
}

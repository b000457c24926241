fn main() -> std::process::ExitCode {
    sciagents::main()
}

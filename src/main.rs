fn main() -> std::process::ExitCode {
    mini_ork::cli::main()
}

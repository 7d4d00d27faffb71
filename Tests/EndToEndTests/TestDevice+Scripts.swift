import FerryTestSupport

extension TestDevice {
  /// Runs shell commands in the home, where `ferry` is this device and git has a user and no other settings.
  @discardableResult
  func script(_ commands: String) async throws -> TestProcess.Outcome {
    try await host.run([
      "bash", "-ec",
      """
      export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 EMAIL=\(name)@example.org
      export GIT_AUTHOR_NAME=\(name) GIT_COMMITTER_NAME=\(name)
      cd '\(home.path)'; ferry() { \(shellCommand) "$@"; }
      \(commands)
      """,
    ])
  }

  /// The same, for commands that must succeed.
  func succeed(script commands: String) async throws {
    let outcome = try await script(commands)
    guard outcome.status == 0 else { throw TestFailure("`\(commands)`: \(outcome)") }
  }

  /// The paths of the files beneath a folder of the home, sorted.
  func files(in folder: String) async throws -> [String] {
    try await script("find '\(folder)' -name .ferry -prune -o -type f -printf '%P\\n'").output
      .split(separator: "\n").map(String.init).sorted()
  }
}

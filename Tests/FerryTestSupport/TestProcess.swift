import Foundation
import NearbyPlatform

/// A program started by a test. It and its children are killed when the last reference goes.
package final class TestProcess: Sendable {
  package struct Options: Sendable {
    /// Added to this process's environment.
    package var environment: [String: String]
    /// Runs on a pseudo-terminal of this width. All that it prints is then in `output`.
    package var terminalColumns: Int?
    /// Drops every capability, so that file permissions bind the program as they do an ordinary user.
    package var isUnprivileged: Bool

    package init(
      environment: [String: String] = [:], terminalColumns: Int? = nil, isUnprivileged: Bool = false
    ) {
      self.environment = environment
      self.terminalColumns = terminalColumns
      self.isUnprivileged = isUnprivileged
    }
  }

  package struct Outcome: Sendable, CustomStringConvertible {
    /// The exit status, or 128 plus the signal that ended it.
    package let status: Int32
    package let output: String
    package let errors: String

    package var events: [JSONEvent] { JSONEvent.parse(lines: output) }
    package var description: String { "exit \(status)\n\(output.suffix(6000))\(errors.suffix(6000))" }
  }

  package let id: pid_t
  private let command: String
  private let input: Locked<Descriptor?>
  private let standardOutput: Capture
  private let standardError: Capture?

  /// Standard input stays open until `closeInput` or `finish`.
  package init(_ arguments: [String], options: Options = Options()) throws {
    let launch = try Launch(arguments, options: options)
    id = launch.id
    command = arguments.joined(separator: " ")
    input = Locked(launch.input)
    standardOutput = try Capture(launch.output)
    standardError = try launch.errors.map(Capture.init)
  }

  deinit {
    Glibc.kill(-id, SIGKILL)
    waitpid(id, nil, 0)
  }

  /// Runs a short set-up command where nothing can be awaited. Throws unless it succeeds.
  @discardableResult
  package static func complete(_ arguments: [String]) throws -> String {
    let process = try TestProcess(arguments)
    process.closeInput()
    while true {
      guard let outcome = process.outcome else {
        usleep(2000)
        continue
      }
      guard outcome.status == 0 else { throw TestFailure(process.transcript) }
      return outcome.output
    }
  }

  package var outputBytes: [UInt8] { standardOutput.bytes }
  package var output: String { String(decoding: outputBytes, as: UTF8.self) }
  package var errors: String { String(decoding: standardError?.bytes ?? [], as: UTF8.self) }
  /// The JSON lines printed so far.
  package var events: [JSONEvent] { JSONEvent.parse(lines: output) }
  package var isRunning: Bool { status == nil }
  package var transcript: String {
    "`\(command)`, which printed:\n\(output.suffix(6000))\(errors.suffix(6000))"
  }

  /// Writes to standard input, or types on the terminal.
  package func type(_ text: String) throws {
    try input.withLock { $0 }?.withNumber { number in
      try FileHandle(fileDescriptor: number).write(contentsOf: Data(text.utf8))
    }
  }

  package func closeInput() { input.withLock { $0 = nil } }

  package func signal(_ number: Int32) { Glibc.kill(id, number) }

  /// Sends a signal and waits for the end.
  @discardableResult
  package func kill(_ number: Int32 = SIGKILL) async throws -> Outcome {
    Glibc.kill(-id, number)
    return try await waitForExit()
  }

  /// Closes standard input and waits for the end.
  @discardableResult
  package func finish() async throws -> Outcome {
    closeInput()
    return try await waitForExit()
  }

  @discardableResult
  package func waitForExit(within limit: Duration = patience) async throws -> Outcome {
    try await eventually("the end of \(transcript)", within: limit) { outcome }
  }

  /// Waits for `text` on standard output or standard error.
  package func waitForText(_ text: String) async throws {
    _ = try await waitFor("\"\(text)\"") { output.contains(text) || errors.contains(text) ? true : nil }
  }

  /// Waits until `count` such events have been printed since the start, and returns the last of them.
  @discardableResult
  package func waitForEvent(
    _ name: String, count: Int = 1, where matches: (JSONEvent) -> Bool = { _ in true }
  )
    async throws -> JSONEvent
  {
    try await waitFor("\(count) of event \"\(name)\"") {
      events.filter { $0.name == name && matches($0) }.dropFirst(count - 1).first
    }
  }

  private func waitFor<Value>(_ expectation: String, _ probe: () -> Value?) async throws -> Value {
    try await eventually("\(expectation) from \(transcript)") {
      let ending: Outcome? = outcome
      if let value = probe() { return value }
      guard let ending else { return nil }
      throw TestFailure("exit \(ending.status) came before \(expectation) from \(transcript)")
    }
  }

  private var outcome: Outcome? {
    guard let status, standardOutput.hasEnded, standardError?.hasEnded ?? true else { return nil }
    return Outcome(status: status, output: output, errors: errors)
  }

  /// Leaves the process unreaped, so that its id is not reused while it may still be signalled.
  private var status: Int32? {
    var info: siginfo_t = siginfo_t()
    waitid(P_PID, id_t(id), &info, WEXITED | WNOHANG | WNOWAIT)
    guard info.si_signo == SIGCHLD else { return nil }
    return info._sifields._sigchld.si_status + (info.si_code == CLD_EXITED ? 0 : 128)
  }
}

/// Everything read from a descriptor so far.
private final class Capture: Sendable {
  private let state = Locked<(bytes: [UInt8], hasEnded: Bool)>(([], false))

  init(_ source: Descriptor) throws {
    try startThread {
      var chunk: [UInt8] = Array(repeating: 0, count: 65536)
      while let count = try? systemCall("read", { source.withNumber { read($0, &chunk, 65536) } }), count > 0
      {
        self.state.withLock { $0.bytes += chunk[..<count] }
      }
      self.state.withLock { $0.hasEnded = true }
    }
  }

  var bytes: [UInt8] { state.withLock { $0.bytes } }
  var hasEnded: Bool { state.withLock { $0.hasEnded } }
}
